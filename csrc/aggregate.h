/* aggregate.h: Hadoop's `aggregate` reducer, on pairs whose keys are `Type:id`.
 * The types that look at distinct values have the value in the record's key, after the group's
 * part, so the sort finds them and no group is held in memory. */
#ifndef FS_AGGREGATE_H
#define FS_AGGREGATE_H
#include "streaming.h"

/* Is told what is wrong with a pair, and returns the status to fail with. */
typedef fs_status (*fs_aggregate_refuser)(void *owner, const char *why, fs_streaming_pair pair);

/* Completes the suffixed key that `out` holds from `start` on. */
fs_status fs_aggregate_append_key(fs_bytes *out, size_t start, fs_streaming_pair pair);

/* Combines wrapped records of equal keys into one. Or, if `final`, reads records so combined,
 * and gives the id and the result of each group, not wrapped. NULL without memory. */
fs_source *fs_aggregate_source(fs_source *input, bool final, fs_aggregate_refuser refuse);
#endif
