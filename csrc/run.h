/* run.h: the layout of a run, which is the one format of spills, map outputs and the wire.
 * docs/format.md describes it in full. */
#ifndef FS_RUN_H
#define FS_RUN_H
#include "source.h"

#define FS_RUN_MAGIC "FSHUFFLE"
#define FS_RUN_VERSION 1
#define FS_RUN_HEADER_BYTES 20 /* The magic, the version and the size of the whole run. */

/* Small enough that a merge of dozens of runs stays in the processor's cache. */
#define FS_BLOCK_BYTES (64u << 10)
#define FS_MAX_BLOCK_BYTES (FS_MAX_RECORD_BYTES + 2 * FS_BLOCK_BYTES)
#define FS_MAX_SEPARATOR_BYTES 512

typedef struct {
    uint32_t checksum; /* Of the rest of this header and the stored bytes. */
    uint32_t stored_bytes;
    uint32_t raw_bytes;
    uint32_t records;
    uint32_t partition_and_codec; /* The codec is the top byte; 0 stores the bytes as they are. */
} fs_block_header;

/* A point in the index, at the start of a block. Its separator follows it. */
typedef struct {
    uint32_t partition;
    uint32_t separator_bytes; /* A prefix of the block's first group key. */
    uint64_t offset;
    fs_totals before;
} fs_mark;

/* An entry in the directory of the index. A copy of the page's first mark follows it. */
typedef struct {
    uint64_t offset;
    uint32_t bytes;
    uint32_t checksum;
} fs_page;
#endif
