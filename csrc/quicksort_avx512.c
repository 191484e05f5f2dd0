#include "quicksort_avx512.h"
#ifdef __x86_64__
#include <immintrin.h>

#define VECTORS __attribute__((target("avx512f,popcnt")))
#define STEP_VECTORS 8
#define PREFETCH_BYTES 4096
#define STEP_ENTRIES (4 * STEP_VECTORS)

/* The lanes of the entries from `first` on that are before `count`, up to four. */
static inline __mmask8 lanes_before(size_t first, size_t count) {
    return (__mmask8)((1u << 2 * FS_MIN(count - FS_MIN(first, count), 4)) - 1);
}

VECTORS FS_ALWAYS_INLINE void rank(const fs_entry *entries, size_t count, uint8_t *ranks,
                                   size_t vectors) {
    __m512i words[8], below[8], evens = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
    for (size_t v = 0; v < vectors; v++) {
        __m512i low = _mm512_maskz_loadu_epi64(lanes_before(8 * v, count), entries + 8 * v);
        __m512i high =
            _mm512_maskz_loadu_epi64(lanes_before(8 * v + 4, count), entries + 8 * v + 4);
        words[v] = _mm512_permutex2var_epi64(low, evens, high);
        below[v] = _mm512_setzero_si512();
    }
    for (size_t i = 0; i < count; i++) {
        __m512i word = _mm512_set1_epi64((long long)entries[i].word), one = _mm512_set1_epi64(1);
        for (size_t v = 0; v < vectors; v++) {
            __mmask8 lanes = _mm512_cmplt_epu64_mask(word, words[v]);
            below[v] = _mm512_mask_add_epi64(below[v], lanes, below[v], one);
        }
    }
    for (size_t v = 0; v < vectors; v++)
        _mm_storel_epi64((__m128i *)(ranks + 8 * v), _mm512_cvtepi64_epi8(below[v]));
}

VECTORS void fs_avx512_rank(const fs_entry *entries, size_t count, uint8_t *ranks) {
    if (count <= 8)
        rank(entries, count, ranks, 1);
    else if (count <= 32)
        rank(entries, count, ranks, 4);
    else
        rank(entries, count, ranks, 8);
}

/* For the lanes of the words that are below the pivot: an order of lanes with their entries
 * first. ORDER takes entries; each is two lanes. */
#define LANES(entry) ((uint64_t)(entry) * 0x202 + 0x100)
#define ORDER(a, b, c, d) (LANES(a) | LANES(b) << 16 | LANES(c) << 32 | LANES(d) << 48)
static const uint64_t orders[0x56] = {
    [0x00] = ORDER(0, 1, 2, 3), [0x01] = ORDER(0, 1, 2, 3), [0x04] = ORDER(1, 0, 2, 3),
    [0x05] = ORDER(0, 1, 2, 3), [0x10] = ORDER(2, 0, 1, 3), [0x11] = ORDER(0, 2, 1, 3),
    [0x14] = ORDER(1, 2, 0, 3), [0x15] = ORDER(0, 1, 2, 3), [0x40] = ORDER(3, 0, 1, 2),
    [0x41] = ORDER(0, 3, 1, 2), [0x44] = ORDER(1, 3, 0, 2), [0x45] = ORDER(0, 1, 3, 2),
    [0x50] = ORDER(2, 3, 0, 1), [0x51] = ORDER(0, 2, 3, 1), [0x54] = ORDER(1, 2, 3, 0),
    [0x55] = ORDER(0, 1, 2, 3),
};

/* Entries before `left` are below the pivot, and those from `right` on are not. */
typedef struct {
    fs_entry *left, *right;
} gap;

/* Stores the whole vector at both ends of the gap, which must have room, and keeps its share. */
VECTORS FS_ALWAYS_INLINE void place(gap *open, __m512i four, __m512i pivot) {
    __mmask8 lanes = _mm512_mask_cmplt_epu64_mask(0x55, four, pivot);
    size_t below = (size_t)__builtin_popcount(lanes);
    __m512i order = _mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)&orders[lanes]));
    four = _mm512_permutexvar_epi64(order, four);
    _mm512_storeu_si512(open->left, four);
    _mm512_storeu_si512(open->right - 4, four);
    open->left += below;
    open->right -= 4 - below;
}

VECTORS size_t fs_avx512_partition(fs_entry *entries, size_t count, uint64_t pivot) {
    /* Setting both ends aside opens the gap. Reading from its narrower side keeps both open. */
    fs_entry aside[3 * STEP_ENTRIES];
    fs_entry *unread = entries + STEP_ENTRIES, *unread_end = entries + count - STEP_ENTRIES;
    memcpy(aside, entries, STEP_ENTRIES * sizeof *entries);
    memcpy(aside + STEP_ENTRIES, unread_end, STEP_ENTRIES * sizeof *entries);
    gap open = {entries, entries + count};
    __m512i pivots = _mm512_set1_epi64((long long)pivot), step[STEP_VECTORS];
    while (unread_end - unread >= STEP_ENTRIES) {
        bool from_left = unread - open.left <= STEP_ENTRIES;
        const fs_entry *from = from_left ? unread : unread_end - STEP_ENTRIES;
        /* The processor's own prefetching loses track of two streams read at random. */
        uintptr_t ahead = (uintptr_t)from + (from_left ? PREFETCH_BYTES : -PREFETCH_BYTES);
        for (size_t v = 0; v < STEP_VECTORS; v++)
            __builtin_prefetch((const void *)(ahead + 64 * v));
        unread += from_left * STEP_ENTRIES;
        unread_end -= !from_left * STEP_ENTRIES;
        for (size_t v = 0; v < STEP_VECTORS; v++)
            step[v] = _mm512_loadu_si512(from + 4 * v);
        for (size_t v = 0; v < STEP_VECTORS; v++)
            place(&open, step[v], pivots);
    }
    /* What follows the unread entries is in range, so a fixed size can be copied. */
    size_t left = 2 * STEP_ENTRIES + (size_t)(unread_end - unread);
    memcpy(aside + 2 * STEP_ENTRIES, unread, STEP_ENTRIES * sizeof *entries);
    /* With a gap of whole vectors, the two stores never overlap in part. */
    for (size_t odd = left % 4; odd--;) {
        fs_entry entry = aside[--left];
        *open.left = open.right[-1] = entry;
        open.left += entry.word < pivot;
        open.right -= entry.word >= pivot;
    }
    for (size_t i = 0; i < left; i += 4)
        place(&open, _mm512_loadu_si512(aside + i), pivots);
    return (size_t)(open.left - entries);
}
#endif
