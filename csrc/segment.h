/* segment.h: reads consecutive blocks of a run, checking each before it is used. */
#ifndef FS_SEGMENT_H
#define FS_SEGMENT_H
#include "run.h"

/* Fills `to` with exactly `bytes` of the run from `offset`. */
typedef fs_status (*fs_fetcher)(void *owner, uint64_t offset, uint8_t *to, size_t bytes);

/* Fills `to` with exactly `raw_bytes`. */
typedef fs_status (*fs_decompressor)(void *owner, uint8_t codec, fs_slice stored, uint8_t *to,
                                     size_t raw_bytes);

/* The run is the file at `path` if that is set, or else `memory`, or else what `fetch` gives.
 * All are borrowed. The file is open only from the first read to the last. */
typedef struct {
    const char *path;
    fs_slice memory;
    fs_fetcher fetch;
    fs_decompressor decompress;
    uint64_t begin, end;
    uint64_t records;  /* How many the blocks must hold. */
    size_t read_bytes; /* The least to read at a time. */
} fs_segment;

/* NULL without memory. */
fs_source *fs_segment_source(fs_segment segment);

/* In place of reading it: checks every block's checksum, and the number of records. */
fs_status fs_segment_check(fs_source *segment);
#endif
