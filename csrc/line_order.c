#include "line_order.h"

/* Lets the caller notice a signal while a unique order drops a long run of repeats. */
#define MAX_FILL_STEPS 4096

static inline fs_slice take_line(fs_slice *text, uint8_t terminator) {
    const uint8_t *found = memchr(text->data, terminator, text->bytes);
    fs_slice line = {text->data, found ? (size_t)(found - text->data) : text->bytes};
    size_t taken = line.bytes + (found != NULL);
    *text = (fs_slice){text->data + taken, text->bytes - taken};
    return line;
}

static fs_status cut_in_place(fs_slice *text, uint8_t terminator, fs_stage *stage) {
    fs_slice rest = *text;
    size_t count = 0;
    while (rest.bytes && count < FS_STAGE_RECORDS) {
        fs_slice line = take_line(&rest, terminator);
        if (FS_UNLIKELY(line.bytes > FS_MAX_RECORD_BYTES))
            return FS_TOO_LARGE;
        stage->records[count++] = (fs_record){line.data, (uint32_t)line.bytes, 0};
    }
    stage->count = count;
    *text = rest;
    return FS_OK;
}

static inline uint8_t *put(uint8_t *to, fs_slice bytes) {
    fs_copy(to, bytes.data, bytes.bytes);
    return to + bytes.bytes;
}

static inline fs_status encode(const fs_line_order *order, fs_slice line, fs_slice rank,
                               fs_stage *stage) {
    fs_bytes *out = &stage->bytes;
    for (size_t i = 0; i < order->key_count; i++) {
        if (fs_line_key_append(out, &order->keys[i], line, order->separator, order->terminator))
            return FS_NO_MEMORY;
        if (FS_UNLIKELY(out->bytes - stage->committed_bytes > FS_MAX_RECORD_BYTES))
            return FS_TOO_LARGE;
    }
    if (fs_bytes_reserve(out, line.bytes + rank.bytes + 1 + FS_MAX_VARINT_BYTES))
        return FS_NO_MEMORY;
    uint8_t *start = out->data + stage->committed_bytes, *to = out->data + out->bytes, *key_end;
    size_t keys_bytes = (size_t)(to - start);
    if (order->stable) {
        to = put(to, rank);
        key_end = order->unique ? fs_group_length_put(to, keys_bytes) : to;
        to = put(key_end, line);
    } else {
        key_end =
            order->reverse ? fs_line_text_put(to, line, order->terminator, 0xFF) : put(to, line);
        to = order->key_count ? fs_varint_put(key_end, keys_bytes) : key_end;
    }
    out->bytes = (size_t)(to - out->data);
    return fs_stage_commit(stage, (size_t)(key_end - start), 0);
}

fs_status fs_line_order_cut(const fs_line_order *order, fs_slice *text, fs_slice rank,
                            fs_stage *stage) {
    fs_stage_clear(stage);
    if (!order->key_count && !order->reverse)
        return cut_in_place(text, order->terminator, stage);
    while (text->bytes && !fs_stage_full(stage)) {
        fs_status status = encode(order, take_line(text, order->terminator), rank, stage);
        if (status)
            return status;
    }
    fs_stage_seal(stage);
    return FS_OK;
}

/* The line as the record holds it, which is as long as the line itself. */
static inline fs_slice held_line(const fs_line_order *order, fs_record record) {
    fs_slice value = fs_record_value(record);
    if (order->stable)
        return value;
    uint64_t start;
    fs_varint_get(value.data, value.data + value.bytes, &start);
    return (fs_slice){record.data + start, record.key_bytes - start - order->reverse};
}

static inline void put_line(const fs_line_order *order, uint8_t *to, fs_slice held) {
    if (order->reverse && !order->stable)
        fs_line_text_restore(to, held, order->terminator);
    else
        fs_copy(to, held.data, held.bytes);
    to[held.bytes] = order->terminator;
}

