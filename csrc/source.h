/* source.h: a stream of records in (partition, key) order, read a batch at a time.
 * The sorted kvbuffer, a segment of a run, a merge and a fold are all sources.
 * One thread at a time. A source borrows the sources it reads, so free it before them.
 * After a failure, fs_source_next keeps returning that status. */
#ifndef FS_SOURCE_H
#define FS_SOURCE_H
#include "record.h"

#define FS_BATCH_RECORDS 256

typedef struct {
    fs_status status;
    int os_error;       /* errno, with FS_IO. */
    const char *reason; /* A static string, with FS_CORRUPT. */
    uint64_t offset;
    void *owner; /* That of the source or writer where the failure began. */
} fs_error;

/* Records of one partition, padded, and valid until the next call on their source. */
typedef struct {
    const fs_record *records;
    size_t count; /* Zero only at the end. */
    uint32_t partition;
} fs_batch;

typedef struct {
    uint64_t records, key_bytes, value_bytes;
} fs_totals;

static inline void fs_totals_add(fs_totals *totals, fs_record record) {
    totals->records++;
    totals->key_bytes += record.key_bytes;
    totals->value_bytes += record.value_bytes;
}

typedef struct fs_source fs_source;
struct fs_source {
    fs_status (*next)(fs_source *self, fs_batch *batch);
    void (*release)(fs_source *self); /* Frees what the source holds, but not itself. Optional. */
    void *owner;                      /* The caller's own; given to callbacks and in errors. */
    uint64_t records;                 /* Given out so far. */
    fs_error error;
};

static inline fs_status fs_source_next(fs_source *source, fs_batch *batch) {
    batch->count = 0;
    if (source->error.status)
        return source->error.status;
    fs_status status = source->next(source, batch);
    if (status) {
        batch->count = 0;
        source->error.status = status;
        if (!source->error.owner)
            source->error.owner = source->owner;
    }
    source->records += batch->count;
    return status;
}

/* Reads `input` on behalf of `self`, which takes over its error. */
static inline fs_status fs_source_pull(fs_source *self, fs_source *input, fs_batch *batch) {
    fs_status status = fs_source_next(input, batch);
    if (status)
        self->error = input->error;
    return status;
}

/* Accepts NULL. */
static inline void fs_source_free(fs_source *source) {
    if (source && source->release)
        source->release(source);
    free(source);
}
#endif
