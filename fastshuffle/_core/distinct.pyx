"""Drops repeated keys for the engine backends, as a set does. tables.pyx says what a gauge is."""

from cpython.object cimport PyObject
from cpython.set cimport PySet_Contains

from fastshuffle._core.tables cimport has_earned_room, next_check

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


def thinned(keys, gauge):
    """Yield `keys` without the repeats that a set worth keeping can spot."""
    cdef Py_ssize_t hits = 0, check = next_check(0)
    cdef set seen = set()
    for key in keys:
        if PySet_Contains(seen, key):
            hits += 1
            continue
        if has_earned_room(len(seen), hits):
            seen.add(key)
            if len(seen) == check:
                if gauge(check, check):
                    seen.clear()
                check = next_check(len(seen))
        yield key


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
