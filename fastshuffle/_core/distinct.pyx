"""Drops repeated keys for the engine backends, as a set does. tables.pyx says what a gauge is."""

cimport cython
from cpython.set cimport PySet_Contains

from fastshuffle._core.decoder cimport Decoder
from fastshuffle._core.keys cimport put_key
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport *
from fastshuffle._core.tables cimport has_earned_room, next_check

from itertools import islice

from fastshuffle.errors import ShuffleError

cdef extern from "key_set.h":
    ctypedef struct fs_key_set:
        fs_bytes keys

    fs_status fs_key_set_frame(fs_bytes *out, fs_slice key)
    fs_status fs_key_set_add(fs_key_set *, fs_slice framed)
    size_t fs_key_set_bytes(const fs_key_set *)
    void fs_key_set_free(fs_key_set *)
    fs_record fs_record_at(const uint8_t *)

cdef enum:
    KEYS_BETWEEN_TRIALS = 1 << 19
    MAX_PLAIN_DEPTH = 8


def thinned(keys, gauge):
    """Yield `keys` without the repeats that a set spots, while it spots enough to pay its way."""
    cdef Py_ssize_t hits = 0, check = next_check(0)
    cdef set seen = set()
    keys = iter(keys)
    for key in keys:
        if PySet_Contains(seen, key):
            hits += 1
            continue
        yield key
        seen.add(key)
        if not has_earned_room(len(seen), hits // 4):
            seen, hits, check = set(), 0, next_check(0)
            yield from islice(keys, KEYS_BETWEEN_TRIALS)
        elif len(seen) == check:
            if gauge(check, check):
                seen, hits = set(), 0
            check = next_check(len(seen))


cdef bint is_plain(object key, int depth) noexcept:
    """Whether it equals another such key only if their encodings are equal."""
    kind = type(key)
    if kind is not tuple or depth == MAX_PLAIN_DEPTH:
        return kind is str or kind is int or kind is bytes or key is None
    for item in <tuple>key:
        if not is_plain(item, depth + 1):
            return False
    return True


def packed(list keys not None):
    """Return `keys` as a KeySet takes them, or None if some must stay objects."""
    cdef fs_bytes encoded = fs_bytes(NULL, 0, 0), out = fs_bytes(NULL, 0, 0)
    try:
        for key in keys:
            encoded.bytes = 0
            if not is_plain(key, 0) or not put_key(&encoded, key, 0):
                return None
            check_memory(fs_key_set_frame(&out, contents(&encoded)))
        return bytes_of(contents(&out))
    finally:
        fs_bytes_free(&encoded)
        fs_bytes_free(&out)


@cython.final
cdef class KeySet:
    """Holds keys as bytes. A set of objects takes three times the memory, and is slower still."""

    cdef fs_key_set c
    cdef Decoder _decoder

    def __cinit__(self):
        self._decoder = Decoder()

    def __dealloc__(self):
        fs_key_set_free(&self.c)

    @property
    def size_bytes(self):
        return fs_key_set_bytes(&self.c)

    def admit(self, bytes keys not None):
        """Add `packed` keys, and return those that were new."""
        cdef size_t at = self.c.keys.bytes
        cdef fs_status status = fs_key_set_add(&self.c, slice_of(keys))
        if status == FS_CORRUPT:
            raise ShuffleError("a block of keys is malformed")
        check_memory(status)
        new = []
        while at < self.c.keys.bytes:
            new.append(self._key_at(&at))
        return new

    def drain(self):
        """Yield all keys, and then free them."""
        cdef size_t at = 0
        while at < self.c.keys.bytes:
            yield self._key_at(&at)
        fs_key_set_free(&self.c)

    cdef object _key_at(self, size_t *at):
        cdef fs_record record = fs_record_at(self.c.keys.data + at[0])
        at[0] = record.data + record.key_bytes - self.c.keys.data
        return self._decoder.key(record, False)
