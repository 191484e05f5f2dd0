/* column.h: arrays as the fields of records, in the few layouts that all others are cast to. */
#ifndef FS_COLUMN_H
#define FS_COLUMN_H
#include "base.h"

typedef enum fs_column_kind {
    FS_COLUMN_INT, /* These take 8 bytes a row, and times count from 1970. */
    FS_COLUMN_UINT,
    FS_COLUMN_FLOAT,
    FS_COLUMN_BOOL,
    FS_COLUMN_DATE,
    FS_COLUMN_DATETIME, /* In microseconds. */
    FS_COLUMN_TIMEDELTA,
    FS_COLUMN_NANO_DATETIME,
    FS_COLUMN_NANO_TIMEDELTA,
    FS_COLUMN_TEXT, /* These two lie between `offsets`. */
    FS_COLUMN_BYTES,
    FS_COLUMN_UCS4, /* These two take `width` bytes a row, filled up with zeros. */
    FS_COLUMN_PADDED_BYTES,
    FS_COLUMN_CELLS, /* Only for encoding: an fs_cell every `width` bytes, of any kinds. */
    FS_COLUMN_NONE,  /* Only of a cell: its row is missing. */
} fs_column_kind;

/* Borrows its memory, which the caller has checked to hold all the rows that are used. */
typedef struct {
    fs_column_kind kind;
    uint8_t *data;
    size_t data_bytes, width;
    int64_t *offsets; /* One more than there are rows. */
    uint8_t *missing; /* A flag for each row. Optional when encoding. */
} fs_column;

/* A key or a value: one column, or if `compound` a tuple of them. */
typedef struct {
    const fs_column *columns;
    size_t count;
    bool compound;
} fs_fields;

/* One field of one record. Strings are FS_COLUMN_TEXT or FS_COLUMN_BYTES, and FS_COLUMN_UINT
 * is only for what FS_COLUMN_INT cannot hold. */
typedef struct {
    fs_column_kind kind;
    int64_t whole;
    double real;
    fs_slice string;
} fs_cell;
#endif
