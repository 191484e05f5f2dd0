/* dense.h: sums integers by integer keys that lie close together, as ids and codes do.
 * A key is then its own place in an array, so a row needs no encoding, hash or comparison.
 * Order: init, add..., stage until it stages nothing, free. One thread at a time. */
#ifndef FS_DENSE_H
#define FS_DENSE_H
#include "stage.h"

typedef struct {
    size_t span;      /* The keys must differ by less than this. */
    int64_t *sums;    /* Twice that many, of which only those between the keys are touched. */
    uint64_t *seen;   /* A bit for each. */
    uint64_t origin;  /* The key of the first sum. */
    size_t low, high; /* The first sum in use, and the one after the last. */
    uint64_t rows, row_bytes; /* What the rows would have been as records. */
} fs_dense;

fs_status fs_dense_init(fs_dense *dense, size_t span);

/* Takes rows up to the first whose key is too far off or whose sum overflows. Returns how many.
 * Both arrays are of int64, aligned or not. A `value_step` of 0 repeats the first value. */
size_t fs_dense_add(fs_dense *dense, const uint8_t *keys, const uint8_t *values, size_t value_step,
                    size_t rows);

/* Moves the next sums, in key order, to an empty stage. */
fs_status fs_dense_stage(fs_dense *dense, fs_stage *stage);

/* Always allowed on one that was zeroed. */
void fs_dense_free(fs_dense *dense);
#endif
