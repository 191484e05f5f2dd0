/* streaming.h: between the lines of Hadoop Streaming and records.
 *
 * A line ends at LF, CRLF or CR, and is cut into a pair. Where keys sort as bytes, the pair is the
 * record. Elsewhere the record is wrapped: its key is what orders it, and its value is the length
 * of the pair's key, then the pair. Text needs no padding. One thread at a time for each struct. */
#ifndef FS_STREAMING_H
#define FS_STREAMING_H
#include "hadoop_keys.h"
#include "source.h"
#include "stage.h"

typedef struct {
    fs_slice key, value;
} fs_streaming_pair;

/* The key ends at separator number `fields`. A line with fewer is all key. */
typedef struct {
    fs_slice separator; /* Not empty. */
    size_t fields;
} fs_streaming_cut;

/* The unread part of some whole lines, which it borrows. */
typedef struct {
    const uint8_t *start, *at, *end;
    const uint8_t *next_cr; /* Or `end`. */
    uint64_t count;         /* Of lines read. */
} fs_streaming_lines;

/* How lines are read as pairs and printed again. */
typedef struct {
    fs_streaming_cut cut; /* With no fields, the value is the line and the key its offset. */
    bool prints_keys;
    fs_slice separator;
} fs_streaming_format;

/* Where pairs go in a shuffle. */
typedef struct {
    uint32_t partitions;
    fs_hadoop_hash hash;
    fs_hadoop_fields partitioner, comparator;
    bool aggregates; /* Keys are made for aggregate.h, and are suffixed. */
    fs_bytes spare;  /* The owner frees it. */
} fs_streaming_route;

static inline bool fs_streaming_wraps(const fs_streaming_route *route) {
    return route->comparator.count || route->aggregates;
}

static inline fs_streaming_pair fs_streaming_unwrap(fs_record record) {
    const uint8_t *end = record.data + fs_record_bytes(record);
    uint64_t key_bytes;
    const uint8_t *key = fs_varint_get(record.data + record.key_bytes, end, &key_bytes);
    return (fs_streaming_pair){{key, key_bytes},
                               {key + key_bytes, (size_t)(end - key) - key_bytes}};
}

/* Appends the value of a wrapped record. */
fs_status fs_streaming_append_wrapped(fs_bytes *out, fs_streaming_pair pair);

/* With `starts_file`, a byte order mark is passed over. */
fs_streaming_lines fs_streaming_lines_of(fs_slice text, bool starts_file);

/* If the text is whole lines that end in LF alone, reads them all and returns true. */
bool fs_streaming_pass(fs_streaming_lines *lines);

/* Reads all lines, which start at `offset` in their file, and appends them to `out`. */
fs_status fs_streaming_reprint(fs_streaming_lines *lines, uint64_t offset,
                               const fs_streaming_format *format, fs_bytes *out);

/* Reads lines into an empty stage until it is full or they end. */
fs_status fs_streaming_stage(fs_streaming_lines *lines, fs_streaming_cut cut,
                             fs_streaming_route *route, fs_stage *stage);

/* Appends a line for each record. */
fs_status fs_streaming_print(fs_batch batch, bool wrapped, fs_slice separator, fs_bytes *out);
#endif
