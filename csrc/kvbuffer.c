#include "kvbuffer.h"
#include "pages.h"

/* The table pays for itself once it removes about one record in five (bench/micro, collect). */
#define USEFUL_FOLD_RATIO 4
#define FILLS_BETWEEN_TRIALS 8
#define LOOKAHEAD_RECORDS 48

static void open_region(fs_kvbuffer *self, uint8_t *begin, fs_entry *end) {
    self->open.data = begin;
    self->open.entries = end;
    self->open.data_bytes = self->open.count = 0;
}

static fs_entry *ring_end(const fs_kvbuffer *self) {
    return (fs_entry *)(self->ring + self->ring_bytes);
}

fs_status fs_kvbuffer_init(fs_kvbuffer *self, fs_kvbuffer_options options) {
    *self = (fs_kvbuffer){.options = options};
    size_t bytes = FS_MIN(options.bytes, FS_KVBUFFER_MAX_BYTES);
    if (options.fold) {
        self->table.max_slots = fs_table_slots_within(bytes / 3);
        bytes -= FS_MIN(bytes / 3, self->table.max_slots * 12);
    }
    self->ring_bytes = FS_MAX(bytes / sizeof(fs_entry), 4) * sizeof(fs_entry);
    if (!(self->ring = fs_pages_new(self->ring_bytes)))
        return FS_NO_MEMORY;

    double limit = (double)self->ring_bytes * options.spill_percent;
    double index_share = options.record_percent > 0 ? options.record_percent : 1;
    self->max_bytes = (size_t)limit;
    self->max_data_bytes = (size_t)(limit * (1 - options.record_percent));
    self->max_count = (size_t)(limit * index_share) / sizeof(fs_entry);
    for (uint32_t highest = options.partitions - 1; highest; highest >>= 8)
        self->open.partition_bytes++;
    open_region(self, self->ring, ring_end(self));
    return FS_OK;
}

/* Works on a copy of the open region, which the compiler can keep in registers. */
static inline bool append(const fs_kvbuffer *self, fs_region *open, fs_record record,
                          uint32_t partition) {
    uint8_t *to = open->data + open->data_bytes;
    /* Twice the padding: one for the sort to read, one for the region opened in the gap. */
    size_t needed = FS_MAX_FRAME_BYTES + fs_record_bytes(record) + 2 * FS_PADDING;
    if (needed + sizeof(fs_entry) > (size_t)((uint8_t *)open->entries - to))
        return false;
    if (FS_UNLIKELY(open->data_bytes + open->count * sizeof(fs_entry) >= self->max_bytes ||
                    open->data_bytes >= self->max_data_bytes || open->count >= self->max_count) &&
        open->count)
        return false;
    uint8_t *end = fs_record_put(to, record);
    /* The caller's copy is quicker to read back, but only ours is sure to be padded. */
    fs_slice key = {fs_record_bytes(record) >= 8 ? record.data : end - fs_record_bytes(record),
                    record.key_bytes};
    *--open->entries = fs_entry_make(partition, open->partition_bytes, key, open->data_bytes);
    open->data_bytes = (size_t)(end - open->data);
    open->count++;
    return true;
}

uint32_t fs_kvbuffer_partition(const fs_kvbuffer *self, fs_record record, uint32_t partition) {
    if (self->options.partitions == 1)
        return 0;
    if (partition != FS_PARTITION_BY_HASH)
        return partition;
    uint64_t hash = fs_partition_hash(fs_record_group(record, self->options.suffixed));
    return fs_partition_of(hash, self->options.partitions);
}

static size_t add_plain(fs_kvbuffer *self, const fs_record *records, const uint32_t *partitions,
                        size_t count) {
    fs_region open = self->open;
    size_t taken = 0;
    for (; taken < count; taken++) {
        uint32_t partition = partitions ? partitions[taken] : FS_PARTITION_BY_HASH;
        partition = fs_kvbuffer_partition(self, records[taken], partition);
        if (!append(self, &open, records[taken], partition))
            break;
    }
    self->open = open;
    return taken;
}

/* Folds `later` into `earlier` if the result is the same size. */
static inline bool fold_in_place(fs_fold fold, fs_record earlier, fs_record later) {
    if (FS_LIKELY(fs_fold_small_sum(fold, fs_record_value(earlier), fs_record_value(later))))
        return true;
    uint8_t spare[2 * FS_MAX_SCALAR_BYTES];
    fs_slice held = fs_value_proper(fs_record_value(earlier));
    fs_slice result = fs_fold_values(fold, held, fs_value_proper(fs_record_value(later)), spare);
    if (!result.data || result.bytes != held.bytes)
        return false;
    if (result.data != held.data)
        fs_copy((uint8_t *)held.data, result.data, result.bytes);
    return true;
}

