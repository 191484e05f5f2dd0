/* line_key.h: finds a sort key in a line, and encodes it so that byte order is the order that
 * POSIX and GNU sort give it in the C locale. No encoded key is a prefix of another, so keys
 * can follow one another, and inverting one's bytes reverses its order. */
#ifndef FS_LINE_KEY_H
#define FS_LINE_KEY_H
#include "base.h"

#define FS_LINE_BLANKS (-1) /* As a separator: a field starts where blanks follow other bytes. */
#define FS_LINE_END SIZE_MAX

typedef enum { FS_LINE_TEXT, FS_LINE_NUMERIC, FS_LINE_GENERAL, FS_LINE_HUMAN } fs_line_kind;

typedef struct {
    size_t field; /* How many fields lie before it. */
    size_t bytes; /* How far into its field it is. At a key's end, 0 takes the whole field. */
    bool skip_blanks;
} fs_line_position;

typedef struct {
    fs_line_position start, end; /* `end.field` may be FS_LINE_END. */
    fs_line_kind kind;
    bool fold_case, reverse;
} fs_line_key;

/* `line` does not hold `terminator`, and needs no padding. */
fs_status fs_line_key_append(fs_bytes *out, const fs_line_key *key, fs_slice line, int separator,
                             uint8_t terminator);

/* Writes `text.bytes` + 1 bytes and returns their end. `flip` is 0, or 0xFF to reverse. The bytes
 * below `terminator` move up by one, which frees 0 to end the text without any escapes. */
uint8_t *fs_line_text_put(uint8_t *to, fs_slice text, uint8_t terminator, uint8_t flip);

/* Gives back the `encoded.bytes` bytes of a reversed text, of which the end mark is left off. */
void fs_line_text_restore(uint8_t *to, fs_slice encoded, uint8_t terminator);
#endif
