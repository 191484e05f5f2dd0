#include "line_key.h"
#include <float.h>
#include <math.h>

#define MAX_GROWTH_BYTES 32 /* No encoding is longer than its text by more than this. */
#define ZERO 0x80
#define MANY_DIGITS 0x70

enum { NOT_A_NUMBER, POSITIVE_NAN, NEGATIVE_NAN };

static inline bool is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\n';
}

static inline uint8_t upper(uint8_t byte) {
    return (uint8_t)(byte - 'a') < 26 ? byte - ('a' - 'A') : byte;
}

static inline const uint8_t *skip_blanks(const uint8_t *at, const uint8_t *end) {
    while (at < end && is_blank(*at))
        at++;
    return at;
}

static inline const uint8_t *skip_digits(const uint8_t *at, const uint8_t *end) {
    while (at < end && (uint8_t)(*at - '0') < 10)
        at++;
    return at;
}

static inline const uint8_t *field_end(const uint8_t *at, const uint8_t *end, int separator) {
    if (separator != FS_LINE_BLANKS) {
        const uint8_t *found = memchr(at, separator, (size_t)(end - at));
        return found ? found : end;
    }
    for (at = skip_blanks(at, end); at < end && !is_blank(*at);)
        at++;
    return at;
}

static inline const uint8_t *skip_fields(const uint8_t *at, const uint8_t *end, size_t count,
                                         int separator) {
    for (; count && at < end; count--) {
        at = field_end(at, end, separator);
        at += separator != FS_LINE_BLANKS && at < end;
    }
    return at;
}

static inline const uint8_t *inside_field(const uint8_t *at, const uint8_t *end,
                                          fs_line_position position) {
    if (position.skip_blanks)
        at = skip_blanks(at, end);
    return at + FS_MIN(position.bytes, (size_t)(end - at));
}

static fs_slice find_key(const fs_line_key *key, fs_slice line, int separator) {
    const uint8_t *end = line.data + line.bytes;
    const uint8_t *field = skip_fields(line.data, end, key->start.field, separator);
    const uint8_t *start = inside_field(field, end, key->start);
    if (key->end.field != FS_LINE_END) {
        field = key->end.field >= key->start.field
                    ? skip_fields(field, end, key->end.field - key->start.field, separator)
                    : skip_fields(line.data, end, key->end.field, separator);
        end =
            key->end.bytes ? inside_field(field, end, key->end) : field_end(field, end, separator);
    }
    return (fs_slice){start, end > start ? (size_t)(end - start) : 0};
}

static inline void invert(uint8_t *at, const uint8_t *end) {
    for (; at < end; at++)
        *at = (uint8_t)~*at;
}

uint8_t *fs_line_text_put(uint8_t *to, fs_slice text, uint8_t terminator, uint8_t flip) {
    for (size_t i = 0; i < text.bytes; i++)
        to[i] = (uint8_t)(text.data[i] + (text.data[i] < terminator)) ^ flip;
    to[text.bytes] = flip;
    return to + text.bytes + 1;
}

void fs_line_text_restore(uint8_t *to, fs_slice encoded, uint8_t terminator) {
    for (size_t i = 0; i < encoded.bytes; i++) {
        uint8_t byte = (uint8_t)~encoded.data[i];
        to[i] = byte - (byte <= terminator);
    }
}

/* Its digits, without zeros that lead the whole part or trail the fraction. */
typedef struct {
    fs_slice whole, fraction;
    bool negative;
    uint8_t next; /* The byte after it, or 0. */
} decimal;

static inline decimal parse_decimal(fs_slice text) {
    const uint8_t *end = text.data + text.bytes, *at = skip_blanks(text.data, end);
    decimal number = {.negative = at < end && *at == '-'};
    for (at += number.negative; at < end && *at == '0';)
        at++;
    const uint8_t *stop = skip_digits(at, end);
    number.whole = (fs_slice){at, (size_t)(stop - at)};
    if (stop < end && *stop == '.') {
        at = stop + 1;
        const uint8_t *last = stop = skip_digits(at, end);
        while (last > at && last[-1] == '0')
            last--;
        number.fraction = (fs_slice){at, (size_t)(last - at)};
    }
    number.next = stop < end ? *stop : 0;
    return number;
}

