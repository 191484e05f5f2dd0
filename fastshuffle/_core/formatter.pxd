from libc.stdint cimport uint8_t

from fastshuffle._core.native cimport fs_bytes

cdef class Formatter:
    cdef fs_bytes out
    cdef object emit
    cdef object encoded  # Owns the bytes that `utf8` last returned.

    cpdef flush(self)
    cdef int line(self, record) except -1
    cdef int record(self, record) except -1
    cdef inline int put(self, const void *data, size_t length) except -1
    cdef inline int byte(self, uint8_t value) except -1
    cdef int ascii(self, str text) except -1
    cdef inline const uint8_t *utf8(self, text, size_t *length) except NULL
    cdef bytes encode(self, text)
    cdef int integer(self, number) except -1
    cdef int real(self, double value) except -1
    cdef int literal(self, value) except -1
    cdef int text(self, text) except -1
