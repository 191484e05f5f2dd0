/* quicksort.h: orders index entries by their cached word alone, in place. */
#ifndef FS_QUICKSORT_H
#define FS_QUICKSORT_H
#include "region.h"
#include <stdatomic.h>

/* O(n log n) for any input, and not stable. Gives up early once `*cancelled` is set. */
void fs_quicksort(fs_entry *entries, size_t count, const atomic_bool *cancelled);

/* Set by tests, before any sort starts, to keep it from using the processor's vectors. */
extern bool fs_quicksort_portable;

/* What fs_quicksort falls back on when its pivots keep failing. */
void fs_heapsort(fs_entry *entries, size_t count);
#endif
