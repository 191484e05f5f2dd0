/* merge.h: the k-way merge, on a binary heap with replace-top.
 * Equal keys come out in the order of their inputs, so merging neighbours keeps input order. */
#ifndef FS_MERGE_H
#define FS_MERGE_H
#include "source.h"

/* Copies the list and borrows the sources. NULL without memory. */
fs_source *fs_merge_source(fs_source *const *inputs, size_t count);
#endif
