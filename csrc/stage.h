/* stage.h: gathers encoded records so that they enter the kvbuffer a batch at a time.
 * For each record: append its key, then its value, to `bytes`, and call fs_stage_commit.
 * Zero a stage to start; release `bytes` when done. One thread at a time. */
#ifndef FS_STAGE_H
#define FS_STAGE_H
#include "base.h"

#define FS_STAGE_RECORDS 256
#define FS_STAGE_BYTES (64u << 10)

typedef struct {
    fs_bytes bytes;
    size_t committed_bytes; /* Where the record being written starts. */
    size_t count;
    fs_record records[FS_STAGE_RECORDS]; /* `data` is set by fs_stage_seal. */
    uint32_t partitions[FS_STAGE_RECORDS];
} fs_stage;

/* No record may be committed to a full stage. */
static inline bool fs_stage_full(const fs_stage *stage) {
    return stage->count == FS_STAGE_RECORDS || stage->committed_bytes >= FS_STAGE_BYTES;
}

/* Ends the record being written, whose first `key_bytes` are its key. */
static inline fs_status fs_stage_commit(fs_stage *stage, size_t key_bytes, uint32_t partition) {
    size_t record_bytes = stage->bytes.bytes - stage->committed_bytes;
    if (FS_UNLIKELY(record_bytes > FS_MAX_RECORD_BYTES))
        return FS_TOO_LARGE;
    stage->records[stage->count].key_bytes = (uint32_t)key_bytes;
    stage->records[stage->count].value_bytes = (uint32_t)(record_bytes - key_bytes);
    stage->partitions[stage->count++] = partition;
    stage->committed_bytes = stage->bytes.bytes;
    return FS_OK;
}

/* Points `records` at their bytes, which no longer move. */
static inline void fs_stage_seal(fs_stage *stage) {
    const uint8_t *data = stage->bytes.data;
    for (size_t i = 0; i < stage->count; i++) {
        stage->records[i].data = data;
        data += stage->records[i].key_bytes + stage->records[i].value_bytes;
    }
}

static inline void fs_stage_clear(fs_stage *stage) {
    stage->bytes.bytes = stage->committed_bytes = stage->count = 0;
}
#endif
