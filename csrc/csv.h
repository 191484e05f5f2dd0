/* csv.h: finds the cells of one row of CSV in UTF-8.
 * A quote opens a cell only as its first character. LF, CRLF and CR each end a row.
 * Zero a row and set its delimiter to start; free `cells` when done. One thread at a time. */
#ifndef FS_CSV_H
#define FS_CSV_H
#include "base.h"

typedef enum {
    FS_CSV_ROW,
    FS_CSV_OPEN,  /* The text ends inside quotes. */
    FS_CSV_STRAY, /* What is at `bytes` follows a closing quote. */
    FS_CSV_NO_MEMORY,
} fs_csv_outcome;

/* `start` counts from the start of the row. The quotes around a cell are no part of it. */
typedef struct {
    size_t start, bytes;
    bool is_quoted, has_quotes;
} fs_csv_cell;

typedef struct {
    fs_slice delimiter; /* One character, borrowed. */
    fs_csv_cell *cells;
    size_t count, capacity;
    size_t bytes;  /* How much has been read, with the row's end. */
    int64_t lines; /* How many lines have ended in that. */
    bool is_open;  /* The last cell has not closed. Clear this to give up on its row. */
} fs_csv_row;

/* Reads the row that `text` starts with, and that ends with `text` at the latest.
 * After FS_CSV_OPEN it reads on: `text` must then be the same bytes and more. */
fs_csv_outcome fs_csv_read(fs_csv_row *row, fs_slice text);

/* Returns what a cell of the row at `start` holds. If that has quotes, it is written to `*spare`,
 * which needs room for `cell->bytes` and is moved past it. */
static inline fs_slice fs_csv_content(const fs_csv_cell *cell, const uint8_t *start,
                                      uint8_t **spare) {
    const uint8_t *at = start + cell->start, *end = at + cell->bytes;
    if (FS_LIKELY(!cell->has_quotes))
        return (fs_slice){at, cell->bytes};
    uint8_t *first = *spare, *to = first;
    for (; at < end; at += 1 + (*at == '"'))
        *to++ = *at;
    *spare = to;
    return (fs_slice){first, (size_t)(to - first)};
}
#endif
