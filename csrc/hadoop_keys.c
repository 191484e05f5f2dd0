#include "hadoop_keys.h"
#include "key.h"

#define REPLACEMENT 0xFFFD

enum { MISSING = 1, PRESENT, NEGATIVE, ZERO, POSITIVE };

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

static void flip(uint8_t *at, const uint8_t *end) {
    for (; at < end; at++)
        *at = (uint8_t)~*at;
}

static const uint8_t *skip(const uint8_t *at, const uint8_t *end, uint8_t low, uint8_t high) {
    while (at < end && *at >= low && *at <= high)
        at++;
    return at;
}

/* The sign, the count of whole digits, and the digits without the zeros at either end. */
static fs_status append_number(fs_slice text, fs_bytes *out) {
    if (fs_bytes_reserve(out, text.bytes + FS_MAX_SCALAR_BYTES))
        return FS_NO_MEMORY;
    const uint8_t *end = text.data + text.bytes;
    bool negative = text.bytes && text.data[0] == '-';
    const uint8_t *whole = skip(text.data + negative, end, '0', '0');
    const uint8_t *point = skip(whole, end, '0', '9');
    const uint8_t *fraction = point + (point < end && *point == '.');
    const uint8_t *last = fraction > point ? skip(fraction, end, '0', '9') : fraction;
    bool is_number = last > text.data;
    while (last > fraction && last[-1] == '0')
        last--;
    uint8_t *start = out->data + out->bytes, *to = start + 1;
    if (whole == point && fraction == last) {
        /* Hadoop orders what is no number around zero, by its first byte. */
        *start = ZERO;
        *to++ = is_number ? '0' : text.bytes ? text.data[0] : 0;
    } else {
        *start = negative ? NEGATIVE : POSITIVE;
        to = fs_key_put_whole(to, (uint64_t)(point - whole), 0);
        fs_copy(to, whole, (size_t)(point - whole));
        fs_copy(to += point - whole, fraction, (size_t)(last - fraction));
        *(to += last - fraction) = FS_KEY_END;
        to++;
        if (negative)
            flip(start + 1, to);
    }
    out->bytes = (size_t)(to - out->data);
    return FS_OK;
}

fs_status fs_hadoop_append_order(const fs_hadoop_fields *fields, fs_slice key, fs_bytes *out) {
    for (const fs_hadoop_span *span = fields->spans; span < fields->spans + fields->count; span++) {
        size_t start = out->bytes;
        fs_slice text = locate(key, fields->separator, span);
        if (!text.data      ? fs_bytes_append(out, &(uint8_t){MISSING}, 1)
            : span->numeric ? append_number(text, out)
                            : fs_key_append_string(out, PRESENT, text.data, text.bytes))
            return FS_NO_MEMORY;
        if (span->reverse)
            flip(out->data + start, out->data + out->bytes);
    }
    return FS_OK;
}
