#include "region.h"

/* How far ahead of the cursor records are requested from memory (bench/micro, spill). */
#define PREFETCH_RECORDS 64

typedef struct {
    fs_source base;
    fs_region region;
    size_t next, end;
    fs_record records[FS_BATCH_RECORDS];
} cursor;

size_t fs_region_seek(const fs_region *region, uint32_t partition, fs_slice key) {
    size_t low = 0, high = region->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint32_t found = fs_entry_partition(region->entries[middle]);
        fs_slice found_key = fs_record_key(fs_region_record(region, middle));
        if (found < partition || (found == partition && fs_key_compare(found_key, key, 0) < 0))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

fs_totals fs_region_totals(const fs_region *region, size_t end) {
    fs_totals totals = {0};
    for (size_t i = 0; i < end; i++)
        fs_totals_add(&totals, fs_region_record(region, i));
    return totals;
}

static fs_status cursor_next(fs_source *base, fs_batch *batch) {
    cursor *self = (cursor *)base;
    const fs_entry *entries = self->region.entries + self->next;
    const uint8_t *data = self->region.data;
    size_t left = self->end - self->next, limit = FS_MIN(left, FS_BATCH_RECORDS), count = 0;
    if (!left)
        return FS_OK;
    uint32_t partition = fs_entry_partition(entries[0]);
    for (; count < limit && fs_entry_partition(entries[count]) == partition; count++) {
        if (count + PREFETCH_RECORDS < left) {
            const uint8_t *ahead = data + fs_entry_offset(entries[count + PREFETCH_RECORDS]);
            __builtin_prefetch(ahead);
            __builtin_prefetch(ahead + FS_PADDING - 1);
        }
        fs_record record = fs_record_at(data + fs_entry_offset(entries[count]));
        __builtin_prefetch(record.data + fs_record_bytes(record) / 2);
        __builtin_prefetch(record.data + fs_record_bytes(record));
        self->records[count] = record;
    }
    self->next += count;
    *batch = (fs_batch){self->records, count, partition};
    return FS_OK;
}

fs_source *fs_region_source(const fs_region *region, size_t begin, size_t end) {
    cursor *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->base.next = cursor_next;
    self->region = *region;
    self->end = FS_MIN(end, region->count);
    self->next = FS_MIN(begin, self->end);
    return &self->base;
}
