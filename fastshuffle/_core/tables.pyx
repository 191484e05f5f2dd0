"""The reduce side of the engine backends: groups and folds any hashable keys, as a dict does.

What does not fit in dicts becomes entries for a Writer, keyed by hash: (hash, (key, side, value)),
or with `~side` and a list of values. `==` then tells apart the keys that share a hash. Where groups
are listed, an entry may be just (value,), for a tuple that starts with its key.
A `gauge(entries, records)` says whether dicts of that size, fed that many records, are full.
"""

cimport cython
from cpython.datetime cimport date, datetime, import_datetime
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport Py_EQ, PyObject, PyObject_RichCompareBool

from fastshuffle._core.buckets cimport steady_hash
from fastshuffle._core.encoder cimport Encoder
from fastshuffle._core.keys cimport desc

import_datetime()

cdef enum:
    ENTRY_VALUES = 256
    MIN_ENTRIES = 32  # For each fill of the tables, so that an entry is a small share of memory.
    LISTED_BYTES = 4 * 1024 * 1024
    MAX_KEY_DEPTH = 16


def overflow(batches, list tables not None, gauge):
    """Group `batches` of (side, pairs) in `tables`, a dict for each side.

    If they do not fit, yield all of them as entries instead. Without `gauge`, they always fit.
    """
    cdef Py_ssize_t held = 0, check = next_check(0)
    cdef bint overflowed = False, direct = False
    cdef dict table
    cdef PyObject *values
    for side, pairs in batches:
        table = tables[side]
        for key, value in pairs:
            if direct:
                yield steady_hash(key, False), (key, side, value)
                continue
            values = PyDict_GetItemWithError(table, key)
            if values:
                (<list>values).append(value)
            else:
                table[key] = [value]
            held += 1
            if held == check and gauge is not None:
                direct = len(table) > MAX_TABLE_KEYS
                if direct or gauge(held, held):
                    yield from drain(tables, held)
                    overflowed, held = True, 0
                check = next_check(held)
    if overflowed:
        yield from drain(tables, held)


