/* find.h: searches of text that is mostly plain. None reads outside [at, end). */
#ifndef FS_FIND_H
#define FS_FIND_H
#include "base.h"
#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Returns the first byte that is `one`, `other` or at most `low`, or else `end`. */
FS_ALWAYS_INLINE const uint8_t *fs_find_mark(const uint8_t *at, const uint8_t *end, uint8_t one,
                                             uint8_t other, uint8_t low) {
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)one)),
                                     _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)other)));
        __m128i lows = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8((char)low)), bytes);
        int found = _mm_movemask_epi8(_mm_or_si128(marks, lows));
        if (found)
            return at + __builtin_ctz((unsigned)found);
    }
#endif
    while (at < end && *at != one && *at != other && *at > low)
        at++;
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
