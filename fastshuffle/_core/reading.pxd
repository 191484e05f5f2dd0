from libc.stdint cimport uint32_t

from fastshuffle._core.decoder cimport Decoder
from fastshuffle._core.native cimport fs_batch, fs_bytes, fs_record, fs_slice
from fastshuffle._core.sources cimport Source

cdef enum:
    # What `take` decodes at a time: small enough to stay in the processor's cache.
    TAKE_BYTES = 64 * 1024
    OBJECT_BYTES = 16

cdef class Reading:
    cdef Source _source
    cdef Decoder _decoder
    cdef bint _suffixed
    cdef fs_batch _batch
    cdef size_t _next
    cdef readonly uint32_t partition

    cdef const fs_record *peek(self) except? NULL

cdef class Groups(Reading):
    cdef object _open_spool
    cdef int _sides
    cdef fs_bytes _head
    cdef fs_record first
    cdef size_t _group_bytes, _weight
    cdef object key
    cdef list _spent  # The last group's values, to fill again if the callback did not keep them.

    cdef object read_group(self)
    cdef bint _continues(self, const fs_record *record, int side) noexcept
    cdef list _take_spent(self)
    cdef object _read_values(self, int side)
    cdef object _spool_values(self, list head, int side)
