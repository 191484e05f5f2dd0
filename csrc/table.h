/* table.h: the hash table that lets a named reducer fold records before they are sorted.
 * It maps a key to the offset of that key's newest record in the kvbuffer, and holds no keys
 * itself. Zero a table and set `max_slots` to start. One thread at a time. */
#ifndef FS_TABLE_H
#define FS_TABLE_H
#include "region.h"

#define FS_TABLE_TAG_BITS (64 - FS_OFFSET_BITS)

typedef struct {
    uint64_t *slots; /* Tag above, offset + 1 below; zero if empty. Probed linearly. */
    size_t slot_count, used, max_slots;
    unsigned shift; /* From a tag to its home slot. */
} fs_table;

/* One key in two partitions never gets one tag, so equal tags and keys mean equal partitions. */
static inline uint64_t fs_table_tag(uint64_t hash, uint32_t partition) {
    return ((hash >> FS_OFFSET_BITS) ^ partition) << FS_OFFSET_BITS;
}

static inline uint64_t *fs_table_home(const fs_table *table, uint64_t tag) {
    return table->slots + (tag >> table->shift);
}

/* From `slot` on, the first slot that is empty or has this tag. */
static inline uint64_t *fs_table_probe(const fs_table *table, uint64_t *slot, uint64_t tag) {
    for (;; slot++) {
        if (FS_UNLIKELY(slot == table->slots + table->slot_count))
            slot = table->slots;
        if ((*slot ^ tag) <= FS_OFFSET_MASK || !*slot)
            return slot;
    }
}

static inline size_t fs_table_offset(uint64_t slot) {
    return (slot & FS_OFFSET_MASK) - 1;
}

static inline bool fs_table_has_room(const fs_table *table) {
    return table->used < table->slot_count / 4 * 3;
}

/* The most slots that a table may have if it, and the one it grows from, fit in `bytes`. */
size_t fs_table_slots_within(size_t bytes);

/* Grows, as far as allowed, to take `more` keys. Slots move. */
fs_status fs_table_reserve(fs_table *table, size_t more);

void fs_table_clear(fs_table *table);
void fs_table_free(fs_table *table);
#endif
