from fastshuffle._core.native cimport fs_bytes

cdef class desc:
    cdef readonly object value

cdef int put_key(fs_bytes *out, object key, int depth) except -1
