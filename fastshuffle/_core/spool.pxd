from fastshuffle._core.encoder cimport Encoder
from fastshuffle._core.native cimport fs_slice, fs_stage
from fastshuffle._core.runs cimport BlockWriter

cdef class Spool:
    cdef fs_stage _stage
    cdef BlockWriter _writer
    cdef Encoder _encoder
    cdef readonly size_t count, size_bytes
    cdef readonly list refused

    cdef int put(self, object item) except -1
    cdef int put_encoded(self, fs_slice value) except -1
    cdef int _commit(self) except -1
    cpdef int flush(self) except -1
