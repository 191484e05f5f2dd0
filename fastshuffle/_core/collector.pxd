from libc.stdint cimport uint32_t

from fastshuffle._core.encoder cimport Encoder, Form
from fastshuffle._core.kvbuffer cimport KVBuffer
from fastshuffle._core.native cimport fs_stage

cdef class Collector:
    cdef fs_stage _stage
    cdef KVBuffer _buffer
    cdef Encoder _encoder
    cdef Form _form
    cdef object _partitioner, _order, _failure
    cdef int _side
    cdef bint _keep_keys, _has_bare_keys, _reverse
    cdef unsigned long _busy  # The thread that is adding, if one is.
    cdef readonly Py_ssize_t position

    cdef int enter(self) except -1
    cdef bint takes_encoded(self) noexcept
    cdef int flush_stage(self) except -1
    cdef size_t put_any_key(self, object key, object ordered) except? 0
    cdef int put(self, object key, object value, object ordered, uint32_t partition) except -1
    cdef int put_pair(self, object pair) except -1
    cdef int put_suffix(self, object ordered, size_t group_bytes) except -1
    cdef uint32_t checked_partition(self, object partition, object key) except? 0
