/* quicksort_avx512.h: the two inner steps of the quicksort, four entries at a time.
 * Call them only on a processor that has AVX-512F. */
#ifndef FS_QUICKSORT_AVX512_H
#define FS_QUICKSORT_AVX512_H
#include "region.h"

#ifdef __x86_64__
#define FS_AVX512_SMALL_RANGE 64

/* Sets each entry's rank: how many words are below its own. For up to FS_AVX512_SMALL_RANGE. */
void fs_avx512_rank(const fs_entry *entries, size_t count, uint8_t *ranks);

/* Moves the entries below `pivot` to the front and counts them. For any larger range. */
size_t fs_avx512_partition(fs_entry *entries, size_t count, uint64_t pivot);
#endif
#endif
