/* region.h: a stretch of the kvbuffer: framed records in arrival order, and their index. */
#ifndef FS_REGION_H
#define FS_REGION_H
#include "source.h"

#define FS_OFFSET_BITS 36
#define FS_OFFSET_MASK ((UINT64_C(1) << FS_OFFSET_BITS) - 1)
#define FS_LONG_KEY 0xFF

typedef struct {
    uint64_t word;  /* What the sort compares: at first the partition and leading key bytes. */
    uint64_t place; /* From the top: partition, offset, key length up to FS_LONG_KEY. */
} fs_entry;

typedef struct {
    uint8_t *data;
    size_t data_bytes;
    fs_entry *entries; /* Newest first, until they are sorted. */
    size_t count;
    unsigned partition_bytes; /* How much of a new entry's word holds the partition. */
} fs_region;

static inline fs_entry fs_entry_make(uint32_t partition, unsigned partition_bytes, fs_slice key,
                                     uint64_t offset) {
    unsigned bits = 8 * partition_bytes;
    uint64_t word = ((uint64_t)partition << 1 << (63 - bits)) | fs_key_word(key, 0) >> bits;
    uint64_t place = ((uint64_t)partition << FS_OFFSET_BITS | offset) << 8;
    return (fs_entry){word, place | FS_MIN(key.bytes, FS_LONG_KEY)};
}

static inline uint32_t fs_entry_partition(fs_entry entry) {
    return (uint32_t)(entry.place >> (FS_OFFSET_BITS + 8));
}

static inline uint64_t fs_entry_offset(fs_entry entry) {
    return (entry.place >> 8) & FS_OFFSET_MASK;
}

static inline fs_record fs_region_record(const fs_region *region, size_t index) {
    return fs_record_at(region->data + fs_entry_offset(region->entries[index]));
}

/* The functions below need a sorted region. */

/* The index of the first record at or after (partition, key). `key` must be padded. */
size_t fs_region_seek(const fs_region *region, uint32_t partition, fs_slice key);

/* The sizes of the records before index `end`. */
fs_totals fs_region_totals(const fs_region *region, size_t end);

/* Streams records [begin, end). Borrows the region's memory. NULL without memory. */
fs_source *fs_region_source(const fs_region *region, size_t begin, size_t end);
#endif
