/* line_order.h: turns lines into records that sort as the lines should, and back again.
 *
 *     order           key                                   value
 *     no keys         the line                              nothing
 *     keys            the keys, the line                    where the line starts in the key
 *     keys, stable    the keys, the rank                    the line
 *     keys, unique    the same, suffixed after the keys     the line
 *
 * With `reverse`, a line in a key is held as a reversed text. A rank says where in the input a
 * stretch of lines lay, so that any thread may sort any stretch. An order is never written to. */
#ifndef FS_LINE_ORDER_H
#define FS_LINE_ORDER_H
#include "line_key.h"
#include "source.h"
#include "stage.h"

typedef struct {
    const fs_line_key *keys;
    size_t key_count;
    int separator;
    uint8_t terminator;
    bool reverse;
    bool stable; /* Requires keys. */
    bool unique; /* With keys, requires `stable`. */
} fs_line_order;

/* Replaces the records of `stage` by those of the first lines of `text`, and moves `text` past
 * them. The last line may lack its terminator. Records may point into the text. */
fs_status fs_line_order_cut(const fs_line_order *order, fs_slice *text, fs_slice rank,
                            fs_stage *stage);

/* Reads a source as lines. Zero it and set the first two fields; end with fs_line_reader_free.
 * One thread at a time. */
typedef struct {
    const fs_line_order *order;
    fs_source *source;
    fs_batch batch;    /* The records not yet looked at. */
    fs_bytes previous; /* The group before them, once that has left the source's memory. */
    fs_bytes line;     /* One that did not fit, or that is out of order. */
    size_t line_given_bytes;
    uint64_t lines;
    bool ended;
} fs_line_reader;

/* Fills `to` with terminated lines, which may go on in the next call. A unique order gives the
 * first of each group. If `*filled` falls short, `ended` says whether more will come. */
fs_status fs_line_reader_fill(fs_line_reader *reader, uint8_t *to, size_t bytes, size_t *filled);

/* Reads one batch. If a line is out of order, it is left in `line`, and `lines` is its number. */
fs_status fs_line_reader_check(fs_line_reader *reader);

/* Reads one batch, and adds the size of all its lines to `*bytes`. */
fs_status fs_line_reader_measure(fs_line_reader *reader, uint64_t *bytes);

void fs_line_reader_free(fs_line_reader *reader);
#endif
