"""The map side of the engine backends: places records by an engine's rules, in blocks."""

cimport cython
from cpython.object cimport Py_LT, Py_TYPE, PyObject_RichCompareBool
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport INT64_MAX, uint8_t, uint64_t

from fastshuffle._core.keys cimport put_key
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport *

from operator import index

from fastshuffle.errors import RecordError

cdef extern from "partition.h":
    uint64_t fs_partition_hash(fs_slice key)

cdef enum:
    FIRST_BATCH_RECORDS = 4
    MAX_HIDDEN_DEPTH = 8
    MAX_HIDDEN_ITEMS = 64
    MAX_REMEMBERED_KEYS = 1 << 15
    MAX_REMEMBERED_HASHES = 1 << 20


cdef Py_hash_t steady_hash(object key, bint any_tuple) except? -1:
    """PySpark's hash: Python's, but with None, alone or in tuples, the same in every process.

    Without `any_tuple`, a subclass of tuple that has its own hash keeps it.
    """
    cdef uint64_t mixed = 0x345678
    if key is None:
        return 0
    if not isinstance(key, tuple):
        return hash(key)
    if not (type(key) is tuple or any_tuple or type(key).__hash__ is (<object>tuple).__hash__):
        return hash(key)
    for item in key:
        mixed = (mixed ^ <uint64_t>steady_hash(item, any_tuple)) * 1000003 & INT64_MAX
    return mixed ^ <uint64_t>len(key)


cdef class Placement:
    """Gives the partition of a key. For one thread."""

    cdef Py_ssize_t partitions

    def __cinit__(self, Py_ssize_t partitions, *_):
        if partitions < 1:
            raise ValueError(f"the number of partitions must be positive, got {partitions}")
        self.partitions = partitions

    cdef Py_ssize_t of(self, object key) except -1:
        raise NotImplementedError

    def __call__(self, key):
        return self.of(key)


@cython.final
cdef class BySparkHash(Placement):
    cdef Py_ssize_t of(self, object key) except -1:
        cdef Py_ssize_t rest = steady_hash(key, True) % self.partitions
        return rest + self.partitions if rest < 0 else rest


@cython.final
cdef class ByFunction(Placement):
    cdef object function

    def __init__(self, partitions, function):
        self.function = function

    cdef Py_ssize_t of(self, object key) except -1:
        return index(self.function(key) % <object>self.partitions) % <object>self.partitions


@cython.final
cdef class ByRange(Placement):
    """Each bound is the last key of its partition. `function`, if any, gives what is compared."""

    cdef tuple bounds
    cdef object function
    cdef bint ascending

    def __init__(self, partitions, bounds, function, ascending):
        self.bounds, self.function, self.ascending = tuple(bounds), function, ascending
        if len(self.bounds) != partitions - 1:
            raise ValueError(f"{partitions} partitions need {partitions - 1} bounds")

    cdef Py_ssize_t of(self, object key) except -1:
        cdef Py_ssize_t middle, low = 0, high = self.partitions - 1
        if self.function is not None:
            key = self.function(key)
        while low < high:
            middle = (low + high) // 2
            if PyObject_RichCompareBool(self.bounds[middle], key, Py_LT):
                low = middle + 1
            else:
                high = middle
        return low if self.ascending else self.partitions - 1 - low


@cython.final
cdef class ByEncoding(Placement):
    """The same in any process, whatever its hash seed. `fallback` hashes keys with no encoding."""

    cdef object fallback
    cdef dict fallen_back
    cdef fs_bytes encoded

    def __init__(self, partitions, fallback):
        self.fallback, self.fallen_back = fallback, {}

    def __dealloc__(self):
        fs_bytes_free(&self.encoded)

    cdef Py_ssize_t of(self, object key) except -1:
        return self.hash_of(key) % <uint64_t>self.partitions if self.partitions > 1 else 0

    cdef uint64_t hash_of(self, object key) except? 0:
        """A key with no encoding gets just its partition, as equal ones may fall back unequally."""
        if self.fallen_back and (known := self.fallen_back.get(key)) is not None:
            return known
        self.encoded.bytes = 0
        try:
            put_key(&self.encoded, key, 0)
        except (TypeError, RecordError):
            if len(self.fallen_back) == MAX_REMEMBERED_HASHES:
                self.fallen_back.clear()
            known = self.fallen_back[key] = self.fallback(key) % <object>self.partitions
            return known
        return fs_partition_hash(contents(&self.encoded))

    def add_entries(self, pairs, add):
        """Give a Writer's `add` each pair as an entry, of the kind that tables.pyx reads."""
        cdef uint64_t hashed
        for key, value in pairs:
            if type(key) is not str:
                hash(key)  # Some keys have an encoding, but could not be in a dict.
            hashed = self.hash_of(key)
            is_first = type(value) is tuple and len(<tuple>value) and (<tuple>value)[0] is key
            entry = (value,) if is_first else (key, 0, value)
            add(hashed, entry, hashed % <uint64_t>self.partitions)


