from libc.stdint cimport uint32_t

from fastshuffle._core.decoder cimport Decoder
from fastshuffle._core.native cimport c_bool, fs_batch, fs_bytes, fs_record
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

    cdef inline const fs_record *peek(self) except? NULL:
        """The next record, valid until the one after it is asked for, or NULL at the end."""
        if self._next == self._batch.count:
            self._next = 0
            self._source.next(&self._batch)
        return self._batch.records + self._next if self._batch.count else NULL

cdef class Groups(Reading):
    cdef object _open_spool
    cdef int _sides
    cdef const c_bool *_starts
    cdef fs_bytes _head
    cdef bint _begun  # Whether a record of the current group has been read.
    cdef size_t _group_bytes, _weight
    cdef object key
    cdef list _spent  # The last group's values, to fill again if the callback did not keep them.

    cdef fs_record copy_first(self) except *
    cdef object read_group(self)
    cdef inline const fs_record *_following(self, int side) except? NULL
    cdef inline list _take_spent(self)
    cdef object _read_values(self, int side)
    cdef object _spool_values(self, list head, const fs_record *record, int side)
