/* range.h: narrows a source of one partition to the keys in [low, high). */
#ifndef FS_RANGE_H
#define FS_RANGE_H
#include "source.h"

/* Copies both keys. A `high` whose `data` is NULL sets no limit. NULL without memory. */
fs_source *fs_range_source(fs_source *input, fs_slice low, fs_slice high);

/* The records below `low`. Complete once the source has been asked for its first batch. */
fs_totals fs_range_skipped(const fs_source *range);
#endif
