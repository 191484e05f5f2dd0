/* key.h: the tags of the order-preserving key encoding, and its numbers and strings.
 * docs/format.md describes each tag. Scalar writers need room for FS_MAX_SCALAR_BYTES. */
#ifndef FS_KEY_H
#define FS_KEY_H
#include "record.h"
#include "value.h"
#include <math.h>

enum {
    FS_KEY_END = 0,
    FS_KEY_NONE,
    FS_KEY_MINUS_INFINITY,
    FS_KEY_HUGE_NEGATIVE,
    FS_KEY_MINUS_ONE = FS_KEY_HUGE_NEGATIVE + 9, /* Minus the number of bytes, 0 to 8. */
    FS_KEY_ZERO,                                 /* Plus the number of bytes, 0 to 8. */
    FS_KEY_HUGE_POSITIVE = FS_KEY_ZERO + 9,
    FS_KEY_INFINITY,
    FS_KEY_NAN,
    FS_KEY_STR,
    FS_KEY_BYTES,
    FS_KEY_TUPLE,
    FS_KEY_LIST,
    FS_KEY_DATE,
    FS_KEY_DATETIME,
    FS_KEY_AWARE_DATETIME,
    FS_KEY_TIME,
    FS_KEY_AWARE_TIME,
    FS_KEY_TIMEDELTA,
    FS_KEY_UUID,
    FS_KEY_FROZENSET,
    FS_KEY_ENUM,
    FS_KEY_DATACLASS,
    FS_KEY_DESC,
    /* After a whole number: a fraction follows. It is above all else that can come there. */
    FS_KEY_FRACTION = 0xFF,
};

/* Writes `magnitude` if `flip` is 0, and -1 - `magnitude` if it is all ones. */
static inline uint8_t *fs_key_put_whole(uint8_t *to, uint64_t magnitude, uint64_t flip) {
    unsigned bytes = (71 - __builtin_clzll(magnitude | 1)) / 8 - !magnitude;
    *to = (uint8_t)(FS_KEY_ZERO + (bytes ^ flip));
    fs_store64(to + 1, __builtin_bswap64((magnitude ^ flip) << ((64 - 8 * bytes) & 63)));
    return to + 1 + bytes;
}

static inline uint8_t *fs_key_put_int(uint8_t *to, int64_t value) {
    uint64_t flip = (uint64_t)(value >> 63);
    return fs_key_put_whole(to, (uint64_t)value ^ flip, flip);
}

static inline bool fs_key_is_whole(uint8_t tag) {
    return tag > FS_KEY_HUGE_NEGATIVE && tag < FS_KEY_HUGE_POSITIVE;
}

/* Undoes fs_key_put_whole. `from` must be padded. Returns the end. */
static inline const uint8_t *fs_key_get_whole(const uint8_t *from, uint64_t *magnitude,
                                              uint64_t *flip) {
    int64_t step = (int64_t)from[0] - FS_KEY_ZERO;
    *flip = (uint64_t)(step >> 63);
    unsigned bytes = (unsigned)((uint64_t)step ^ *flip);
    uint64_t word = __builtin_bswap64(fs_load64(from + 1)) ^ *flip;
    *magnitude = bytes ? word >> (64 - 8 * bytes) : 0;
    return from + 1 + bytes;
}

/* Writes the part of a number's magnitude that is between 0 and 1, rounded down to a double.
 * If it was `inexact`, the caller adds the rest. */
static inline uint8_t *fs_key_put_fraction(uint8_t *to, double fraction, bool inexact,
                                           uint64_t flip) {
    uint64_t bits;
    memcpy(&bits, &fraction, 8);
    *to = FS_KEY_FRACTION;
    fs_store64(to + 1, __builtin_bswap64((bits << 2 | inexact) ^ flip));
    return to + 9;
}

/* The double whose whole part was read by fs_key_get_whole and whose fraction is at `from`. */
static inline double fs_key_get_fraction(const uint8_t *from, uint64_t magnitude, uint64_t flip) {
    uint64_t bits = (__builtin_bswap64(fs_load64(from + 1)) ^ flip) >> 2;
    double value = (double)magnitude + fs_value_double((const uint8_t *)&bits);
    return flip ? -value : value;
}

/* Whether reading this double's key gives a float. A whole one comes back as an int. */
static inline bool fs_key_keeps_double(double value) {
    return fabs(value) < 0x1p53 ? value != (double)(int64_t)value : !isfinite(value);
}

