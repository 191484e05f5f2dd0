/* base.h: the types and byte helpers that every module shares. */
#ifndef FS_BASE_H
#define FS_BASE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fastshuffle needs a little-endian processor"
#endif

#define FS_LIKELY(x) __builtin_expect(!!(x), 1)
#define FS_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define FS_ALWAYS_INLINE static inline __attribute__((always_inline))
#define FS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FS_MAX(a, b) ((a) > (b) ? (a) : (b))

#define FS_MAX_RECORD_BYTES (1u << 30)
#define FS_MAX_PARTITIONS (1u << 20)
#define FS_MAX_VARINT_BYTES 10

/* Our buffers have this many spare bytes after their last one, so short keys load as words. */
#define FS_PADDING 32

/* Lets AddressSanitizer see a stray access that stays inside an allocation. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define FS_FORBID(start, bytes) ASAN_POISON_MEMORY_REGION(start, bytes)
#define FS_ALLOW(start, bytes) ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#define FS_GUARD_BYTES 4096
#else
#define FS_FORBID(start, bytes) ((void)0)
#define FS_ALLOW(start, bytes) ((void)0)
#define FS_GUARD_BYTES 0
#endif

typedef enum {
    FS_OK = 0,
    FS_NO_MEMORY,
    FS_IO,          /* A system call failed. */
    FS_CORRUPT,     /* Stored bytes are not what was written. */
    FS_CALLBACK,    /* A callback failed and kept its own account of why. */
    FS_TOO_LARGE,   /* A record is past FS_MAX_RECORD_BYTES. */
    FS_UNSUPPORTED, /* Not a failure: a slower, more general path must take over. */
} fs_status;

typedef struct {
    const uint8_t *data;
    size_t bytes;
} fs_slice;

/* A key followed directly by its value. Borrows `data`. */
typedef struct {
    const uint8_t *data;
    uint32_t key_bytes;
    uint32_t value_bytes;
} fs_record;

/* A growing byte string. Zero it to start; release it with fs_bytes_free. */
typedef struct {
    uint8_t *data;
    size_t bytes;
    size_t capacity;
} fs_bytes;

/* Out of line and by value, so that a caller's fs_bytes can stay in registers. */
__attribute__((noinline, unused)) static fs_bytes fs_bytes_grown(fs_bytes old, size_t more) {
    size_t capacity = FS_MAX(old.bytes + more + 64, old.capacity + old.capacity / 2);
    uint8_t *data = realloc(old.data, capacity);
    if (data)
        FS_FORBID(data + old.bytes, capacity - old.bytes);
    return (fs_bytes){data, old.bytes, capacity};
}

/* Makes room for `more` bytes past the end, and padding. May move `data`. */
FS_ALWAYS_INLINE fs_status fs_bytes_reserve(fs_bytes *self, size_t more) {
    if (FS_UNLIKELY(self->capacity - self->bytes < more + FS_PADDING)) {
        fs_bytes grown = fs_bytes_grown(*self, more);
        if (!grown.data)
            return FS_NO_MEMORY;
        *self = grown;
    }
    FS_ALLOW(self->data + self->bytes, more + FS_PADDING);
    return FS_OK;
}

static inline void fs_bytes_free(fs_bytes *self) {
    free(self->data);
    *self = (fs_bytes){0};
}

/* memcpy that stays inline for the short strings most records are. */
static inline void fs_copy(uint8_t *to, const uint8_t *from, size_t bytes) {
    if (bytes > 96) {
        memcpy(to, from, bytes);
    } else if (bytes > 32) {
        memcpy(to, from, 32);
        memcpy(to + bytes / 2 - 16, from + bytes / 2 - 16, 32);
        memcpy(to + bytes - 32, from + bytes - 32, 32);
    } else if (bytes >= 16) {
        memcpy(to, from, 16);
        memcpy(to + bytes - 16, from + bytes - 16, 16);
    } else if (bytes >= 8) {
        memcpy(to, from, 8);
        memcpy(to + bytes - 8, from + bytes - 8, 8);
    } else if (bytes >= 4) {
        memcpy(to, from, 4);
        memcpy(to + bytes - 4, from + bytes - 4, 4);
    } else if (bytes) {
        to[0] = from[0];
        to[bytes / 2] = from[bytes / 2];
        to[bytes - 1] = from[bytes - 1];
    }
}

static inline fs_status fs_bytes_append(fs_bytes *self, const void *data, size_t bytes) {
    if (fs_bytes_reserve(self, bytes))
        return FS_NO_MEMORY;
    fs_copy(self->data + self->bytes, data, bytes);
    self->bytes += bytes;
    return FS_OK;
}

static inline uint32_t fs_load32(const uint8_t *from) {
    uint32_t value;
    memcpy(&value, from, 4);
    return value;
}

static inline uint64_t fs_load64(const uint8_t *from) {
    uint64_t value;
    memcpy(&value, from, 8);
    return value;
}

typedef uint8_t fs_vector __attribute__((vector_size(16)));
typedef uint64_t fs_word_pair __attribute__((vector_size(16)));

static inline fs_word_pair fs_lanes_below(const uint8_t *from, uint8_t least) {
    fs_vector lanes;
    memcpy(&lanes, from, sizeof lanes);
    return (fs_word_pair)(lanes < least);
}

/* `text` needs no padding. Its steps overlap, so that few of them depend on the length. */
static inline bool fs_has_byte_below(const uint8_t *text, size_t bytes, uint8_t least) {
    fs_word_pair found;
    if (bytes >= 16) {
        found = fs_lanes_below(text, least) | fs_lanes_below(text + bytes - 16, least);
        for (size_t at = 16; at + 16 < bytes; at += 32)
            found |= fs_lanes_below(text + at, least) |
                     fs_lanes_below(text + FS_MIN(at + 16, bytes - 16), least);
    } else if (bytes >= 8) {
        fs_word_pair ends = {fs_load64(text), fs_load64(text + bytes - 8)};
        found = (fs_word_pair)((fs_vector)ends < least);
    } else if (bytes >= 4) {
        uint64_t ends = fs_load32(text) | (uint64_t)fs_load32(text + bytes - 4) << 32;
        found = (fs_word_pair)((fs_vector)(fs_word_pair){ends, ends} < least);
    } else {
        return bytes && FS_MIN(FS_MIN(text[0], text[bytes / 2]), text[bytes - 1]) < least;
    }
    return found[0] | found[1];
}

static inline void fs_store32(uint8_t *to, uint32_t value) {
    memcpy(to, &value, 4);
}

static inline void fs_store64(uint8_t *to, uint64_t value) {
    memcpy(to, &value, 8);
}

/* Writes 7 bits a byte, lowest first. Returns the end. */
static inline uint8_t *fs_varint_put(uint8_t *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

/* Returns the end of the number, or NULL if it does not end before `end`. */
static inline const uint8_t *fs_varint_get(const uint8_t *from, const uint8_t *end,
                                           uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; from < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(*from & 0x7F) << shift;
        if (FS_LIKELY(*from++ < 0x80))
            return from;
    }
    return NULL;
}
#endif
