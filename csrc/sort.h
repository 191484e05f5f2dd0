/* sort.h: orders a region's index by partition, then key bytes, then arrival.
 *
 * The index is quicksorted on the word cached in each entry. Only where words tie are the
 * records visited, to load the next eight key bytes and sort that stretch again. Keys that
 * have ended are ordered by length and offset, which makes the sort stable.
 * It allocates nothing and recurses O(log n) deep. */
#ifndef FS_SORT_H
#define FS_SORT_H
#include "quicksort.h"

/* Call once per region. If `*cancelled` gets set, it returns soon with the order unfinished. */
void fs_sort_region(fs_region *region, const atomic_bool *cancelled);
#endif