static inline fs_slice group_of(const fs_line_order *order, fs_record record) {
    return fs_record_group(record, order->stable && order->unique);
}

static fs_status next_batch(fs_line_reader *self) {
    fs_status status = self->ended ? FS_OK : fs_source_next(self->source, &self->batch);
    self->ended = !self->batch.count;
    return status;
}

static fs_slice previous_group(const fs_line_reader *self) {
    return (fs_slice){self->previous.data, self->previous.bytes};
}

static fs_status keep_group(fs_line_reader *self, fs_slice group) {
    if (group.data == self->previous.data)
        return FS_OK;
    self->previous.bytes = 0;
    return fs_bytes_append(&self->previous, group.data, group.bytes);
}

static fs_status keep_line(fs_line_reader *self, fs_slice held) {
    self->line.bytes = self->line_given_bytes = 0;
    if (fs_bytes_reserve(&self->line, held.bytes + 1))
        return FS_NO_MEMORY;
    put_line(self->order, self->line.data, held);
    self->line.bytes = held.bytes + 1;
    return FS_OK;
}

/* Writes lines until the batch ends or one does not fit. */
static fs_status fill_from_batch(fs_line_reader *self, uint8_t **at, const uint8_t *end) {
    const fs_line_order order = *self->order;
    const fs_record *record = self->batch.records, *last = record + self->batch.count;
    fs_slice previous = previous_group(self), unfitting = {0};
    uint64_t lines = self->lines;
    uint8_t *to = *at;
    while (record < last) {
        fs_record next = *record++;
        if (order.unique) {
            if (lines && fs_key_equal(group_of(&order, next), previous))
                continue;
            previous = group_of(&order, next);
        }
        lines++;
        fs_slice held = held_line(&order, next);
        if (FS_UNLIKELY(held.bytes >= (size_t)(end - to))) {
            unfitting = held;
            break;
        }
        put_line(&order, to, held);
        to += held.bytes + 1;
    }
    *at = to;
    self->lines = lines;
    self->batch = (fs_batch){record, (size_t)(last - record), 0};
    if (keep_group(self, previous))
        return FS_NO_MEMORY;
    return unfitting.data ? keep_line(self, unfitting) : FS_OK;
}

fs_status fs_line_reader_fill(fs_line_reader *self, uint8_t *to, size_t bytes, size_t *filled) {
    uint8_t *at = to, *end = to + bytes;
    fs_status status = FS_OK;
    for (int steps = 0; at < end && !status && !self->ended && steps < MAX_FILL_STEPS; steps++) {
        size_t owed = FS_MIN(self->line.bytes - self->line_given_bytes, (size_t)(end - at));
        if (owed)
            at = put(at, (fs_slice){self->line.data + self->line_given_bytes, owed});
        else
            status = self->batch.count ? fill_from_batch(self, &at, end) : next_batch(self);
        self->line_given_bytes += owed;
    }
    *filled = (size_t)(at - to);
    return status;
}

fs_status fs_line_reader_check(fs_line_reader *self) {
    fs_status status = next_batch(self);
    fs_slice previous = previous_group(self);
    for (size_t i = 0; i < self->batch.count; i++) {
        fs_slice group = group_of(self->order, self->batch.records[i]);
        if (self->lines++ && fs_key_compare(group, previous, 0) < self->order->unique)
            return keep_line(self, held_line(self->order, self->batch.records[i]));
        previous = group;
    }
    return status ? status : keep_group(self, previous);
}

fs_status fs_line_reader_measure(fs_line_reader *self, uint64_t *bytes) {
    fs_status status = next_batch(self);
    for (size_t i = 0; i < self->batch.count; i++)
        *bytes += held_line(self->order, self->batch.records[i]).bytes + 1;
    return status;
}

void fs_line_reader_free(fs_line_reader *self) {
    fs_bytes_free(&self->previous);
    fs_bytes_free(&self->line);
}
