#include "range.h"

typedef struct {
    fs_source base;
    fs_source *input;
    fs_slice low, high;
    bool started, ended;
    fs_totals skipped;
    uint8_t keys[];
} range;

static bool below(fs_record record, fs_slice key) {
    return fs_key_compare(fs_record_key(record), key, 0) < 0;
}

static fs_status range_next(fs_source *base, fs_batch *batch) {
    range *self = (range *)base;
    while (!self->ended && !batch->count) {
        fs_status status = fs_source_pull(base, self->input, batch);
        if (status || !batch->count)
            return status;
        while (!self->started && batch->count && below(*batch->records, self->low)) {
            fs_totals_add(&self->skipped, *batch->records++);
            batch->count--;
        }
        self->started = batch->count;
        while (self->high.data && batch->count &&
               !below(batch->records[batch->count - 1], self->high)) {
            self->ended = true;
            batch->count--;
        }
    }
    return FS_OK;
}

fs_source *fs_range_source(fs_source *input, fs_slice low, fs_slice high) {
    range *self = calloc(1, sizeof *self + low.bytes + high.bytes + FS_PADDING);
    if (!self)
        return NULL;
    self->base.next = range_next;
    self->input = input;
    fs_copy(self->keys, low.data, low.bytes);
    fs_copy(self->keys + low.bytes, high.data, high.bytes);
    self->low = (fs_slice){self->keys, low.bytes};
    self->high = (fs_slice){high.data ? self->keys + low.bytes : NULL, high.bytes};
    return &self->base;
}

fs_totals fs_range_skipped(const fs_source *source) {
    return ((const range *)source)->skipped;
}
