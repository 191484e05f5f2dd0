"""Keys for the numbers that C cannot hold: long integers, decimals and fractions.

All numbers share one order, so each is written as its floor and then, if it is not whole, the
fraction of its magnitude as a double. What a double cannot say follows as a continued fraction.
"""

from libc.math cimport nextafter
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint64_t

from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport *

from fastshuffle.errors import RecordError

# A decimal's key holds all its digits, so 1e999999999 would take 400 MB.
MAX_DECIMAL_EXPONENT = 100_000


cdef int put_whole_key(fs_bytes *out, object whole) except -1:
    cdef int64_t small
    if fits_int64(whole, &small):
        advance_to(out, fs_key_put_int(room_for_scalar(out), small))
        return 0
    cdef bint negative = whole < 0
    magnitude = ~whole if negative else whole
    if magnitude <= UINT64_MAX:
        advance_to(out, fs_key_put_whole(room_for_scalar(out), magnitude, -<uint64_t>negative))
        return 0
    size = (magnitude.bit_length() + 7) // 8
    put_byte(out, FS_KEY_HUGE_NEGATIVE if negative else FS_KEY_HUGE_POSITIVE)
    cdef size_t start = out.bytes
    cdef bytes digits = size.to_bytes(4) + magnitude.to_bytes(size)
    put_slice(out, slice_of(digits))
    if negative:
        invert(out, start)
    return 0


cdef void invert(fs_bytes *out, size_t start) noexcept:
    cdef size_t at
    for at in range(start, out.bytes):
        out.data[at] = ~out.data[at]


cdef int put_continued_fraction(fs_bytes *out, numerator, denominator, bint inverted) except -1:
    """Larger terms make the number larger and smaller by turns. The end is an infinite term."""
    cdef size_t start
    while True:
        start = out.bytes
        if denominator:
            term, rest = divmod(numerator, denominator)
            put_whole_key(out, term)
        else:
            put_byte(out, FS_KEY_INFINITY)
        if inverted:
            invert(out, start)
        if not denominator:
            return 0
        numerator, denominator, inverted = denominator, rest, not inverted


cdef int put_ratio_key(fs_bytes *out, object numerator, object denominator) except -1:
    put_whole_key(out, numerator // denominator)
    rest = abs(numerator) % denominator
    if not rest:
        return 0
    cdef bint negative = numerator < 0
    cdef double nearest = rest / denominator
    above, below = (<object>nearest).as_integer_ratio()
    excess = above * denominator - rest * below
    if excess > 0:
        nearest = nextafter(nearest, 0)
    cdef uint8_t *to = room_for_scalar(out)
    advance_to(out, fs_key_put_fraction(to, nearest, excess != 0, -<uint64_t>negative))
    if excess:
        put_continued_fraction(out, denominator, rest, not negative)
    return 0


cdef int put_decimal_key(fs_bytes *out, object number) except -1:
    if number.is_nan():
        return put_byte(out, FS_KEY_NAN)
    if number.is_infinite():
        return put_byte(out, FS_KEY_MINUS_INFINITY if number.is_signed() else FS_KEY_INFINITY)
    if number and abs(number.adjusted()) > MAX_DECIMAL_EXPONENT:
        raise RecordError(
            f"the key {number:.3e} is past the limit for a Decimal's exponent, "
            f"which is {MAX_DECIMAL_EXPONENT} either way"
        )
    numerator, denominator = number.as_integer_ratio()
    return put_ratio_key(out, numerator, denominator)
