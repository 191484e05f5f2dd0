#include "census.h"

typedef struct {
    fs_source base;
    fs_source *input;
    bool suffixed;
    fs_census census;
    fs_bytes key; /* Of the group that the last batch ended in. */
    uint32_t partition;
    uint64_t records, bytes; /* Of that group. */
    bool starts[FS_BATCH_RECORDS];
} counter;

static void note_heavy(fs_census_group *heaviest, fs_slice key, uint64_t records, uint64_t bytes) {
    size_t at = FS_CENSUS_HEAVIEST - 1;
    for (; at && heaviest[at - 1].bytes < bytes; at--)
        heaviest[at] = heaviest[at - 1];
    heaviest[at] = (fs_census_group){records, bytes, FS_MIN(key.bytes, FS_CENSUS_KEY_BYTES), {0}};
    fs_copy(heaviest[at].key, key.data, heaviest[at].key_bytes);
}

static fs_status counter_next(fs_source *base, fs_batch *batch) {
    counter *self = (counter *)base;
    fs_status status = fs_source_pull(base, self->input, batch);
    fs_census_group *heaviest = self->census.heaviest;
    fs_slice key = {self->key.data, self->key.bytes};
    uint64_t records = self->records, bytes = self->bytes, groups = 0;
    if (!batch->count || batch->partition != self->partition) {
        if (bytes > heaviest[FS_CENSUS_HEAVIEST - 1].bytes)
            note_heavy(heaviest, key, records, bytes);
        self->records = self->bytes = records = bytes = 0;
    }
    if (!batch->count)
        return status;
    /* Where a group ends cannot be predicted, so nothing common branches on it. */
    for (size_t i = 0; i < batch->count; i++) {
        fs_slice next_key = fs_record_group(batch->records[i], self->suffixed);
        bool starts = !records || ((key.bytes != next_key.bytes) |
                                   (fs_key_shared_by_neighbours(key, next_key) != key.bytes));
        uint64_t kept = (uint64_t)starts - 1;
        if (FS_UNLIKELY((bytes & ~kept) > heaviest[FS_CENSUS_HEAVIEST - 1].bytes))
            note_heavy(heaviest, key, records, bytes);
        records = (records & kept) + 1;
        bytes = (bytes & kept) + fs_record_bytes(batch->records[i]);
        groups += self->starts[i] = starts;
        key = next_key;
    }
    self->census.groups += groups;
    self->partition = batch->partition;
    self->records = records;
    self->bytes = bytes;
    self->key.bytes = 0;
    return fs_bytes_append(&self->key, key.data, key.bytes);
}

static void counter_release(fs_source *base) {
    fs_bytes_free(&((counter *)base)->key);
}

fs_source *fs_census_source(fs_source *input, bool suffixed) {
    counter *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->base.next = counter_next;
    self->base.release = counter_release;
    self->input = input;
    self->suffixed = suffixed;
    return &self->base;
}

const fs_census *fs_census_of(const fs_source *source) {
    return &((const counter *)source)->census;
}

const bool *fs_census_starts(const fs_source *source) {
    return ((const counter *)source)->starts;
}
