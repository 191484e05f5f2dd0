#include "hadoop_keys.h"
#include "line_key.h"

#define REPLACEMENT 0xFFFD

/* Where field `number` starts, or NULL if the key has fewer. */
static const uint8_t *field_start(fs_slice key, fs_slice separator, uint32_t number) {
    const uint8_t *at = key.data, *end = at + key.bytes;
    for (; number > 1; number--, at += separator.bytes)
        if (!(at = fs_hadoop_find((fs_slice){at, (size_t)(end - at)}, separator)))
            return NULL;
    return at;
}

/* `data` is NULL if the span starts past the key's last byte. */
static fs_slice locate(fs_slice key, fs_slice separator, const fs_hadoop_span *span) {
    const uint8_t *end = key.data + key.bytes;
    const uint8_t *begin = field_start(key, separator, span->begin_field);
    if (!begin || span->begin_char > (size_t)(end - begin))
        return (fs_slice){0};
    const uint8_t *last = span->end_field == span->begin_field ? begin : NULL;
    if (span->end_field && !last)
        last = field_start(key, separator, span->end_field);
    if (last && span->end_char)
        end = last + FS_MIN(span->end_char, (size_t)(end - last));
    else if (last && (last = fs_hadoop_find((fs_slice){last, (size_t)(end - last)}, separator)))
        end = last;
    begin += span->begin_char - 1;
    return (fs_slice){begin, end > begin ? (size_t)(end - begin) : 0};
}

static uint32_t hash_bytes(uint32_t hash, fs_slice text) {
    const int8_t *at = (const int8_t *)text.data, *end = at + text.bytes;
    /* Four steps at once shorten the chain of multiplications. */
    for (; end - at >= 4; at += 4)
        hash = hash * 923521 + (uint32_t)(at[0] * 29791 + at[1] * 961 + at[2] * 31 + at[3]);
    for (; at < end; at++)
        hash = hash * 31 + (uint32_t)*at;
    return hash;
}

/* Decodes one character as Java does, where a malformed stretch is one REPLACEMENT. */
static uint32_t next_character(const uint8_t **at, const uint8_t *end) {
    uint8_t lead = *(*at)++;
    if (lead < 0xC2 || lead > 0xF4)
        return lead < 0x80 ? lead : REPLACEMENT;
    unsigned more = 1 + (lead >= 0xE0) + (lead >= 0xF0);
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xF4 ? 0x8F : 0xBF;
    uint32_t code = lead & (0x3F >> more);
    for (; more; more--, low = 0x80, high = 0xBF) {
        if (*at == end || **at < low || **at > high)
            return REPLACEMENT;
        code = code << 6 | (*(*at)++ & 0x3F);
    }
    return code >= 0xD800 && code < 0xE000 ? REPLACEMENT : code;
}

static uint32_t hash_string(fs_slice text) {
    uint32_t hash = 0;
    for (const uint8_t *at = text.data, *end = at + text.bytes; at < end;) {
        uint32_t code = next_character(&at, end);
        if (code > 0xFFFF) {
            hash = hash * 31 + 0xD7C0 + (code >> 10);
            code = 0xDC00 + (code & 0x3FF);
        }
        hash = hash * 31 + code;
    }
    return hash;
}

/* Makes `*key` valid UTF-8, as its trip through a Java String does. */
static fs_status repair(fs_slice *key, fs_bytes *spare) {
    uint8_t bits = 0;
    for (size_t i = 0; i < key->bytes; i++)
        bits |= key->data[i];
    if (bits < 0x80)
        return FS_OK;
    spare->bytes = 0;
    for (const uint8_t *at = key->data, *end = at + key->bytes; at < end;) {
        const uint8_t *start = at;
        bool valid = next_character(&at, end) != REPLACEMENT;
        if (valid ? fs_bytes_append(spare, start, (size_t)(at - start))
                  : fs_bytes_append(spare, "\xEF\xBF\xBD", 3))
            return FS_NO_MEMORY;
    }
    *key = (fs_slice){spare->data, spare->bytes};
    return FS_OK;
}

fs_status fs_hadoop_key_hash(fs_hadoop_hash kind, const fs_hadoop_fields *fields, fs_slice key,
                             fs_bytes *spare, uint32_t *hash) {
    uint32_t sum = 0;
    if (kind == FS_HADOOP_HASH_TEXT) {
        sum = hash_bytes(1, key);
    } else if (kind == FS_HADOOP_HASH_LONG) {
        for (size_t i = 0; i < key.bytes; i++)
            sum = sum * 10 + (key.data[i] - '0');
    } else if (!fields->count) {
        sum = hash_string(key);
    } else {
        if (repair(&key, spare))
            return FS_NO_MEMORY;
        for (size_t i = 0; i < fields->count; i++) {
            fs_slice text = locate(key, fields->separator, &fields->spans[i]);
            if (text.data)
                sum = hash_bytes(sum, text);
        }
    }
    *hash = sum & INT32_MAX;
    return FS_OK;
}

static bool starts_number(uint8_t byte) {
    return byte == '-' || byte == '.' || (byte >= '0' && byte <= '9');
}

static fs_status append_span(const fs_hadoop_span *span, fs_slice text, fs_bytes *out) {
    fs_line_key whole = {.end.field = FS_LINE_END,
                         .kind = span->numeric ? FS_LINE_NUMERIC : FS_LINE_TEXT,
                         .reverse = span->reverse};
    uint8_t flip = span->reverse ? 0xFF : 0, presence = (text.data != NULL) ^ flip;
    if (fs_bytes_append(out, &presence, 1))
        return FS_NO_MEMORY;
    if (!text.data)
        return FS_OK;
    if (!span->numeric)
        return fs_line_key_append(out, &whole, text, '\t', '\n');
    /* Hadoop skips no blanks, and orders what is no number around zero, by its first byte. */
    uint8_t first = text.bytes ? text.data[0] : 0;
    if (starts_number(first))
        first = '0';
    else
        text.bytes = 0;
    if (fs_line_key_append(out, &whole, text, '\t', '\n'))
        return FS_NO_MEMORY;
    return fs_bytes_append(out, &(uint8_t){first ^ flip}, 1);
}

fs_status fs_hadoop_append_order(const fs_hadoop_fields *fields, fs_slice key, fs_bytes *out) {
    for (const fs_hadoop_span *span = fields->spans; span < fields->spans + fields->count; span++)
        if (append_span(span, locate(key, fields->separator, span), out))
            return FS_NO_MEMORY;
    return FS_OK;
}
