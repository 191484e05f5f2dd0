/* kvbuffer.h: one ring of memory that holds serialized records and their index.
 *
 * Records grow forward from the equator, at byte 0, and the index grows backward from it,
 * from the last byte down. Sealing hands both to the sort, and new records go on in the gap
 * between them. Releasing the sealed region slides those newcomers back to the equator, so
 * that no record and no index ever wraps.
 *
 *     filling   | records >               gap              < index |
 *     sealed    | sealed records | records >  < index | sealed index |
 *
 * Order: init, then any number of (add..., seal, add..., release), then free.
 * One thread calls these functions; another may sort and read the sealed region meanwhile. */
#ifndef FS_KVBUFFER_H
#define FS_KVBUFFER_H
#include "fold.h"
#include "partition.h"
#include "table.h"

#define FS_KVBUFFER_MAX_BYTES FS_OFFSET_MASK

typedef struct {
    size_t bytes;          /* For the ring and the hash table together. */
    double spill_percent;  /* The share of the ring past which `add` stops. */
    double record_percent; /* The index's fixed share of the ring; 0 lets it take what it needs. */
    uint32_t partitions;
    bool suffixed;
    fs_fold fold;
} fs_kvbuffer_options;

typedef struct {
    fs_kvbuffer_options options;
    uint8_t *ring;
    size_t ring_bytes;
    size_t max_bytes, max_data_bytes, max_count; /* The spill limits. */
    fs_region open, sealed;
    bool has_sealed;
    fs_table table;
    unsigned fills_without_table;
    bool all_new; /* The caller sets this while it adds keys that the table could not fold. */
    uint64_t folded, folded_when_sealed; /* Records that the table merged into others. */
} fs_kvbuffer;

fs_status fs_kvbuffer_init(fs_kvbuffer *buffer, fs_kvbuffer_options options);

/* Copies up to FS_BATCH_RECORDS records, and sets `*taken` to how many fitted.
 * Each partition is below `options.partitions` or FS_PARTITION_BY_HASH; NULL means all by hash.
 * Records must be padded, unless there is no fold and nothing to hash. */
fs_status fs_kvbuffer_add(fs_kvbuffer *buffer, const fs_record *records, const uint32_t *partitions,
                          size_t count, size_t *taken);

/* The partition that fs_kvbuffer_add would give this record. */
uint32_t fs_kvbuffer_partition(const fs_kvbuffer *buffer, fs_record record, uint32_t partition);

/* Makes the records so far `buffer->sealed`. Requires that there is none. */
void fs_kvbuffer_seal(fs_kvbuffer *buffer);

/* Gives the sealed region's memory back to the ring. */
void fs_kvbuffer_release(fs_kvbuffer *buffer);

/* Returns the hash table's memory, once no more records will come. */
void fs_kvbuffer_drop_table(fs_kvbuffer *buffer);

/* Always allowed on a buffer that was zeroed. */
void fs_kvbuffer_free(fs_kvbuffer *buffer);
#endif
