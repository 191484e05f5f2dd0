from libc.stdint cimport uint8_t

cdef object loaded(str module, str name)
cdef tuple numpy_scalar(object value)
cdef uint8_t tag_of(object value) except? 0
cdef tuple taken_apart(uint8_t tag, object value)
cdef object put_together(uint8_t tag, tuple parts)