/* The count of whole digits, then two digits a byte, each plus one, then a zero half-byte. */
static inline uint8_t *put_decimal(uint8_t *to, decimal number, uint8_t flip) {
    if (!number.whole.bytes && !number.fraction.bytes) {
        *to = ZERO ^ flip;
        return to + 1;
    }
    flip ^= (uint8_t)-number.negative;
    *to++ = (uint8_t)(ZERO + 1 + FS_MIN(number.whole.bytes, MANY_DIGITS)) ^ flip;
    if (number.whole.bytes >= MANY_DIGITS) {
        fs_store32(to, __builtin_bswap32((uint32_t)number.whole.bytes) ^ flip * 0x01010101u);
        to += 4;
    }
    uint64_t flips = flip * 0x0101010101010101u, word = 0;
    unsigned free_bits = 64;
    for (int part = 0; part < 2; part++) {
        fs_slice digits = part ? number.fraction : number.whole;
        for (size_t i = 0; i < digits.bytes; i++) {
            word |= (uint64_t)(digits.data[i] - '0' + 1) << (free_bits -= 4);
            if (!free_bits) {
                fs_store64(to, __builtin_bswap64(word) ^ flips);
                to += 8, word = 0, free_bits = 64;
            }
        }
    }
    fs_store64(to, __builtin_bswap64(word) ^ flips);
    return to + (64 - free_bits) / 8 + 1;
}

/* The unit decides before the digits do, so 2000K is below 1M. */
static uint8_t *put_human(uint8_t *to, decimal number, bool fold_case, uint8_t flip) {
    static const char units[] = "KMGTPEZYRQ";
    uint8_t unit = fold_case || number.next == 'k' ? upper(number.next) : number.next;
    const char *found = memchr(units, unit, sizeof units - 1);
    int rank = found && (number.whole.bytes || number.fraction.bytes) ? found - units + 1 : 0;
    *to = (uint8_t)(ZERO + (number.negative ? -rank : rank)) ^ flip;
    return put_decimal(to + 1, number, flip);
}

static uint8_t *put_magnitude(uint8_t *to, long double magnitude) {
    if (isinf(magnitude)) {
        *to = ZERO + 2;
        return to + 1;
    }
    int exponent;
    long double fraction = frexpl(magnitude, &exponent);
    *to++ = ZERO + 1;
    *to++ = (uint8_t)((exponent + 0x8000) >> 8);
    *to++ = (uint8_t)exponent;
    for (int bits = 0; bits < LDBL_MANT_DIG; bits += 64, to += 8) {
        uint64_t word = (uint64_t)(fraction *= 0x1p64L);
        fraction -= word;
        fs_store64(to, __builtin_bswap64(word));
    }
    return to;
}

/* `to` also serves as room for the terminated copy that strtold needs. */
static uint8_t *put_general(uint8_t *to, fs_slice text, uint8_t flip) {
    fs_copy(to, text.data, text.bytes);
    to[text.bytes] = 0;
    char *stop;
    long double number = strtold((char *)to, &stop);
    uint8_t *end = to + 1;
    if (stop == (char *)to)
        *to = NOT_A_NUMBER;
    else if (isnan(number))
        *to = signbit(number) ? NEGATIVE_NAN : POSITIVE_NAN;
    else if (number == 0)
        *to = ZERO;
    else
        end = put_magnitude(to, number < 0 ? -number : number);
    if ((number < 0) != (flip != 0))
        invert(to, end);
    return end;
}

fs_status fs_line_key_append(fs_bytes *out, const fs_line_key *key, fs_slice line, int separator,
                             uint8_t terminator) {
    fs_slice text = find_key(key, line, separator);
    if (fs_bytes_reserve(out, text.bytes + MAX_GROWTH_BYTES))
        return FS_NO_MEMORY;
    uint8_t *to = out->data + out->bytes, flip = key->reverse ? 0xFF : 0;
    switch (key->kind) {
    case FS_LINE_TEXT:
        if (key->fold_case) {
            for (size_t i = 0; i < text.bytes; i++)
                to[i] = upper(text.data[i]);
            text.data = to;
        }
        to = fs_line_text_put(to, text, terminator, flip);
        break;
    case FS_LINE_NUMERIC:
        to = put_decimal(to, parse_decimal(text), flip);
        break;
    case FS_LINE_GENERAL:
        to = put_general(to, text, flip);
        break;
    case FS_LINE_HUMAN:
        to = put_human(to, parse_decimal(text), key->fold_case, flip);
        break;
    }
    out->bytes = (size_t)(to - out->data);
    return FS_OK;
}
