/* sums.h: a hash table that sums integers by integer keys, straight from their arrays.
 * It holds both in one slot, so a row needs no encoding and misses the cache once at most.
 * Order: zero it and set `max_bytes`, add..., take until it gives nothing, free.
 * One thread at a time. */
#ifndef FS_SUMS_H
#define FS_SUMS_H
#include "source.h"

typedef struct {
    uint64_t hash; /* Tells the key. Zero in an empty slot. */
    int64_t sum;
} fs_sum;

typedef struct {
    size_t max_bytes;
    fs_sum *slots; /* Probed linearly. One more follows, for the key whose hash is zero. */
    size_t slot_count, used;
    uint64_t rows, row_bytes; /* What the rows so far would have been as records. */
    uint64_t collisions;
} fs_sums;

/* Arrays of int64, aligned or not. With a `value_step` of 0, all rows have the first value. */
typedef struct {
    const uint8_t *keys, *values;
    size_t value_step, count;
} fs_integer_rows;

/* Returns how many rows it took. It stops early if it is full or short of memory, if a sum would
 * overflow, or if these keys collide too often. */
size_t fs_sums_add(fs_sums *sums, fs_integer_rows rows);

/* Room for a batch of sums as records. */
typedef struct {
    fs_record records[FS_BATCH_RECORDS];
    uint8_t bytes[FS_BATCH_RECORDS * 18 + FS_PADDING];
    size_t next_slot; /* Zero it to start. */
} fs_sums_batch;

/* Returns how many records it put in `batch`. The memory of their slots is given back. */
size_t fs_sums_take(fs_sums *sums, fs_sums_batch *batch);

void fs_sums_free(fs_sums *sums);
#endif
