/* column_decode.h: turns records into rows of arrays. */
#ifndef FS_COLUMN_DECODE_H
#define FS_COLUMN_DECODE_H
#include "column.h"
#include "record.h"

/* Zero `spare` to start, and release it when done. Fields without columns are not read. */
typedef struct {
    fs_fields keys, values;
    fs_bytes spare;
} fs_column_decoder;

/* Stores padded records from row `row` on, and sets `*taken` to how many. It stops early where
 * a column of strings is full; their first offsets must be 0.
 * FS_UNSUPPORTED means that the next record does not fit the columns' kinds. */
fs_status fs_column_decode(fs_column_decoder *decoder, const fs_record *records, size_t count,
                           size_t row, size_t *taken);
#endif
