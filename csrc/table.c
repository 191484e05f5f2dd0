#include "table.h"
#include "pages.h"

#define FIRST_SLOTS 4096

size_t fs_table_slots_within(size_t bytes) {
    size_t slots = 4;
    while (slots * 2 * 12 <= bytes && slots < (size_t)1 << FS_TABLE_TAG_BITS)
        slots *= 2;
    return slots;
}

fs_status fs_table_reserve(fs_table *table, size_t more) {
    /* Probes stay short in a table that is at most half full, so grow early while we may. */
    if (table->used + more <= table->slot_count / 2 || table->slot_count == table->max_slots)
        return FS_OK;
    fs_table grown = *table;
    grown.slot_count = FS_MIN(table->max_slots, FS_MAX(FIRST_SLOTS, 2 * table->slot_count));
    grown.shift = 64 - (unsigned)__builtin_ctzll(grown.slot_count);
    if (!(grown.slots = fs_pages_for_table(grown.slot_count * sizeof *grown.slots)))
        return FS_NO_MEMORY;
    size_t used = 0;
    for (size_t i = 0; i < table->slot_count; i++) /* Closes the gaps, without a branch. */
        used += (table->slots[used] = table->slots[i]) != 0;
    for (size_t i = 0; i < used; i++) {
        uint64_t slot = table->slots[i];
        size_t at = slot >> grown.shift;
        while (grown.slots[at])
            at = (at + 1) & (grown.slot_count - 1);
        grown.slots[at] = slot;
    }
    fs_table_free(table);
    *table = grown;
    return FS_OK;
}

void fs_table_clear(fs_table *table) {
    if (table->used)
        memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    table->used = 0;
}

void fs_table_free(fs_table *table) {
    fs_pages_free(table->slots, table->slot_count * sizeof *table->slots);
    *table = (fs_table){.max_slots = table->max_slots};
}
