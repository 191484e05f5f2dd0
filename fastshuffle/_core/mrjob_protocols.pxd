cdef class Lines:
    cdef char *_data
    cdef size_t _bytes, _capacity
    cdef object _write, _protocol_write
    cdef int _format
    cdef bint _keyed

    cdef int write(self, key, value) except -1
    cdef int _put(self, const char *data, size_t count) except -1
    cdef int _put_field(self, field) except -1
    cdef int _put_json(self, value, int depth) except -1
    cdef int _put_json_string(self, str text) except -1


cdef class Pairs:
    cdef object _lines, _protocol_read, _scan
    cdef int _format
    cdef bint _keyed
    cdef bytes _key_text
    cdef object key, value

    cdef int advance(self) except -1
    cdef int _parse(self, const char *start, const char *end) except -1
    cdef object _field(self, const char *start, const char *end)
