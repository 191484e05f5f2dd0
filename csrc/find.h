/* find.h: searches of text that is mostly plain. None reads outside [at, end). */
#ifndef FS_FIND_H
#define FS_FIND_H
#include "base.h"
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#ifdef __SSE2__
/* Returns a bit for each of 16 bytes that is `one`, `other` or at most `low`. */
FS_ALWAYS_INLINE uint64_t fs_marks_in_16(const uint8_t *at, uint8_t one, uint8_t other,
                                         uint8_t low) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)at);
    __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)one)),
                                 _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)other)));
    __m128i lows = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8((char)low)), bytes);
    return (uint16_t)_mm_movemask_epi8(_mm_or_si128(marks, lows));
}
#endif

/* Returns the first byte that is `one`, `other` or at most `low`, or else `end`. */
FS_ALWAYS_INLINE const uint8_t *fs_find_mark(const uint8_t *at, const uint8_t *end, uint8_t one,
                                             uint8_t other, uint8_t low) {
#ifdef __SSE2__
    for (uint64_t found; end - at >= 16; at += 16)
        if ((found = fs_marks_in_16(at, one, other, low)))
            return at + __builtin_ctzll(found);
#endif
    while (at < end && *at != one && *at != other && *at > low)
        at++;
    return at;
}

/* For marks that lie close together: finding one need not wait for the one before. */
typedef struct {
    const uint8_t *base;
    uint64_t bits; /* The marks among 64 bytes from `base` that have not been given yet. */
} fs_marks;

/* Like fs_find_mark. Zero `seen.bits` at first, and to go on other than just after a mark. */
FS_ALWAYS_INLINE const uint8_t *fs_next_mark(fs_marks *seen, const uint8_t *at, const uint8_t *end,
                                             uint8_t one, uint8_t low) {
#ifdef __SSE2__
    for (; !seen->bits && end - at >= 64; at += 64) {
        seen->base = at;
        for (int offset = 0; offset < 64; offset += 16)
            seen->bits |= fs_marks_in_16(at + offset, one, one, low) << offset;
    }
#endif
    if (FS_UNLIKELY(!seen->bits))
        return fs_find_mark(at, end, one, one, low);
    at = seen->base + __builtin_ctzll(seen->bits);
    seen->bits &= seen->bits - 1;
    return at;
}

/* Returns the first byte that is not ASCII, or else `end`. */
FS_ALWAYS_INLINE const uint8_t *fs_find_high(const uint8_t *at, const uint8_t *end) {
    const uint64_t high = UINT64_C(0x8080808080808080);
    while (end - at >= 32 &&
           !((fs_load64(at) | fs_load64(at + 8) | fs_load64(at + 16) | fs_load64(at + 24)) & high))
        at += 32;
    while (at < end && *at < 0x80)
        at++;
    return at;
}
#endif