/* Looks ahead twice, for a record's slot and then for the record that the slot names, so that
 * both arrive from memory while earlier records are folded. */
static size_t add_folding(fs_kvbuffer *self, const fs_record *records, const uint32_t *given,
                          size_t count) {
    fs_table table = self->table;
    fs_region open = self->open;
    fs_fold fold = self->options.fold;
    uint64_t tags[FS_BATCH_RECORDS], *slots[FS_BATCH_RECORDS];
    uint32_t partitions[FS_BATCH_RECORDS];
    size_t taken = 0;
    for (size_t i = 0; taken < count; i++) {
        if (i < count) {
            uint64_t hash = fs_partition_hash(fs_record_key(records[i]));
            partitions[i] = given && given[i] != FS_PARTITION_BY_HASH
                                ? given[i]
                                : fs_partition_of(hash, self->options.partitions);
            tags[i] = fs_table_tag(hash, partitions[i]);
            __builtin_prefetch(fs_table_home(&table, tags[i]));
        }
        size_t soon = i - LOOKAHEAD_RECORDS;
        if (soon < count) {
            slots[soon] = fs_table_probe(&table, fs_table_home(&table, tags[soon]), tags[soon]);
            const uint8_t *held = open.data + (*slots[soon] & FS_OFFSET_MASK);
            __builtin_prefetch(held - 1);
            __builtin_prefetch(held + FS_MAX(fs_record_bytes(records[soon]), FS_HALF_STEP_BYTES));
        }
        if (i < 2 * LOOKAHEAD_RECORDS)
            continue;
        fs_record record = records[taken], held = {0};
        uint64_t *slot = slots[taken];
        for (; *(slot = fs_table_probe(&table, slot, tags[taken])); slot++) {
            held = fs_record_at(open.data + fs_table_offset(*slot));
            if (FS_LIKELY(fs_key_equal(fs_record_key(held), fs_record_key(record))))
                break;
        }
        if (*slot && fold_in_place(fold, held, record)) {
            taken++;
            continue;
        }
        /* Later values fold into this record, not an older one, which keeps them in order. */
        uint64_t entry = tags[taken] | (open.data_bytes + 1);
        if (!append(self, &open, record, partitions[taken]))
            break;
        if (*slot || fs_table_has_room(&table)) {
            table.used += !*slot;
            *slot = entry;
        }
        taken++;
    }
    self->folded += taken - (open.count - self->open.count);
    self->table = table;
    self->open = open;
    return taken;
}

fs_status fs_kvbuffer_add(fs_kvbuffer *self, const fs_record *records, const uint32_t *partitions,
                          size_t count, size_t *taken) {
    count = FS_MIN(count, FS_BATCH_RECORDS);
    *taken = 0;
    if (!self->options.fold || self->fills_without_table || self->all_new) {
        *taken = add_plain(self, records, partitions, count);
        return FS_OK;
    }
    if (fs_table_reserve(&self->table, count))
        return FS_NO_MEMORY;
    *taken = add_folding(self, records, partitions, count);
    return FS_OK;
}

void fs_kvbuffer_seal(fs_kvbuffer *self) {
    self->sealed = self->open;
    self->has_sealed = true;
    open_region(self, self->sealed.data + self->sealed.data_bytes + FS_PADDING,
                self->sealed.entries);
    fs_table_clear(&self->table);
    uint64_t folded = self->folded - self->folded_when_sealed;
    self->folded_when_sealed = self->folded;
    if (self->fills_without_table)
        self->fills_without_table--;
    else if (folded * USEFUL_FOLD_RATIO < self->sealed.count)
        self->fills_without_table = FILLS_BETWEEN_TRIALS;
}

void fs_kvbuffer_release(fs_kvbuffer *self) {
    fs_region *open = &self->open;
    open->data = memmove(self->ring, open->data, open->data_bytes);
    open->entries =
        memmove(ring_end(self) - open->count, open->entries, open->count * sizeof(fs_entry));
    self->has_sealed = false;
}

void fs_kvbuffer_drop_table(fs_kvbuffer *self) {
    fs_table_free(&self->table);
}

void fs_kvbuffer_free(fs_kvbuffer *self) {
    fs_pages_free(self->ring, self->ring_bytes);
    fs_table_free(&self->table);
    *self = (fs_kvbuffer){0};
}
