"""Sizes up a key or value before it is encoded, which writes a shared part once for each use."""

from fastshuffle._core.keys cimport desc

import sys

cdef enum:
    MAX_DEPTH = 128  # Past what keys and values may have, so this only ends a cycle.
    REMEMBERED_BYTES = 256  # Smaller parts are quicker to measure again.


def least_bytes(whole):
    """Return a floor for its encoded size, and one with its larger shared parts counted once."""
    cdef double distinct_bytes = 0
    cdef double size = measure(whole, 0, {}, &distinct_bytes)
    return size, distinct_bytes


cdef double measure(object part, int depth, dict known, double *distinct_bytes) except -1:
    cdef double size = 1
    kind = type(part)
    if kind is int or kind is float or part is None or depth > MAX_DEPTH:
        distinct_bytes[0] += size
        return size
    if known and (seen := known.get(id(part))):
        return seen[0]
    if kind is str or kind is bytes:
        size += len(part)
        distinct_bytes[0] += size
    else:
        distinct_bytes[0] += size
        for member in members_of(part):
            size += measure(member, depth + 1, known, distinct_bytes)
    if size >= REMEMBERED_BYTES:
        known[id(part)] = size, part  # While it lives, its id is its own.
    return size


cdef object members_of(object part):
    if isinstance(part, (tuple, list, frozenset)):
        return part
    if isinstance(part, dict):
        return [*dict.keys(part), *dict.values(part)]
    if type(part) is desc:
        return ((<desc>part).value,)
    options = getattr(type(part), "__dataclass_params__", None)
    if options is not None and options.frozen:
        fields = sys.modules["dataclasses"].fields(part)
        return [getattr(part, field.name, None) for field in fields if field.compare]
    return ()