cdef bint hide_from_collector(object item, int depth) noexcept:
    """Untrack tuples that can be in no cycle. Return whether `item` is such, or is no container.

    The collector would do so itself, but only after held records had set off full collections.
    """
    cdef Py_ssize_t at
    if type(item) is not tuple or depth == MAX_HIDDEN_DEPTH or len(<tuple>item) > MAX_HIDDEN_ITEMS:
        return not PyType_IS_GC(Py_TYPE(item))
    if PyObject_GC_IsTracked(item):
        for at in range(len(<tuple>item)):
            if not hide_from_collector((<tuple>item)[at], depth + 1):
                return False
        PyObject_GC_UnTrack(<void *>item)
    return True


def scatter(
    items, Placement placement not None, dumps, Py_ssize_t batch_bytes, *,
    bint share_keys=False, str shape="flat",
):
    """Yield (partition, block), holding records worth about `batch_bytes` of blocks at a time.

    A block is `dumps` of a list, or without `dumps` that list. Its `shape` is "pairs", "flat" for
    keys and values in turn, or "keys" if the items are just keys. With `share_keys`, the first of
    equal keys may stand for the others, so that it is placed and pickled once.
    """
    cdef Py_ssize_t partition, size, held = 0, hits = 0
    cdef Py_ssize_t limit = -1 if dumps is None else FIRST_BATCH_RECORDS
    cdef list bucket, buckets = [None] * placement.partitions, used = []
    cdef dict seen = {} if share_keys else None
    cdef bint paired = shape == "pairs", has_values = shape != "keys"
    items, value = iter(items), None
    while True:
        for key in items:
            if has_values:
                key, value = key
            if seen is None:
                partition = placement.of(key)
            elif (known := seen.get(key)) is not None:
                key, partition = <tuple>known
                hits += 1
            else:
                partition = placement.of(key)
                seen[key] = key, partition
                if len(seen) == MAX_REMEMBERED_KEYS:
                    seen, hits = {} if hits > 2 * MAX_REMEMBERED_KEYS else None, 0
            bucket = buckets[partition]
            if bucket is None:
                bucket = buckets[partition] = []
                used.append(partition)
            hide_from_collector(key, 0)
            hide_from_collector(value, 0)
            bucket.append((key, value) if paired else key)
            if has_values and not paired:
                bucket.append(value)
            held += 1
            if held == limit:
                break
        size = 1
        for partition in used:
            block, buckets[partition] = buckets[partition], None
            if dumps is not None:
                block = dumps(block)
                size += len(block)
            yield partition, block
        if held != limit:
            return
        if seen and size > 1024 * held:  # The keys may be what is large.
            seen.clear()
        limit, held, used = max(1, min(4 * held, held * batch_bytes // size)), 0, []


def keyed(items, function):
    """Yield (function(item), item). Unlike `map`, this fails if `function` raises StopIteration."""
    for item in items:
        yield function(item), item


def first_two(items):
    """Yield the first two fields of each item as a pair."""
    for item in items:
        yield item if type(item) is tuple and len(<tuple>item) == 2 else (item[0], item[1])


def sample_candidates(items, key, draw, double wanted, Py_ssize_t known_total):
    """Count `items`, and list (draw(), key(item)) for those that a larger whole's sample may hold.

    That sample is of the items whose draw is below `wanted` over the size of the whole, which
    is at least `known_total` and at least this count.
    """
    cdef Py_ssize_t count = 0
    cdef double drawn
    kept = []
    for item in items:
        count += 1
        drawn = draw()
        if drawn < wanted / max(count, known_total):
            kept.append((drawn, key(item)))
    return count, [each for each in kept if each[0] < wanted / max(count, known_total)]


def framed_texts(bytes data not None):
    """Return the whole texts that `data` starts with, and the bytes that they take.

    Each is UTF-8 after its length, a big-endian int32. A negative length ends them.
    """
    cdef fs_slice rest = slice_of(data)
    cdef const uint8_t *at
    cdef size_t length
    texts = []
    while rest.bytes >= 4:
        at = rest.data
        length = <size_t>at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3]
        if at[0] >= 0x80 or length > rest.bytes - 4:
            break
        texts.append(PyUnicode_DecodeUTF8(<const char *>at + 4, length, NULL))
        rest = fs_slice(at + 4 + length, rest.bytes - 4 - length)
    return texts, len(data) - rest.bytes
