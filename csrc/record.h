/* record.h: how a record is framed in the kvbuffer and in runs, and how keys compare.
 * Every key given to these functions must be followed by FS_PADDING readable bytes. */
#ifndef FS_RECORD_H
#define FS_RECORD_H
#include "base.h"

#define FS_MAX_FRAME_BYTES 10

static inline size_t fs_record_bytes(fs_record record) {
    return (size_t)record.key_bytes + record.value_bytes;
}

static inline fs_slice fs_record_key(fs_record record) {
    return (fs_slice){record.data, record.key_bytes};
}

static inline fs_slice fs_record_value(fs_record record) {
    return (fs_slice){record.data + record.key_bytes, record.value_bytes};
}

/* Writes the two lengths, then the bytes. Returns the end. Needs no padding after `record`. */
static inline uint8_t *fs_record_put(uint8_t *to, fs_record record) {
    to = fs_varint_put(fs_varint_put(to, record.key_bytes), record.value_bytes);
    fs_copy(to, record.data, fs_record_bytes(record));
    return to + fs_record_bytes(record);
}

/* Reads the lengths at `from`. `data` is NULL if they are malformed. The caller of untrusted
 * bytes checks that the record ends where it may. */
static inline fs_record fs_record_at(const uint8_t *from) {
    if (FS_LIKELY((from[0] | from[1]) < 0x80))
        return (fs_record){from + 2, from[0], from[1]};
    uint64_t key_bytes = 0, value_bytes = 0;
    const uint8_t *end = from + FS_MAX_FRAME_BYTES;
    if ((from = fs_varint_get(from, end, &key_bytes)))
        from = fs_varint_get(from, end, &value_bytes);
    return (fs_record){from, (uint32_t)key_bytes, (uint32_t)value_bytes};
}

/* The first min(bytes, 8) bytes in memory order, the rest zero. */
static inline uint64_t fs_load_prefix(const uint8_t *data, size_t bytes) {
    static const uint8_t masks[16] = {255, 255, 255, 255, 255, 255, 255, 255};
    return fs_load64(data) & fs_load64(masks + 8 - FS_MIN(bytes, 8));
}

/* Eight key bytes from `depth` on, zero padded, as a number that orders as they do. */
static inline uint64_t fs_key_word(fs_slice key, size_t depth) {
    return __builtin_bswap64(fs_load_prefix(key.data + depth, key.bytes - depth));
}

/* Keys are compared in steps wide enough that most comparisons take one, and so no branch. */
#ifdef __SSE2__
#include <emmintrin.h>
#define FS_HALF_STEP_BYTES 16

/* A bit for each byte, set where they are equal. */
static inline uint64_t fs_equal_bytes(const uint8_t *a, const uint8_t *b) {
    __m128i first = _mm_loadu_si128((const __m128i *)a);
    return (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(first, _mm_loadu_si128((const __m128i *)b)));
}
#else
#define FS_HALF_STEP_BYTES 8

static inline uint64_t fs_equal_bytes(const uint8_t *a, const uint8_t *b) {
    uint64_t difference = fs_load64(a) ^ fs_load64(b);
    return difference ? (UINT64_C(1) << __builtin_ctzll(difference) / 8) - 1 : 0xFF;
}
#endif
#define FS_STEP_BYTES (2 * FS_HALF_STEP_BYTES)

/* The length of the common prefix, given that the first `depth` bytes are common. */
static inline size_t fs_key_shared(fs_slice a, fs_slice b, size_t depth) {
    size_t limit = FS_MIN(a.bytes, b.bytes);
    if (limit <= FS_HALF_STEP_BYTES) /* A whole step would often reach into another cache line. */
        return FS_MIN(limit, (size_t)__builtin_ctzll(~fs_equal_bytes(a.data, b.data)));
    for (; depth < limit; depth += FS_STEP_BYTES) {
        size_t middle = depth + FS_HALF_STEP_BYTES;
        uint64_t equal = fs_equal_bytes(a.data + depth, b.data + depth) |
                         fs_equal_bytes(a.data + middle, b.data + middle) << FS_HALF_STEP_BYTES;
        size_t shared = (size_t)__builtin_ctzll(~equal);
        if (shared < FS_STEP_BYTES)
            return FS_MIN(limit, depth + shared);
    }
    return limit;
}

/* The same for neighbours in a sorted stream. They are in the cache, and often differ late. */
static inline size_t fs_key_shared_by_neighbours(fs_slice a, fs_slice b) {
    size_t limit = FS_MIN(a.bytes, b.bytes);
    if (limit <= FS_STEP_BYTES || limit >= 2 * FS_STEP_BYTES)
        return fs_key_shared(a, b, 0);
    uint64_t equal = 0;
    for (size_t at = 0; at < 2 * FS_STEP_BYTES; at += FS_HALF_STEP_BYTES)
        equal |= fs_equal_bytes(a.data + at, b.data + at) << at;
    return (size_t)__builtin_ctzll(~equal | UINT64_C(1) << limit);
}

/* Negative, zero or positive, given the length of the common prefix. */
static inline int fs_key_order(fs_slice a, fs_slice b, size_t shared) {
    int a_next = (a.data[shared] + 1) * (shared < a.bytes);
    return a_next - (b.data[shared] + 1) * (shared < b.bytes);
}

/* Negative, zero or positive, given that the first `depth` bytes are common. */
static inline int fs_key_compare(fs_slice a, fs_slice b, size_t depth) {
    return fs_key_order(a, b, fs_key_shared(a, b, depth));
}

static inline bool fs_key_equal(fs_slice a, fs_slice b) {
    return a.bytes == b.bytes && fs_key_shared(a, b, 0) == a.bytes;
}

/* With `order` or a join, a key is suffixed: the group's key, what orders its values, and last
 * the length of the group's key. That length is one byte, or 0, four bytes and 0xFF. */
#define FS_MAX_GROUP_LENGTH_BYTES 6

static inline uint8_t *fs_group_length_put(uint8_t *to, size_t group_bytes) {
    if (group_bytes < 0xFF) {
        *to = (uint8_t)group_bytes;
        return to + 1;
    }
    to[0] = 0;
    fs_store32(to + 1, (uint32_t)group_bytes);
    to[5] = 0xFF;
    return to + 6;
}

/* The part of a record's key that decides its group and its partition. */
static inline fs_slice fs_record_group(fs_record record, bool suffixed) {
    size_t bytes = record.key_bytes;
    if (suffixed && bytes) {
        size_t stated = record.data[bytes - 1];
        if (stated == 0xFF && bytes >= 6)
            stated = fs_load32(record.data + bytes - 5);
        bytes = FS_MIN(bytes, stated);
    }
    return (fs_slice){record.data, bytes};
}
#endif
