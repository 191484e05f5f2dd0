#include "key.h"

#define ESCAPE 1

fs_status fs_key_append_escaped(fs_bytes *out, uint8_t tag, const uint8_t *text, size_t bytes) {
    if (fs_bytes_reserve(out, 2 * bytes + 2))
        return FS_NO_MEMORY;
    uint8_t *to = out->data + out->bytes;
    *to++ = tag;
    for (size_t i = 0; i < bytes; i++) {
        bool escaped = text[i] <= ESCAPE;
        *to = ESCAPE;
        to += escaped;
        *to++ = text[i] + escaped;
    }
    *to++ = FS_KEY_END;
    out->bytes = (size_t)(to - out->data);
    return FS_OK;
}

fs_status fs_key_get_string(const uint8_t **from, const uint8_t *end, fs_bytes *spare,
                            fs_slice *text) {
    const uint8_t *at = *from, *stop = memchr(at, FS_KEY_END, (size_t)(end - at));
    if (!stop)
        return FS_CORRUPT;
    *from = stop + 1;
    *text = (fs_slice){at, (size_t)(stop - at)};
    if (FS_LIKELY(!memchr(at, ESCAPE, text->bytes)))
        return FS_OK;
    spare->bytes = 0;
    if (fs_bytes_reserve(spare, text->bytes))
        return FS_NO_MEMORY;
    for (; at < stop; at++)
        spare->data[spare->bytes++] = *at == ESCAPE ? (uint8_t)(*++at - 1) : *at;
    *text = (fs_slice){spare->data, spare->bytes};
    return FS_OK;
}

fs_status fs_key_reverse(fs_bytes *out, size_t start) {
    /* Without an end mark 3 is a prefix of 3.5, and would stay before it. */
    if (fs_bytes_append(out, &(uint8_t){FS_KEY_END}, 1))
        return FS_NO_MEMORY;
    for (uint8_t *at = out->data + start, *end = out->data + out->bytes; at < end; at++)
        *at = (uint8_t)~*at;
    return FS_OK;
}
