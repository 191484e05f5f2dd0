from fastshuffle._core.native cimport fs_batch, fs_error, fs_source, fs_status

cdef class Owner:
    cdef object _explain
    cdef object _failure
    cdef bint _busy

    cdef fs_status fail(self, object failure) noexcept
    cdef int enter(self) except -1

cdef int raise_error(const fs_error *error) except -1
cdef int raise_status(fs_status status) except -1

cdef class Source(Owner):
    cdef fs_source *c
    cdef object _inputs
    cdef bint _claimed

    cdef int adopt(self, fs_source *source, object inputs) except -1
    cdef fs_source *claim(self) except NULL
    cdef int next(self, fs_batch *batch) except -1

cdef class Census(Source):
    pass
