/* utf8.h: what must be known of UTF-8 where Python's codec, which needs the GIL, is out of reach.
 */
#ifndef FS_UTF8_H
#define FS_UTF8_H
#include "find.h"

/* Writes up to four bytes, and returns their end. Requires code <= 0x10FFFF. */
FS_ALWAYS_INLINE uint8_t *fs_utf8_put(uint8_t *to, uint32_t code) {
    if (FS_LIKELY(code < 0x80)) {
        *to = (uint8_t)code;
        return to + 1;
    }
    unsigned more = 1 + (code >= 0x800) + (code >= 0x10000);
    *to++ = (uint8_t)((0xFF80 >> more) | code >> (6 * more));
    while (more--)
        *to++ = 0x80 | ((code >> (6 * more)) & 0x3F);
    return to;
}

/* Whether Python's strict decoder accepts `text`. */
static inline bool fs_utf8_is_valid(fs_slice text) {
    const uint8_t *at = text.data, *end = at + text.bytes;
    while (at < end) {
        if (*at < 0x80) {
            at = fs_find_high(at, end);
            continue;
        }
        uint8_t lead = *at++;
        int more = 1 + (lead >= 0xE0) + (lead >= 0xF0);
        /* These bounds rule out overlong forms, surrogates, and codes past 0x10FFFF. */
        uint8_t least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
        uint8_t most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
        if (lead < 0xC2 || lead > 0xF4 || end - at < more || *at < least || *at > most)
            return false;
        while (more--)
            if ((*at++ & 0xC0) != 0x80)
                return false;
    }
    return true;
}
#endif
