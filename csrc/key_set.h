/* key_set.h: a set of encoded keys that remembers the order in which they came.
 * Zero one to start. One thread at a time. After a failure it may only be freed. */
#ifndef FS_KEY_SET_H
#define FS_KEY_SET_H
#include "table.h"

typedef struct {
    fs_bytes keys; /* Each framed as a record without a value. */
    fs_table table;
} fs_key_set;

/* Appends `key` to `out` as fs_key_set_add takes it. */
fs_status fs_key_set_frame(fs_bytes *out, fs_slice key);

/* Appends to `set->keys` those of `framed` that it lacks. `framed` needs no padding. */
fs_status fs_key_set_add(fs_key_set *set, fs_slice framed);

size_t fs_key_set_bytes(const fs_key_set *set);
void fs_key_set_free(fs_key_set *set);
#endif
