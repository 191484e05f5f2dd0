/* merge.h: the k-way merge, on a binary heap with replace-top.
 * Equal keys come out in the order of their inputs, so merging neighbours keeps input order.
 *
 * The heap holds offset-value codes, not keys. Think of a key as columns of six bytes. Its code
 * says in which column it first differs from a base that is not above it, and what it has there.
 * Two codes from one base order as their keys do unless they are equal, and the greater is also
 * the code from the lesser key. Each node's base is its parent; a record coming in has the same
 * base as the root's children, namely the record that just left. So however long a prefix the
 * keys share, nearly every comparison is of two integers. */
#ifndef FS_MERGE_H
#define FS_MERGE_H
#include "source.h"

/* Copies the list and borrows the sources. NULL without memory. */
fs_source *fs_merge_source(fs_source *const *inputs, size_t count);
#endif
