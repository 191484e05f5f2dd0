#include "streaming.h"
#include "aggregate.h"

#define MAX_DIGITS 20

static const uint8_t *find_or_end(const uint8_t *at, const uint8_t *end, uint8_t byte) {
    const uint8_t *found = memchr(at, byte, (size_t)(end - at));
    return found ? found : end;
}

fs_streaming_lines fs_streaming_lines_of(fs_slice text, bool starts_file) {
    const uint8_t *end = text.data + text.bytes;
    bool marked = starts_file && text.bytes >= 3 && !memcmp(text.data, "\xEF\xBB\xBF", 3);
    return (fs_streaming_lines){text.data, text.data + 3 * marked, end,
                                find_or_end(text.data, end, '\r'), 0};
}

static inline fs_slice next_line(fs_streaming_lines *lines) {
    const uint8_t *start = lines->at, *stop = find_or_end(start, lines->next_cr, '\n');
    lines->at = stop + (stop < lines->end);
    if (FS_UNLIKELY(stop == lines->next_cr)) {
        lines->at += lines->at < lines->end && *lines->at == '\n';
        lines->next_cr = find_or_end(lines->at, lines->end, '\r');
    }
    lines->count++;
    return (fs_slice){start, (size_t)(stop - start)};
}

static inline fs_streaming_pair cut_line(fs_slice line, fs_streaming_cut cut) {
    const uint8_t *end = line.data + line.bytes, *at = line.data;
    for (size_t left = cut.fields; left; left--, at += cut.separator.bytes)
        if (!(at = fs_hadoop_find((fs_slice){at, (size_t)(end - at)}, cut.separator)))
            return (fs_streaming_pair){line, {end, 0}};
    return (fs_streaming_pair){{line.data, (size_t)(at - line.data) - cut.separator.bytes},
                               {at, (size_t)(end - at)}};
}

bool fs_streaming_pass(fs_streaming_lines *lines) {
    const uint8_t *at = lines->at, *end = lines->end;
    if (at != lines->start || at == end || lines->next_cr != end || end[-1] != '\n')
        return false;
    /* Sums that fit a byte let the compiler count with whole vectors. */
    for (size_t step; (step = FS_MIN((size_t)(end - at), 192)); at += step) {
        uint8_t count = 0;
        for (size_t i = 0; i < step; i++)
            count += at[i] == '\n';
        lines->count += count;
    }
    lines->at = end;
    return true;
}

static inline uint8_t *put(uint8_t *to, fs_slice text) {
    fs_copy(to, text.data, text.bytes);
    return to + text.bytes;
}

static inline fs_status append_line(fs_bytes *out, fs_streaming_pair pair, fs_slice separator) {
    size_t bytes = pair.key.bytes + separator.bytes + pair.value.bytes + 1;
    if (fs_bytes_reserve(out, bytes))
        return FS_NO_MEMORY;
    *put(put(put(out->data + out->bytes, pair.key), separator), pair.value) = '\n';
    out->bytes += bytes;
    return FS_OK;
}

static fs_slice decimal(uint64_t number, uint8_t digits[MAX_DIGITS]) {
    size_t at = MAX_DIGITS;
    do
        digits[--at] = (uint8_t)('0' + number % 10);
    while (number /= 10);
    return (fs_slice){digits + at, MAX_DIGITS - at};
}

fs_status fs_streaming_reprint(fs_streaming_lines *lines, uint64_t offset,
                               const fs_streaming_format *format, fs_bytes *out) {
    uint8_t digits[MAX_DIGITS];
    fs_slice separator = format->prints_keys ? format->separator : (fs_slice){0};
    for (const uint8_t *start = lines->start; lines->at < lines->end; start = lines->at) {
        fs_streaming_pair pair = {.value = next_line(lines)};
        if (format->cut.fields)
            pair = cut_line(pair.value, format->cut);
        if (!format->prints_keys)
            pair.key.bytes = 0;
        else if (!format->cut.fields)
            pair.key = decimal(offset + (uint64_t)(start - lines->start), digits);
        if (append_line(out, pair, separator))
            return FS_NO_MEMORY;
    }
    return FS_OK;
}

static inline fs_status append_pair(fs_bytes *out, fs_streaming_pair pair) {
    if (fs_bytes_reserve(out, pair.key.bytes + pair.value.bytes))
        return FS_NO_MEMORY;
    put(put(out->data + out->bytes, pair.key), pair.value);
    out->bytes += pair.key.bytes + pair.value.bytes;
    return FS_OK;
}

fs_status fs_streaming_append_wrapped(fs_bytes *out, fs_streaming_pair pair) {
    if (fs_bytes_reserve(out, FS_MAX_VARINT_BYTES))
        return FS_NO_MEMORY;
    out->bytes = (size_t)(fs_varint_put(out->data + out->bytes, pair.key.bytes) - out->data);
    return append_pair(out, pair);
}

static inline fs_status stage_pair(fs_streaming_pair pair, fs_streaming_route *route,
                                   fs_stage *stage) {
    fs_bytes *out = &stage->bytes;
    uint32_t hash = 0;
    if (route->partitions > 1 &&
        fs_hadoop_key_hash(route->hash, &route->partitioner, pair.key, &route->spare, &hash))
        return FS_NO_MEMORY;
    size_t key_bytes = pair.key.bytes;
    if (fs_streaming_wraps(route)) {
        if (fs_hadoop_append_order(&route->comparator, pair.key, out) ||
            (route->aggregates && fs_aggregate_append_key(out, stage->committed_bytes, pair)))
            return FS_NO_MEMORY;
        key_bytes = out->bytes - stage->committed_bytes;
        if (fs_streaming_append_wrapped(out, pair))
            return FS_NO_MEMORY;
    } else if (append_pair(out, pair)) {
        return FS_NO_MEMORY;
    }
    return fs_stage_commit(stage, key_bytes, hash % route->partitions);
}

fs_status fs_streaming_stage(fs_streaming_lines *lines, fs_streaming_cut cut,
                             fs_streaming_route *route, fs_stage *stage) {
    fs_status status = FS_OK;
    while (!status && lines->at < lines->end && !fs_stage_full(stage))
        status = stage_pair(cut_line(next_line(lines), cut), route, stage);
    return status;
}

fs_status fs_streaming_print(fs_batch batch, bool wrapped, fs_slice separator, fs_bytes *out) {
    for (const fs_record *record = batch.records; record < batch.records + batch.count; record++) {
        fs_streaming_pair pair = {fs_record_key(*record), fs_record_value(*record)};
        if (append_line(out, wrapped ? fs_streaming_unwrap(*record) : pair, separator))
            return FS_NO_MEMORY;
    }
    return FS_OK;
}
