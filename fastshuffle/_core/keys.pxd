from fastshuffle._core.native cimport fs_bytes

cdef class desc:
    cdef readonly object value

cdef int put_key(fs_bytes *out, object key, int depth) except -1

cdef enum:
    # Encoding stops here, to see whether shared parts would take the record past its limit.
    UNMEASURED_BYTES = 4 * 1024 * 1024