/* Returns the end, or NULL for a finite value of 2^64 or more either way. */
static inline uint8_t *fs_key_put_double(uint8_t *to, double value) {
    double size = fabs(value);
    if (FS_UNLIKELY(!(size < 0x1p64))) {
        *to = isnan(value) ? FS_KEY_NAN : value < 0 ? FS_KEY_MINUS_INFINITY : FS_KEY_INFINITY;
        return isfinite(value) ? NULL : to + 1;
    }
    uint64_t whole = (uint64_t)size, flip = value < 0 ? UINT64_MAX : 0;
    double fraction = size - (double)whole;
    if (fraction != 0)
        return fs_key_put_fraction(fs_key_put_whole(to, whole, flip), fraction, false, flip);
    return fs_key_put_whole(to, whole + flip, flip);
}

/* Adds what a time has below a microsecond, if anything. */
static inline uint8_t *fs_key_put_attoseconds(uint8_t *to, uint64_t attoseconds) {
    if (!attoseconds)
        return to;
    *to = FS_KEY_FRACTION;
    fs_store64(to + 1, __builtin_bswap64(attoseconds << 24));
    return to + 6;
}

static inline uint64_t fs_key_word_needs_escape(uint64_t word) {
    return (word - 0x0202020202020202) & ~word & 0x8080808080808080;
}

/* Appends a string whose bytes 0 and 1 are escaped. Prefer fs_key_append_string. */
fs_status fs_key_append_escaped(fs_bytes *out, uint8_t tag, const uint8_t *text, size_t bytes);

/* Appends `tag`, the text and FS_KEY_END. `text` needs no padding. */
static inline fs_status fs_key_append_string(fs_bytes *out, uint8_t tag, const uint8_t *text,
                                             size_t bytes) {
    if (FS_UNLIKELY(bytes > FS_MAX_RECORD_BYTES))
        return FS_TOO_LARGE;
    if (fs_bytes_reserve(out, bytes + 2))
        return FS_NO_MEMORY;
    if (FS_UNLIKELY(fs_has_byte_below(text, bytes, 2)))
        return fs_key_append_escaped(out, tag, text, bytes);
    uint8_t *to = out->data + out->bytes;
    *to++ = tag;
    fs_copy(to, text, bytes);
    to[bytes] = FS_KEY_END;
    out->bytes += bytes + 2;
    return FS_OK;
}

/* The same, for text that follows at least 16 readable bytes, as that of Python's objects does.
 * Words vary in length at random, and this has no branch on the length of a short one. */
static inline fs_status fs_key_append_headed(fs_bytes *out, uint8_t tag, const uint8_t *text,
                                             size_t bytes) {
    if (bytes - 1 >= 16 || fs_bytes_reserve(out, 2))
        return fs_key_append_string(out, tag, text, bytes);
    size_t low_bytes = FS_MIN(bytes, 8);
    uint64_t low = fs_load64(text + low_bytes - 8), high = fs_load64(text + bytes - 8);
    unsigned low_shift = 64 - 8 * (unsigned)low_bytes;
    uint64_t head = ~(UINT64_MAX << low_shift); /* What is not text, and must not need escapes. */
    if (FS_UNLIKELY(fs_key_word_needs_escape(low | head) | fs_key_word_needs_escape(high | head)))
        return fs_key_append_escaped(out, tag, text, bytes);
    uint8_t *to = out->data + out->bytes;
    *to++ = tag;
    fs_store64(to + bytes - low_bytes, high >> low_shift);
    fs_store64(to, low >> low_shift);
    to[bytes] = FS_KEY_END;
    out->bytes += bytes + 2;
    return FS_OK;
}

/* Counts the padded bytes before the first that is an end, an escape or past ASCII. The count may
 * reach past `end`. */
static inline size_t fs_key_plain_ascii_bytes(const uint8_t *from, const uint8_t *end) {
    size_t count = 0;
    for (; from + count < end; count += 8) {
        uint64_t word = fs_load64(from + count);
        uint64_t stops = ((word - 0x0202020202020202) | word) & 0x8080808080808080;
        if (stops)
            return count + (size_t)__builtin_ctzll(stops) / 8;
    }
    return count;
}

/* Reads the string that follows a tag. `*text` points into the key, or into `spare` if there
 * were escapes. Moves `*from` past it. */
fs_status fs_key_get_string(const uint8_t **from, const uint8_t *end, fs_bytes *spare,
                            fs_slice *text);

/* Reverses the order of the key that `out` holds from `start` on. The caller has put
 * FS_KEY_DESC before it. */
fs_status fs_key_reverse(fs_bytes *out, size_t start);
#endif
