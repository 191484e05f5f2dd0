"""Drops repeated keys for the engine backends, as a set does. tables.pyx says what a gauge is."""

from cpython.object cimport PyObject
from cpython.set cimport PySet_Contains

from fastshuffle._core.tables cimport has_earned_room, next_check

from itertools import islice

cdef extern from *:
    """
    #define fs_set_home(set, hash) \
        (((PySetObject *)(set))->table + ((hash) & ((PySetObject *)(set))->mask))
    """
    ctypedef struct setentry:
        PyObject *key

    setentry *fs_set_home(object, Py_hash_t)
    void __builtin_prefetch(const void *)

cdef enum:
    GROUP_KEYS = 64
    KEYS_BETWEEN_TRIALS = 1 << 19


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


def admit(set seen not None, list keys not None):
    """Add `keys` to `seen`, and return those that were new."""
    cdef Py_hash_t hashes[GROUP_KEYS]
    cdef Py_ssize_t at, before, start
    cdef list group, new = []
    for start in range(0, len(keys), GROUP_KEYS):
        group = keys[start : start + GROUP_KEYS]
        # A large set misses the cache twice for each key, so ask for both places ahead.
        for at in range(len(group)):
            hashes[at] = hash(group[at])
        for at in range(len(group)):
            __builtin_prefetch(fs_set_home(seen, hashes[at]))
        for at in range(len(group)):
            __builtin_prefetch(fs_set_home(seen, hashes[at]).key)
        for key in group:
            before = len(seen)
            seen.add(key)
            if len(seen) > before:
                new.append(key)
    return new
