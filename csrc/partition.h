/* partition.h: the hash partitioner. Stored map outputs depend on it, so it never changes. */
#ifndef FS_PARTITION_H
#define FS_PARTITION_H
#include "record.h"

/* In place of a partition number: let the hash of the key decide. */
#define FS_PARTITION_BY_HASH UINT32_MAX

static inline uint64_t fs_partition_mix(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* `key` must be padded. The constants are the fractional bits of the roots of 2, 3, 5 and 7. */
static inline uint64_t fs_partition_hash(fs_slice key) {
    const uint8_t *data = key.data;
    size_t left = key.bytes;
    uint64_t hash = 0x6A09E667F3BCC909 + left * 0xA54FF53A5F1D36F1;
    for (; left > 16; left -= 16, data += 16)
        hash += fs_partition_mix(fs_load64(data) ^ 0xBB67AE8584CAA73B, fs_load64(data + 8) ^ hash);
    uint64_t first = fs_load_prefix(data, left);
    uint64_t second = fs_load_prefix(data + 8, left - FS_MIN(left, 8));
    hash += fs_partition_mix(first ^ 0xBB67AE8584CAA73B, second ^ hash);
    return fs_partition_mix(hash, 0x3C6EF372FE94F82B);
}

static inline uint32_t fs_partition_of(uint64_t hash, uint32_t partitions) {
    return (uint32_t)(((hash & UINT32_MAX) * partitions) >> 32);
}
#endif
