from libc.stdint cimport uint32_t, uint64_t

from fastshuffle._core.native cimport fs_integer_rows, fs_kvbuffer, fs_record, fs_stage, fs_sums

cdef class KVBuffer:
    cdef fs_kvbuffer c
    cdef fs_sums _sums
    cdef readonly uint64_t added_records, added_bytes
    cdef readonly size_t aside_bytes
    cdef size_t _usual_bytes

    cdef int add(
        self, const fs_record *records, const uint32_t *partitions, size_t count
    ) except -1 nogil
    cdef size_t add_integers(self, fs_integer_rows rows) noexcept nogil
    cdef int _add_sums(self) except -1 nogil
    cdef int _store(
        self, const fs_record *records, const uint32_t *partitions, size_t count
    ) except -1 nogil
    cdef int add_stage(self, fs_stage *stage) except -1 nogil
    cdef int _meet(self, const fs_record *records, size_t count) except -1
    cdef size_t _overflow(self, fs_record record, uint32_t partition) except? 2
