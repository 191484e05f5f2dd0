/* fold.h: the named reducers, on encoded values. */
#ifndef FS_FOLD_H
#define FS_FOLD_H
#include "source.h"
#include "value.h"

/* "count" is a sum of ones, and "mean" a sum of FS_VALUE_MEAN values. */
typedef enum {
    FS_FOLD_NONE = 0,
    FS_FOLD_SUM,
    FS_FOLD_MIN,
    FS_FOLD_MAX,
    FS_FOLD_FIRST,
    FS_FOLD_LAST,
} fs_fold;

/* Folds two padded values of one key. The result is one of them, or lies in `spare`.
 * Its `data` is NULL for a sum that C cannot do, and for a min or max of unranked values. */
fs_slice fs_fold_values(fs_fold fold, fs_slice earlier, fs_slice later,
                        uint8_t spare[2 * FS_MAX_SCALAR_BYTES]);

/* The commonest fold, done in place. Returns false, changing nothing, for any other. */
static inline bool fs_fold_small_sum(fs_fold fold, fs_slice earlier, fs_slice later) {
    int64_t sum;
    if (fold != FS_FOLD_SUM || earlier.bytes != 9 || later.bytes != 9 ||
        earlier.data[0] != FS_VALUE_INT + 8 || later.data[0] != FS_VALUE_INT + 8 ||
        __builtin_add_overflow(fs_value_int(earlier.data + 1, 8), fs_value_int(later.data + 1, 8),
                               &sum))
        return false;
    fs_value_put_int_sum((uint8_t *)earlier.data, sum);
    return true;
}

/* Does a fold that C cannot. `*sum` must last until the next call. */
typedef fs_status (*fs_fold_adder)(void *owner, fs_slice earlier, fs_slice later, fs_slice *sum);

/* Gives one record for each group of `input`, with the key of its first. NULL without memory. */
fs_source *fs_fold_source(fs_source *input, fs_fold fold, bool suffixed, fs_fold_adder adder);
#endif