def drain(list tables not None, Py_ssize_t held):
    cdef Py_ssize_t start, step = min(held // MIN_ENTRIES + 1, <Py_ssize_t>ENTRY_VALUES)
    cdef list values
    for side, table in enumerate(tables):
        for key, values in (<dict>table).items():
            hashed = steady_hash(key, False)
            for start in range(0, len(values), step):
                yield hashed, (key, ~side, values[start : start + step])
        table.clear()


def groups_in_tables(list tables not None):
    """Yield (key, a list of values for each side)."""
    cdef dict keys = {}
    for table in tables:
        keys.update(table)
    for key in keys:
        yield key, [table.get(key) or [] for table in tables]


@cython.final
cdef class StoredValues:
    """One key's values on one side, picked from entries that are in scratch space."""

    cdef object entries, key
    cdef Py_ssize_t side, count

    def __cinit__(self, entries, key, Py_ssize_t side, Py_ssize_t count):
        self.entries, self.key, self.side, self.count = entries, key, side, count

    def __len__(self):
        return self.count

    def __iter__(self):
        cdef Py_ssize_t side
        for key, side, value in self.entries:
            if side == self.side or side == ~self.side:
                if PyObject_RichCompareBool(key, self.key, Py_EQ):
                    if side < 0:
                        yield from value
                    else:
                        yield value

    def __reduce__(self):
        return list, (), None, iter(self)


cdef list stored_groups(object entries, Py_ssize_t sides):
    cdef Py_ssize_t side
    cdef dict counts = {}
    cdef list found, groups = []
    for key, side, value in entries:
        if not key == key:  # No later pass could find it again.
            groups.append((key, no_values(sides)))
            add_value(groups[len(groups) - 1][1], side, value)
            continue
        found = counts.get(key)
        if found is None:
            found = counts[key] = [0] * sides
        if side < 0:
            found[~side] += len(value)
        else:
            found[side] += 1
    for key, found in counts.items():
        stored = [StoredValues(entries, key, side, found[side]) for side in range(sides)]
        groups.append((key, [listed_if_small(values) for values in stored]))
    return groups


cdef object listed_if_small(StoredValues values):
    """A join reads one side again for each value of the other."""
    if values.count > ENTRY_VALUES:
        return values
    size_bytes, listed, encoder = 0, [], Encoder([])
    for value in values:
        size_bytes += len(encoder.encode(value))
        if listed and size_bytes > LISTED_BYTES:
            return values
        listed.append(value)
    return listed


cdef inline list no_values(Py_ssize_t sides):
    cdef Py_ssize_t _
    return [[]] if sides == 1 else [[] for _ in range(sides)]


cdef inline int add_value(list lists, Py_ssize_t side, object value) except -1:
    if side < 0:
        (<list>lists[~side]).extend(value)
    else:
        (<list>lists[side]).append(value)
    return 0


cdef inline object key_of(tuple entry):
    return entry[0] if len(entry) > 1 else entry[0][0]


def groups_in_entries(by_hash, Py_ssize_t sides, bint listed=False):
    """Yield (key, values for each side), given a Reader's groups of entries.

    Unless they are to be `listed`, the values of a large group stay in scratch space.
    """
    cdef Py_ssize_t side
    cdef list lists, found
    cdef dict others
    cdef tuple entry
    for _, entries in by_hash:
        if type(entries) is not list:
            if not listed:
                yield from stored_groups(entries, sides)
                continue
            entries = list(entries)
        first, lists, others = key_of((<list>entries)[0]), no_values(sides), None
        for entry in <list>entries:
            key, value = key_of(entry), entry[len(entry) - 1]
            side = entry[1] if len(entry) > 1 else 0
            if PyObject_RichCompareBool(key, first, Py_EQ):
                found = lists
            else:
                others = others or {}
                found = others.setdefault(key, no_values(sides))
            add_value(found, side, value)
        yield first, lists
        if others:
            yield from others.items()


def wrapped(groups, wrap, bint several=False):
    """Yield (key, wrap(values)), or with `several` sides a tuple of those in place of one."""
    cdef list lists
    for key, lists in groups:
        if several:
            yield key, tuple([wrap(values) for values in lists])
        elif wrap is list and type(lists[0]) is list:
            yield key, lists[0]
        else:
            yield key, wrap(lists[0])


def joined(groups, bint keep_left, bint keep_right):
    """Yield (key, (left, right)). A kept side's unmatched values are paired with None."""
    cdef list lists
    for key, lists in groups:
        lefts, rights = lists[0], lists[1]
        if not lefts:
            if not keep_right:
                continue
            lefts = (None,)
        elif not rights:
            if not keep_left:
                continue
            rights = (None,)
        for left in lefts:
            for right in rights:
                yield key, (left, right)


cdef dict roomy_table():
    """A dict that has only seen str keys stores no hashes, so each probe visits a key."""
    cdef dict table = {None: None}
    del table[None]
    return table


cdef inline bint fold_into(dict table, object key, object value, object merge) except -1:
    """Return False if `table` lacks the key."""
    cdef PyObject *known = PyDict_GetItemWithError(table, key)
    if known and merge is not None:
        so_far = <object>known
        table[key] = merge(so_far, value)
    return known != NULL


def fold(pairs, merge, gauge):
    """Yield (dict, whether it is the last) of each key's values merged, or else its first."""
    cdef Py_ssize_t records = 0, check = next_check(0)
    cdef dict table = roomy_table()
    for key, value in pairs:
        if merge is None:
            table.setdefault(key, value)
        elif not fold_into(table, key, value, merge):
            table[key] = value
        records += 1
        if records == check:
            if gauge(len(table), records):
                yield table, False
                table.clear()
                table, records = roomy_table(), 0
            check = next_check(records)
    yield table, True


def fold_partly(pairs, create, merge, gauge):
    """Yield each key's `create(first value)`, merged with some of the rest, and so on in order.

    Keys that find no room in the dict go straight through.
    """
    cdef Py_ssize_t records = 0, hits = 0, check = next_check(0)
    cdef dict table = roomy_table()
    for key, value in pairs:
        if fold_into(table, key, value, merge):
            hits += 1
        elif has_earned_room(len(table), hits):
            table[key] = value if create is None else create(value)
        else:
            yield key, value if create is None else create(value)
            continue
        records += 1
        if records == check:
            if gauge(len(table), records):
                yield from table.items()
                table, records = roomy_table(), 0
            check = next_check(records)
    yield from table.items()


def folded(groups, merge):
    """Yield (key, its values merged in order)."""
    cdef list lists
    for key, lists in groups:
        values = iter(lists[0])
        so_far = next(values)
        if merge is not None:
            for value in values:
                so_far = merge(so_far, value)
        yield key, so_far


cdef int has_shape(object key, list shapes, Py_ssize_t place, int depth) except -1:
    """Whether `key` is of the kind that `shapes[place]` has seen, one with a total order."""
    cdef Py_ssize_t inner
    kind = type(key)
    if kind is int or kind is bool or (kind is float and <double>key == <double>key):
        kind = int
    elif kind is tuple and depth < MAX_KEY_DEPTH:
        if place == len(shapes):
            shapes.append([])
        if type(shapes[place]) is not list:
            return False
        for inner in range(len(<tuple>key)):
            if not has_shape((<tuple>key)[inner], shapes[place], inner, depth + 1):
                return False
        return True
    elif not (kind is str or kind is bytes or kind is date):
        if kind is not datetime or key.tzinfo is not None:
            return False
    if place == len(shapes):
        shapes.append(kind)
    return shapes[place] is kind


def sortable(items, function, bint ascending, list refused not None):
    """Yield pairs for a Writer while its order is sure to be Python's, errors included.

    The item that ends this goes in `refused`. A pair is (function(item), item), or without
    `function` the item itself.
    """
    cdef list shapes = []
    for item in items:
        key, value = item if function is None else (function(item), item)
        if not has_shape(key, shapes, 0, 0):
            refused.append(item)
            return
        yield key if ascending else desc(key), value


def ascending_keys(pairs):
    """Undo the `desc` around each pair's key."""
    cdef desc key
    for key, value in pairs:
        yield key.value, value
