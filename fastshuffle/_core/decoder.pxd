from cpython.object cimport PyObject
from libc.stdint cimport uint8_t

from fastshuffle._core.native cimport fs_bytes, fs_record, fs_slice

ctypedef struct Cursor:
    const uint8_t *at
    const uint8_t *end
    int depth

cdef class Decoder:
    cdef bint _raw
    cdef object _restore
    cdef fs_bytes _unescaped
    cdef list _names
    cdef dict _classes

    cdef object key(self, fs_record record, bint suffixed)
    cdef object value(self, fs_slice value)
    cdef object value_in(self, PyObject *spent, fs_slice value)
    cdef object _key(self, Cursor *cursor)
    cdef object _key_items(self, Cursor *cursor)
    cdef object _value(self, Cursor *cursor)
    cdef object _items(self, Cursor *cursor, bint as_tuple)
    cdef object _name(self, Cursor *cursor)
    cdef object _dict(self, Cursor *cursor, object result)
    cdef tuple _class(self, bytes pickled)
    cdef object _instance(self, Cursor *cursor, bytes pickled_class)
    cdef object _other(self, Cursor *cursor, uint8_t tag)
