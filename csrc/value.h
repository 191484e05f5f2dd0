/* value.h: the tags of the value encoding, and the parts of it that C reads or writes.
 * docs/format.md describes each tag. Writers need room for FS_MAX_SCALAR_BYTES. */
#ifndef FS_VALUE_H
#define FS_VALUE_H
#include "base.h"

#define FS_MAX_SCALAR_BYTES 32

enum {
    FS_VALUE_INT = 0, /* Plus the number of bytes, 0 to 8. */
    FS_VALUE_BIG_INT = 9,
    FS_VALUE_NONE,
    FS_VALUE_FALSE,
    FS_VALUE_TRUE,
    FS_VALUE_FLOAT,
    FS_VALUE_STR,
    FS_VALUE_BYTES,
    FS_VALUE_TUPLE,
    FS_VALUE_LIST,
    FS_VALUE_DICT,
    FS_VALUE_ROW,
    FS_VALUE_DESC,
    FS_VALUE_DATE,
    FS_VALUE_DATETIME,
    FS_VALUE_TIMEDELTA,
    FS_VALUE_DECIMAL,
    FS_VALUE_NAMED_TUPLE,
    FS_VALUE_PICKLE,
    FS_VALUE_STREAMED,
    FS_VALUE_FLOAT_SUM,
    FS_VALUE_MEAN,
    FS_VALUE_RANKED,
    FS_VALUE_ORIGINAL_KEY,
    FS_VALUE_NANO_DATETIME,
    FS_VALUE_NANO_TIMEDELTA,
    FS_VALUE_INSTANCE,
    FS_VALUE_ZONED_DATETIME,
    FS_VALUE_UUID,
    FS_VALUE_NUMPY_SCALAR,
    FS_VALUE_ENUM,
    FS_VALUE_SHORT_ASCII = 0x80, /* Plus the length, 0 to 127. */
};

/* How a value is written for each named reducer. */
typedef enum { FS_FORM_PLAIN, FS_FORM_ADDEND, FS_FORM_ONE, FS_FORM_MEAN, FS_FORM_RANKED } fs_form;

static inline uint8_t *fs_value_put_int(uint8_t *to, int64_t value) {
    uint64_t significant = (uint64_t)(value ^ (value >> 63)) << 1 | 1; /* With a sign bit. */
    unsigned bytes = (71 - __builtin_clzll(significant)) / 8 - !value;
    *to = (uint8_t)(FS_VALUE_INT + bytes);
    fs_store64(to + 1, (uint64_t)value);
    return to + 1 + bytes;
}

/* At full width, so that a sum can grow where it lies. */
static inline uint8_t *fs_value_put_int_sum(uint8_t *to, int64_t value) {
    *to = FS_VALUE_INT + 8;
    fs_store64(to + 1, (uint64_t)value);
    return to + 9;
}

/* Reads the `bytes` (0 to 8) that follow an FS_VALUE_INT tag. `from` must be padded. */
static inline int64_t fs_value_int(const uint8_t *from, unsigned bytes) {
    unsigned spare = (64 - 8 * bytes) & 63;
    return bytes ? (int64_t)(fs_load64(from) << spare) >> spare : 0;
}

static inline uint8_t *fs_value_put_wide_int(uint8_t *to, __int128 value) {
    to[0] = FS_VALUE_BIG_INT;
    to[1] = 16;
    memcpy(to + 2, &value, 16);
    return to + 18;
}

/* Reads the payload of an FS_VALUE_BIG_INT that has 1 to 16 bytes. */
static inline __int128 fs_value_wide_int(fs_slice digits) {
    __int128 value = digits.data[digits.bytes - 1] & 0x80 ? -1 : 0;
    memcpy(&value, digits.data, digits.bytes);
    return value;
}

static inline double fs_value_double(const uint8_t *from) {
    double value;
    memcpy(&value, from, 8);
    return value;
}

static inline uint8_t *fs_value_put_float(uint8_t *to, double value) {
    *to = FS_VALUE_FLOAT;
    memcpy(to + 1, &value, 8);
    return to + 9;
}

static inline uint8_t *fs_value_put_float_sum(uint8_t *to, double sum, double compensation) {
    *to = FS_VALUE_FLOAT_SUM;
    memcpy(to + 1, &sum, 8);
    memcpy(to + 9, &compensation, 8);
    return to + 17;
}

/* Reads the 16 bytes that follow an FS_VALUE_FLOAT_SUM tag. */
static inline double fs_value_float_sum(const uint8_t *from) {
    return fs_value_double(from) + fs_value_double(from + 8);
}

/* Starts a partial mean; its sum follows. */
static inline uint8_t *fs_value_put_mean(uint8_t *to, uint64_t count) {
    *to = FS_VALUE_MEAN;
    fs_store64(to + 1, count);
    return to + 9;
}

/* What follows a tag and a length. `data` is NULL if that is not within `value`. */
static inline fs_slice fs_value_payload(fs_slice value) {
    uint64_t bytes;
    const uint8_t *end = value.data + value.bytes;
    const uint8_t *payload = fs_varint_get(value.data + 1, end, &bytes);
    if (!payload || bytes > (size_t)(end - payload))
        return (fs_slice){0};
    return (fs_slice){payload, bytes};
}

/* A record's value without the original key that may stand before it. */
static inline fs_slice fs_value_proper(fs_slice value) {
    if (FS_LIKELY(!value.bytes || value.data[0] != FS_VALUE_ORIGINAL_KEY))
        return value;
    fs_slice key = fs_value_payload(value);
    if (!key.data)
        return value;
    const uint8_t *rest = key.data + key.bytes;
    return (fs_slice){rest, value.bytes - (size_t)(rest - value.data)};
}

/* Turns the bytes of `out` from `start` on into a payload, by putting `tag` and a length first. */
static inline fs_status fs_value_wrap(fs_bytes *out, size_t start, uint8_t tag) {
    uint8_t head[1 + FS_MAX_VARINT_BYTES] = {tag};
    size_t bytes = out->bytes - start;
    size_t head_bytes = (size_t)(fs_varint_put(head + 1, bytes) - head);
    if (fs_bytes_reserve(out, head_bytes))
        return FS_NO_MEMORY;
    memmove(out->data + start + head_bytes, out->data + start, bytes);
    memcpy(out->data + start, head, head_bytes);
    out->bytes += head_bytes;
    return FS_OK;
}
#endif
