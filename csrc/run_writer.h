/* run_writer.h: writes one run, to a file or to memory.
 * Order: init, add or drain (any number), finish, append (any number), close; free at any time.
 * Until fs_run_writer_open gives it a file, the whole run gathers in `out`.
 * One thread at a time. After a failure every call returns that status. */
#ifndef FS_RUN_WRITER_H
#define FS_RUN_WRITER_H
#include "run.h"

/* Compresses `*bytes` at `data` in place and lowers `*bytes`, or leaves both alone. */
typedef fs_status (*fs_compressor)(void *owner, uint8_t *data, size_t *bytes);

/* After a failed open or write, gives `fd` another file with the same `flushed_bytes`. */
typedef fs_status (*fs_mover)(void *owner, int os_error);

typedef struct {
    void *owner;
    fs_compressor compress; /* Optional. */
    uint8_t codec;
    bool separators; /* Whether the index lets readers find keys, not only partitions. */
    bool suffixed;
    fs_mover move; /* Optional. */
} fs_run_options;

typedef struct {
    fs_run_options options;
    int fd;
    fs_bytes out; /* The bytes of the run from `flushed_bytes` on. */
    uint64_t flushed_bytes;
    size_t block_start; /* In `out`, while `block_records` is not zero. */
    uint32_t block_records, partition;
    fs_bytes marks;
    size_t mark_count;
    uint64_t last_mark_offset;
    fs_totals totals;
    size_t largest_block_bytes;
    uint64_t digest;     /* Of all blocks: tells whether two attempts wrote the same. */
    uint64_t blocks_end; /* Set by finish, as is `directory`. */
    fs_bytes directory;
    fs_error error;
} fs_run_writer;

fs_status fs_run_writer_init(fs_run_writer *writer, fs_run_options options);

/* Creates `path` for its owner alone and sends the run there. Removing it is the caller's job. */
fs_status fs_run_writer_open(fs_run_writer *writer, const char *path);

/* Copies a batch. Partitions must not decrease. */
fs_status fs_run_writer_add(fs_run_writer *writer, fs_batch batch);

/* Copies about a megabyte of `source`, so that callers can look up in between. */
fs_status fs_run_writer_drain(fs_run_writer *writer, fs_source *source, bool *ended);

/* Ends the last block and writes the index. */
fs_status fs_run_writer_finish(fs_run_writer *writer);

fs_status fs_run_writer_append(fs_run_writer *writer, fs_slice bytes);
fs_status fs_run_writer_close(fs_run_writer *writer);
void fs_run_writer_free(fs_run_writer *writer);
#endif
