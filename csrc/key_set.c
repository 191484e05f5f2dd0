#include "key_set.h"
#include "partition.h"

fs_status fs_key_set_frame(fs_bytes *out, fs_slice key) {
    if (key.bytes > FS_MAX_RECORD_BYTES)
        return FS_TOO_LARGE;
    if (fs_bytes_reserve(out, FS_MAX_FRAME_BYTES + key.bytes))
        return FS_NO_MEMORY;
    fs_record record = {key.data, (uint32_t)key.bytes, 0};
    out->bytes = (size_t)(fs_record_put(out->data + out->bytes, record) - out->data);
    return FS_OK;
}

static fs_status add_key(fs_key_set *self, fs_slice key, uint64_t tag) {
    fs_table *table = &self->table;
    uint64_t *slot = fs_table_home(table, tag);
    for (; *(slot = fs_table_probe(table, slot, tag)); slot++)
        if (fs_key_equal(key,
                         fs_record_key(fs_record_at(self->keys.data + fs_table_offset(*slot)))))
            return FS_OK;
    if (!fs_table_has_room(table) || self->keys.bytes >= FS_OFFSET_MASK)
        return FS_NO_MEMORY;
    *slot = tag | (self->keys.bytes + 1);
    table->used++;
    return fs_key_set_frame(&self->keys, key);
}

/* Takes a batch of keys from `*from` on. Asks memory for all their slots, and then for the keys
 * that those name, before it needs either. */
static fs_status add_batch(fs_key_set *self, const uint8_t **from, const uint8_t *end) {
    const fs_table *table = &self->table;
    fs_slice keys[FS_BATCH_RECORDS];
    uint64_t tags[FS_BATCH_RECORDS];
    size_t count = 0;
    fs_status status = fs_table_reserve(&self->table, FS_BATCH_RECORDS);
    for (; !status && count < FS_BATCH_RECORDS && *from < end; count++) {
        fs_record record = fs_record_at(*from);
        if (!record.data || record.data > end || record.key_bytes > (size_t)(end - record.data))
            return FS_CORRUPT;
        *from = record.data + record.key_bytes;
        keys[count] = fs_record_key(record);
        tags[count] = fs_table_tag(fs_partition_hash(keys[count]), 0);
        __builtin_prefetch(fs_table_home(table, tags[count]));
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t slot = *fs_table_probe(table, fs_table_home(table, tags[i]), tags[i]);
        if (slot) {
            __builtin_prefetch(self->keys.data + fs_table_offset(slot));
            __builtin_prefetch(self->keys.data + fs_table_offset(slot) + keys[i].bytes);
        }
    }
    for (size_t i = 0; !status && i < count; i++)
        status = add_key(self, keys[i], tags[i]);
    return status;
}

fs_status fs_key_set_add(fs_key_set *self, fs_slice framed) {
    fs_bytes padded = {0};
    self->table.max_slots = fs_table_slots_within(SIZE_MAX);
    fs_status status = fs_bytes_append(&padded, framed.data, framed.bytes);
    for (const uint8_t *from = padded.data; !status && from < padded.data + padded.bytes;)
        status = add_batch(self, &from, padded.data + padded.bytes);
    fs_bytes_free(&padded);
    return status;
}

size_t fs_key_set_bytes(const fs_key_set *self) {
    return self->keys.bytes + self->table.slot_count * sizeof *self->table.slots;
}

void fs_key_set_free(fs_key_set *self) {
    fs_bytes_free(&self->keys);
    fs_table_free(&self->table);
}
