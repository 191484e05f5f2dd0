#include "csv.h"
#include "find.h"

static bool grow(fs_csv_row *row) {
    size_t capacity = 2 * row->capacity + 16;
    fs_csv_cell *cells = realloc(row->cells, capacity * sizeof *cells);
    if (!cells)
        return false;
    row->cells = cells;
    row->capacity = capacity;
    return true;
}

FS_ALWAYS_INLINE bool is_delimiter(fs_slice delimiter, const uint8_t *at, const uint8_t *end) {
    return *at == delimiter.data[0] &&
           (FS_LIKELY(delimiter.bytes == 1) || ((size_t)(end - at) >= delimiter.bytes &&
                                                !memcmp(at, delimiter.data, delimiter.bytes)));
}

FS_ALWAYS_INLINE const uint8_t *plain_end(fs_marks *seen, fs_slice delimiter, const uint8_t *at,
                                          const uint8_t *end) {
    for (;; at++) {
        at = fs_next_mark(seen, at, end, delimiter.data[0], '\r');
        if (at == end || is_delimiter(delimiter, at, end) || *at == '\n' || *at == '\r')
            return at;
    }
}

/* Returns the closing quote, or else `end`. */
static const uint8_t *quoted_end(fs_csv_row *row, fs_csv_cell *cell, const uint8_t *at,
                                 const uint8_t *end) {
    for (; (at = fs_find_mark(at, end, '"', '"', '\r')) < end; at++) {
        uint8_t following = at + 1 < end ? at[1] : 0;
        if (*at != '"') {
            row->lines += *at == '\n' || (*at == '\r' && following != '\n');
        } else if (following == '"') {
            cell->has_quotes = true;
            at++;
        } else {
            break;
        }
    }
    return at;
}

FS_ALWAYS_INLINE fs_csv_outcome read_row(fs_csv_row *row, fs_slice text, fs_slice delimiter) {
    const uint8_t *at = text.data, *end = at + text.bytes;
    fs_marks seen = {0};
    bool is_open = row->is_open;
    size_t count = is_open ? row->count - 1 : 0;
    if (is_open)
        at += row->bytes;
    else
        row->lines = 0;
    for (;; at += delimiter.bytes) {
        if (FS_UNLIKELY(count == row->capacity) && !grow(row))
            return FS_CSV_NO_MEMORY;
        fs_csv_cell *cell = &row->cells[count++];
        size_t start = (size_t)(at - text.data);
        if (FS_LIKELY(!is_open && (at == end || *at != '"'))) {
            at = plain_end(&seen, delimiter, at, end);
            *cell = (fs_csv_cell){.start = start, .bytes = (size_t)(at - text.data) - start};
        } else {
            seen.bits = 0;
            if (!is_open)
                *cell = (fs_csv_cell){.start = start + 1, .is_quoted = true};
            at = quoted_end(row, cell, at + !is_open, end);
            cell->bytes = (size_t)(at - text.data) - cell->start;
            if ((is_open = at == end))
                break;
            at++;
        }
        if (at == end || !is_delimiter(delimiter, at, end))
            break;
    }
    row->count = count;
    row->bytes = (size_t)(at - text.data);
    if ((row->is_open = is_open))
        return FS_CSV_OPEN;
    if (at < end) {
        if (*at != '\n' && *at != '\r')
            return FS_CSV_STRAY;
        row->bytes += 1 + (*at == '\r' && at + 1 < end && at[1] == '\n');
    }
    row->lines++;
    return FS_CSV_ROW;
}

fs_csv_outcome fs_csv_read(fs_csv_row *row, fs_slice text) {
    if (row->delimiter.bytes > 1)
        return read_row(row, text, row->delimiter);
    const uint8_t delimiter = row->delimiter.data[0]; /* A copy, which can stay in a register. */
    return read_row(row, text, (fs_slice){&delimiter, 1});
}
