#include "dense.h"
#include "key.h"
#include "pages.h"
#include "partition.h"

#define PREFETCH_ROWS 64

static size_t sums_bytes(const fs_dense *self) {
    return 2 * self->span * sizeof *self->sums;
}

static size_t seen_bytes(const fs_dense *self) {
    return (2 * self->span / 64 + 1) * sizeof *self->seen;
}

fs_status fs_dense_init(fs_dense *self, size_t span) {
    *self = (fs_dense){.span = span, .low = span, .high = span};
    self->sums = fs_pages_new(sums_bytes(self));
    self->seen = fs_pages_new(seen_bytes(self));
    return self->sums && self->seen ? FS_OK : FS_NO_MEMORY;
}

size_t fs_dense_add(fs_dense *self, const uint8_t *keys, const uint8_t *values, size_t value_step,
                    size_t rows) {
    if (!self->rows && rows)
        self->origin = fs_load64(keys) - self->span;
    fs_dense held = *self; /* A copy, which the compiler can keep in registers. */
    size_t row = 0;
    for (; row < rows; row++) {
        uint64_t key = fs_load64(keys + 8 * row), at = key - held.origin;
        uint64_t ahead = fs_load64(keys + 8 * FS_MIN(row + PREFETCH_ROWS, rows - 1)) - held.origin;
        __builtin_prefetch(held.sums + FS_MIN(ahead, 2 * held.span));
        if (FS_UNLIKELY(at - held.low >= held.high - held.low)) {
            size_t low = FS_MIN(held.low, at), high = FS_MAX(held.high, at + 1);
            if (at >= 2 * held.span || high - low > held.span)
                break;
            held.low = low;
            held.high = high;
        }
        int64_t sum, value = (int64_t)fs_load64(values + value_step * row);
        if (FS_UNLIKELY(__builtin_add_overflow(held.sums[at], value, &sum)))
            break;
        held.sums[at] = sum;
        held.seen[at / 64] |= UINT64_C(1) << at % 64;
        uint8_t record[FS_MAX_SCALAR_BYTES];
        uint8_t *end = fs_value_put_int_sum(fs_key_put_int(record, (int64_t)key), 0);
        held.row_bytes += (size_t)(end - record);
    }
    held.rows += row;
    *self = held;
    return row;
}

fs_status fs_dense_stage(fs_dense *self, fs_stage *stage) {
    fs_bytes *out = &stage->bytes;
    for (; self->low < self->high && !fs_stage_full(stage); self->low++) {
        if (!(self->seen[self->low / 64] >> self->low % 64 & 1))
            continue;
        if (fs_bytes_reserve(out, FS_MAX_SCALAR_BYTES))
            return FS_NO_MEMORY;
        uint8_t *key = out->data + out->bytes;
        uint8_t *value = fs_key_put_int(key, (int64_t)(self->origin + self->low));
        out->bytes = (size_t)(fs_value_put_int_sum(value, self->sums[self->low]) - out->data);
        fs_stage_commit(stage, (size_t)(value - key), FS_PARTITION_BY_HASH);
    }
    return FS_OK;
}

void fs_dense_free(fs_dense *self) {
    fs_pages_free(self->sums, sums_bytes(self));
    fs_pages_free(self->seen, seen_bytes(self));
    *self = (fs_dense){0};
}
