from fastshuffle._core.native cimport fs_bytes

cdef int put_whole_key(fs_bytes *out, object whole) except -1
cdef int put_decimal_key(fs_bytes *out, object number) except -1
cdef int put_ratio_key(fs_bytes *out, object numerator, object denominator) except -1
