/* column_encode.h: turns rows of arrays into the records that their Python objects would give. */
#ifndef FS_COLUMN_ENCODE_H
#define FS_COLUMN_ENCODE_H
#include "column.h"
#include "stage.h"
#include "sums.h"
#include "value.h"

typedef struct {
    fs_fields keys, values;
    fs_slice constant; /* Without columns for values, the encoded value of every row. */
    fs_form form;
    bool keep_keys, reverse;
    fs_bytes *spare; /* Room for converting a string. */
} fs_column_encoder;

/* Stages rows from `*row` on, until `end` or a full stage, and advances `*row`.
 * FS_UNSUPPORTED means that row `*row` needs the encoder of objects. */
fs_status fs_column_encode(fs_column_encoder *encoder, size_t *row, size_t end, fs_stage *stage);

/* Gives the first `count` rows as they lie, if they are integer addends with integer keys. */
bool fs_column_integer_rows(const fs_column_encoder *encoder, size_t count, fs_integer_rows *rows);
#endif
