from fastshuffle._core.native cimport fs_batch, fs_run_writer, fs_status
from fastshuffle._core.sources cimport Owner

cdef class BlockWriter(Owner):
    cdef fs_run_writer c
    cdef object _compress, _make_path, _move
    cdef size_t _memory_bytes
    cdef bint _closed
    cdef readonly object path

    cdef int add(self, fs_batch batch) except -1
    cdef int check(self, fs_status status) except -1
    cdef int begin(self) except -1
    cdef int open_file(self) except -1
