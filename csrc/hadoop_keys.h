/* hadoop_keys.h: Hadoop's partitioners and KeyFieldBasedComparator, for keys that are text.
 * A key holds no LF, and needs no padding. */
#ifndef FS_HADOOP_KEYS_H
#define FS_HADOOP_KEYS_H
#include "base.h"

/* One `-k` option. Fields and characters count from 1. An `end_field` of 0 is the end of the
 * key, and an `end_char` of 0 the end of its field. */
typedef struct {
    uint32_t begin_field, begin_char, end_field, end_char;
    bool numeric, reverse;
} fs_hadoop_span;

typedef struct {
    const fs_hadoop_span *spans;
    size_t count;
    fs_slice separator; /* Not empty. */
} fs_hadoop_fields;

typedef enum {
    FS_HADOOP_HASH_TEXT,   /* HashPartitioner on Text. */
    FS_HADOOP_HASH_LONG,   /* HashPartitioner on a LongWritable, given in decimal. */
    FS_HADOOP_HASH_FIELDS, /* KeyFieldBasedPartitioner. Without spans, it hashes a Java String. */
} fs_hadoop_hash;

/* The first `separator` in `text`, or NULL. */
static inline const uint8_t *fs_hadoop_find(fs_slice text, fs_slice separator) {
    if (FS_LIKELY(separator.bytes == 1))
        return memchr(text.data, separator.data[0], text.bytes);
    return memmem(text.data, text.bytes, separator.data, separator.bytes);
}

/* Sets `*hash` to what Hadoop takes modulo the number of reducers. `spare` is working space. */
fs_status fs_hadoop_key_hash(fs_hadoop_hash kind, const fs_hadoop_fields *fields, fs_slice key,
                             fs_bytes *spare, uint32_t *hash);

/* Appends bytes that order as the comparator orders `key`. None is a prefix of another. */
fs_status fs_hadoop_append_order(const fs_hadoop_fields *fields, fs_slice key, fs_bytes *out);
#endif
