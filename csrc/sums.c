#include "sums.h"
#include "key.h"
#include "pages.h"

/* Multiplying by the golden ratio spreads consecutive keys evenly, and can be undone. */
#define SPREAD UINT64_C(0x9E3779B97F4A7C15)
#define UNSPREAD UINT64_C(0xF1DE83E19937733D)
#define FIRST_SLOTS 1024
#define ROWS_AT_A_TIME 256
#define PREFETCH_ROWS 64
#define MAX_COLLISIONS_A_ROW 8
#define DISCARD_SLOTS (1u << 17) /* A huge page. */

static size_t bytes_of(size_t slot_count) {
    return (slot_count + 1) * sizeof(fs_sum);
}

static unsigned shift_of(size_t slot_count) {
    return 64 - (unsigned)__builtin_ctzll(slot_count);
}

static void grow(fs_sums *self) {
    size_t count = FS_MAX(FIRST_SLOTS, 2 * self->slot_count), used = 0;
    fs_sum *old = self->slots;
    fs_sum *slots = bytes_of(count) <= self->max_bytes ? fs_pages_for_table(bytes_of(count)) : NULL;
    if (!slots) {
        self->max_bytes = 0;
        return;
    }
    for (size_t i = 0; i < self->slot_count; i++) /* Closes the gaps, without a branch. */
        used += (old[used] = old[i]).hash != 0;
    unsigned shift = shift_of(count);
    for (size_t i = 0; i < used; i++) {
        size_t at = old[i].hash >> shift;
        while (slots[at].hash)
            at = (at + 1) & (count - 1);
        slots[at] = old[i];
    }
    if (old)
        slots[count] = old[self->slot_count];
    fs_pages_free(old, bytes_of(self->slot_count));
    self->slots = slots;
    self->slot_count = count;
}

/* Requires room for all the keys. Returns the row at which it stopped. */
static size_t add_range(fs_sums *self, fs_integer_rows rows, size_t row, size_t end) {
    fs_sums held = *self; /* A copy, which the compiler can keep in registers. */
    unsigned shift = shift_of(held.slot_count);
    for (; row < end; row++) {
        uint64_t ahead = fs_load64(rows.keys + 8 * FS_MIN(row + PREFETCH_ROWS, rows.count - 1));
        __builtin_prefetch(held.slots + (ahead * SPREAD >> shift));
        __builtin_prefetch(held.slots + (ahead * SPREAD >> shift) + 1);
        uint64_t key = fs_load64(rows.keys + 8 * row), hash = key * SPREAD;
        size_t at = hash >> shift;
        if (FS_UNLIKELY(!hash)) {
            at = held.slot_count;
            hash = 1;
        }
        /* One test for both an empty slot and this key's, since which it is cannot be predicted. */
        for (; FS_MIN(held.slots[at].hash, held.slots[at].hash ^ hash); held.collisions++)
            at = (at + 1) & (held.slot_count - 1);
        int64_t sum, value = (int64_t)fs_load64(rows.values + rows.value_step * row);
        if (FS_UNLIKELY(__builtin_add_overflow(held.slots[at].sum, value, &sum)))
            break;
        held.used += !held.slots[at].hash;
        held.slots[at] = (fs_sum){hash, sum};
        uint8_t record[FS_MAX_SCALAR_BYTES];
        uint8_t *record_end = fs_value_put_int_sum(fs_key_put_int(record, (int64_t)key), 0);
        held.row_bytes += (size_t)(record_end - record);
        held.rows++;
    }
    *self = held;
    return row;
}

size_t fs_sums_add(fs_sums *self, fs_integer_rows rows) {
    size_t row = 0;
    for (size_t end = 0; row == end && row < rows.count;) {
        /* Fresh memory is dear, so it grows early only if these keys collide. */
        size_t eighths = self->collisions > self->rows / 4 ? 3 : 5;
        if (self->used + ROWS_AT_A_TIME > self->slot_count / 8 * eighths)
            grow(self);
        if (self->used + ROWS_AT_A_TIME > self->slot_count / 4 * 3 ||
            self->collisions > self->rows * MAX_COLLISIONS_A_ROW)
            break;
        end = FS_MIN(row + ROWS_AT_A_TIME, rows.count);
        row = add_range(self, rows, row, end);
    }
    return row;
}

size_t fs_sums_take(fs_sums *self, fs_sums_batch *batch) {
    size_t count = 0, at = batch->next_slot;
    fs_sum found[FS_BATCH_RECORDS];
    for (; self->slots && at <= self->slot_count && count < FS_BATCH_RECORDS; at++) {
        found[count] = self->slots[at];
        found[count].hash *= at < self->slot_count;
        count += self->slots[at].hash != 0;
    }
    if (at / DISCARD_SLOTS > batch->next_slot / DISCARD_SLOTS)
        fs_pages_discard(self->slots + batch->next_slot / DISCARD_SLOTS * DISCARD_SLOTS,
                         self->slots + at / DISCARD_SLOTS * DISCARD_SLOTS);
    batch->next_slot = at;
    uint8_t *key = batch->bytes;
    for (size_t i = 0; i < count; i++) {
        uint8_t *value = fs_key_put_int(key, (int64_t)(found[i].hash * UNSPREAD));
        uint8_t *end = fs_value_put_int_sum(value, found[i].sum);
        batch->records[i] = (fs_record){key, (uint32_t)(value - key), (uint32_t)(end - value)};
        key = end;
    }
    return count;
}

void fs_sums_free(fs_sums *self) {
    fs_pages_free(self->slots, bytes_of(self->slot_count));
    *self = (fs_sums){0};
}
