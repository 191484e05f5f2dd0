#include "json_fields.h"
#include "utf8.h"

/* Both are well short of what Python refuses. */
#define MAX_DEPTH 64
#define MAX_NUMBER_BYTES 100

#define NOT_FOUND FS_COLUMN_CELLS

/* Each function takes where a thing starts, and returns where it ends, or NULL to decline. */
typedef const uint8_t *place;

FS_ALWAYS_INLINE uint8_t peek(place at, place end) {
    return at < end ? *at : 0;
}

FS_ALWAYS_INLINE bool is_digit(uint8_t byte) {
    return (uint8_t)(byte - '0') < 10;
}

FS_ALWAYS_INLINE place spaces(place at, place end) {
    while (at < end && FS_UNLIKELY(*at <= ' ') && (*at == ' ' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

/* Reads \uXXXX. Returns -1 for anything else. */
static int32_t code_unit(place at, place end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        uint8_t letter = (uint8_t)((at[i] | 0x20) - 'a');
        if (!is_digit(at[i]) && letter >= 6)
            return -1;
        unit = 16 * unit + (is_digit(at[i]) ? at[i] - '0' : 10 + letter);
    }
    return unit;
}

static place escape(place at, place end, uint32_t *code) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    int32_t unit = code_unit(at, end);
    if (unit < 0) {
        const char *found = memchr(letters, peek(at + 1, end), sizeof letters - 1);
        if (!found)
            return NULL;
        *code = (uint8_t)meanings[found - letters];
        return at + 2;
    }
    *code = (uint32_t)unit;
    if (unit < 0xD800 || unit > 0xDFFF)
        return at + 6;
    int32_t low = code_unit(at + 6, end);
    if (unit > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
        return NULL;
    *code = 0x10000 + ((uint32_t)(unit - 0xD800) << 10) + (uint32_t)(low - 0xDC00);
    return at + 12;
}

/* `at` is past the opening quote. Without `spare`, the string is only checked. */
static place escaped_string(place at, place end, fs_slice *content, uint8_t **spare) {
    uint8_t *to = spare ? *spare : NULL;
    for (;;) {
        place mark = fs_find_mark(at, end, '"', '\\', 0x1F);
        if (to) {
            fs_copy(to, at, (size_t)(mark - at));
            to += mark - at;
        }
        if (peek(mark, end) == '"') {
            if (to) {
                *content = (fs_slice){*spare, (size_t)(to - *spare)};
                *spare = to;
            }
            return mark + 1;
        }
        uint32_t code;
        if (peek(mark, end) != '\\' || !(at = escape(mark, end, &code)))
            return NULL;
        if (to)
            to = fs_utf8_put(to, code);
    }
}

FS_ALWAYS_INLINE place string(place at, place end, fs_slice *content, uint8_t **spare) {
    place mark = fs_find_mark(++at, end, '"', '\\', 0x1F);
    if (FS_UNLIKELY(peek(mark, end) != '"'))
        return escaped_string(at, end, content, spare);
    *content = (fs_slice){at, (size_t)(mark - at)};
    return mark + 1;
}

/* Appends one digit or more to `*value`, which may wrap around. */
FS_ALWAYS_INLINE place digits(place at, place end, uint64_t *value) {
    place first = at;
    for (; is_digit(peek(at, end)); at++)
        *value = 10 * *value + (uint64_t)(*at - '0');
    return at == first ? NULL : at;
}

/* `at` is past the whole part, whose digits start at `first` and make `significand`. */
static place real(place start, place first, place at, place end, uint64_t significand,
                  fs_cell *cell) {
    static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    place point = at;
    uint64_t exponent = 0;
    if (*at == '.' && !(at = digits(at + 1, end, &significand)))
        return NULL;
    bool has_exponent = (peek(at, end) | 0x20) == 'e';
    if (has_exponent) {
        uint8_t sign = peek(++at, end);
        if (!(at = digits(at + (sign == '+' || sign == '-'), end, &exponent)))
            return NULL;
    }
    if (at - start > MAX_NUMBER_BYTES)
        return NULL;
    if (!cell)
        return at;
    cell->kind = FS_COLUMN_FLOAT;
    if (!has_exponent && at - first <= 16) { /* Both operands are exact, so this rounds once. */
        double size = (double)significand / powers[at - point - 1];
        cell->real = start == first ? size : -size;
        return at;
    }
    char copy[MAX_NUMBER_BYTES + 1], *stop;
    memcpy(copy, start, (size_t)(at - start));
    copy[at - start] = 0;
    cell->real = strtod(copy, &stop);
    return *stop ? NULL : at; /* The locale has a decimal comma. */
}

FS_ALWAYS_INLINE place number(place start, place end, fs_cell *cell) {
    place first = start + (peek(start, end) == '-');
    uint64_t size = 0;
    place at = digits(first, end, &size);
    if (!at || (*first == '0' && at - first > 1))
        return NULL;
    if (FS_UNLIKELY(peek(at, end) == '.' || (peek(at, end) | 0x20) == 'e'))
        return real(start, first, at, end, size, cell);
    if (!cell)
        return at - start > MAX_NUMBER_BYTES ? NULL : at;
    if (at - first > 19 || size > INT64_MAX)
        return NULL;
    cell->kind = FS_COLUMN_INT;
    cell->whole = start == first ? (int64_t)size : -(int64_t)size;
    return at;
}

static place word(place at, place end, fs_cell *cell) {
    const char *spelling = *at == 't' ? "true" : *at == 'f' ? "false" : "null";
    size_t bytes = strlen(spelling);
    if ((size_t)(end - at) < bytes || memcmp(at, spelling, bytes))
        return NULL;
    if (cell)
        *cell =
            (fs_cell){.kind = *at == 'n' ? FS_COLUMN_NONE : FS_COLUMN_BOOL, .whole = *at == 't'};
    return at + bytes;
}

static place nested(place at, place end, int depth);

/* Without `cell`, the value is only checked. */
FS_ALWAYS_INLINE place value(place at, place end, int depth, fs_cell *cell, uint8_t **spare) {
    uint8_t first = peek(at, end);
    if (first == '"') {
        fs_slice unused;
        if (!cell)
            return string(at, end, &unused, NULL);
        cell->kind = FS_COLUMN_TEXT;
        return string(at, end, &cell->string, spare);
    }
    if (first <= '9')
        return number(at, end, cell);
    if (first == '[' || first == '{')
        return cell || depth == MAX_DEPTH ? NULL : nested(at, end, depth + 1);
    return word(at, end, cell);
}

/* Reads up to the member's value. */
FS_ALWAYS_INLINE place member_name(place at, place end, fs_slice *name, uint8_t **spare) {
    if (peek(at, end) != '"' || !(at = string(at, end, name, spare)))
        return NULL;
    at = spaces(at, end);
    return peek(at, end) == ':' ? spaces(at + 1, end) : NULL;
}

static place nested(place at, place end, int depth) {
    uint8_t closer = *at == '[' ? ']' : '}';
    place inside = spaces(at + 1, end);
    if (peek(inside, end) == closer)
        return inside + 1;
    do {
        fs_slice unused;
        at = spaces(at + 1, end);
        if ((closer == '}' && !(at = member_name(at, end, &unused, NULL))) ||
            !(at = value(at, end, depth, NULL, NULL)))
            return NULL;
        at = spaces(at, end);
    } while (peek(at, end) == ',');
    return peek(at, end) == closer ? at + 1 : NULL;
}

FS_ALWAYS_INLINE bool are_equal(fs_slice one, fs_slice other) {
    if (one.bytes != other.bytes)
        return false;
    for (size_t i = 0; i < one.bytes; i++) /* Names are too short for a call to pay. */
        if (one.data[i] != other.data[i])
            return false;
    return true;
}

size_t fs_json_fields(fs_slice text, const fs_slice *names, size_t count, fs_cell *cells,
                      uint8_t **spare) {
    place end = text.data + text.bytes, at = spaces(text.data, end);
    if (peek(at, end) != '{')
        return 0;
    for (size_t i = 0; i < count; i++)
        cells[i].kind = NOT_FOUND;
    do {
        fs_slice name;
        if (!(at = member_name(spaces(at + 1, end), end, &name, spare)))
            return 0;
        size_t wanted = 0;
        while (wanted < count && !are_equal(name, names[wanted]))
            wanted++;
        at = wanted < count ? value(at, end, 0, &cells[wanted], spare)
                            : value(at, end, 0, NULL, NULL);
        if (!at)
            return 0;
        at = spaces(at, end);
    } while (peek(at, end) == ',');
    if (peek(at, end) != '}' || ((at = spaces(at + 1, end)) < end && *at++ != '\n'))
        return 0;
    for (size_t i = 0; i < count; i++)
        if (cells[i].kind == NOT_FOUND)
            return 0;
    return (size_t)(at - text.data);
}
