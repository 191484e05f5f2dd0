"""Encodes keys so that equal keys get equal bytes, and byte order is Python's order."""

cimport cython
from cpython.datetime cimport date, datetime, import_datetime, time, timedelta
from libc.stdint cimport int64_t, uint8_t

from fastshuffle._core.atoms cimport loaded, numpy_scalar
from fastshuffle._core.native cimport *
from fastshuffle._core.numbers cimport put_decimal_key, put_ratio_key, put_whole_key
from fastshuffle._core.scalars cimport *
from fastshuffle._core.times cimport *

import sys
from enum import Enum

from fastshuffle.errors import RecordError

import_datetime()

cdef enum:
    MAX_DEPTH = 100
    LONG = 2  # In place of whether a key is exact: it was given up, to be measured first.
    MEASURED = 1024  # Added to the depth from then on.

ATTOSECONDS_IN_MICRO = 10**12
ATTOSECONDS_IN = {"ns": 10**9, "ps": 10**6, "fs": 10**3, "as": 1}


@cython.final
@cython.freelist(8)
cdef class desc:
    """Wraps a key, or a part of one, so that it sorts in descending order."""

    def __cinit__(self, value):
        self.value = value

    def __repr__(self):
        return f"desc({self.value!r})"

    def __reduce__(self):
        return desc, (self.value,)

    def __hash__(self):
        return hash((desc, self.value))

    def __eq__(self, other):
        return self.value == (<desc>other).value if type(other) is desc else NotImplemented

    def __lt__(self, other):
        return (<desc>other).value < self.value if type(other) is desc else NotImplemented

    def __le__(self, other):
        return (<desc>other).value <= self.value if type(other) is desc else NotImplemented


def encode_key(key):
    """Return the bytes that stand for `key`."""
    cdef fs_bytes out = fs_bytes(NULL, 0, 0)
    try:
        put_key(&out, key, 0)
        return bytes_of(contents(&out))
    finally:
        fs_bytes_free(&out)


cdef int put_key(fs_bytes *out, object key, int depth) except -1:
    """Append `key`. Return whether decoding gives it back exactly, types included."""
    cdef int64_t small
    cdef size_t start = out.bytes
    cdef int exact = True
    kind = type(key)
    if kind is str:
        put_str(out, key)
    elif kind is int:
        if not fits_int64(key, &small):
            put_whole_key(out, key)
            return key.bit_length() <= 64
        advance_to(out, fs_key_put_int(room_for_scalar(out), small))
    elif kind is tuple:
        exact = put_items(out, FS_KEY_TUPLE, key, depth)
    elif kind is float:
        return put_float(out, key)
    elif kind is bytes:
        put_string(out, FS_KEY_BYTES, slice_of(<bytes>key))
    elif key is None:
        put_byte(out, FS_KEY_NONE)
    elif kind is desc:
        exact = put_reversed(out, (<desc>key).value, depth)
    elif kind is list:
        exact = put_items(out, FS_KEY_LIST, tuple(<list>key), depth)
    elif kind is bool:
        advance_to(out, fs_key_put_int(room_for_scalar(out), key is True))
        return False
    else:
        exact = put_other(out, key, depth)
    return put_measured(out, key, start) if exact == LONG and depth == 0 else exact


cdef int put_measured(fs_bytes *out, object key, size_t start) except -1:
    from fastshuffle._core.expansion import least_bytes

    cdef int exact = LONG
    if least_bytes(key)[0] <= FS_MAX_RECORD_BYTES:
        out.bytes = start
        exact = put_key(out, key, MEASURED)
    if exact == LONG:
        raise RecordError("a key is larger than the limit of 1 GiB for a record")
    return exact


cdef inline int put_string(fs_bytes *out, uint8_t tag, fs_slice text) except -1:
    return check_memory(fs_key_append_headed(out, tag, text.data, text.bytes))


cdef inline int put_str(fs_bytes *out, object text) except -1:
    if PyUnicode_IS_COMPACT_ASCII(text):
        return put_string(out, FS_KEY_STR, ascii_of(text))
    encoded = utf8_of(text)
    return put_string(out, FS_KEY_STR, slice_of(encoded))


cdef int put_float(fs_bytes *out, double number) except -1:
    cdef uint8_t *end = fs_key_put_double(room_for_scalar(out), number)
    if end:
        advance_to(out, end)
    else:
        put_whole_key(out, int(<object>number))
    return fs_key_keeps_double(number)


cdef inline int check_nesting(int depth) except -1:
    if depth & (MEASURED - 1) >= MAX_DEPTH:
        raise RecordError(f"a key contains itself, or is nested more than {MAX_DEPTH} deep")
    return 0


cdef int put_items(fs_bytes *out, uint8_t tag, tuple items, int depth) except -1:
    cdef int exact = True
    check_nesting(depth)
    put_byte(out, tag)
    for item in items:
        exact &= put_key(out, item, depth + 1)
        if out.bytes > UNMEASURED_BYTES and (depth < MEASURED or out.bytes >> 31):
            return LONG
    put_byte(out, FS_KEY_END)
    return exact


cdef int put_reversed(fs_bytes *out, object key, int depth) except -1:
    check_nesting(depth)
    put_byte(out, FS_KEY_DESC)
    cdef size_t start = out.bytes
    if put_key(out, key, depth + 1) == LONG:
        return LONG
    check_memory(fs_key_reverse(out, start))
    return False


cdef int put_frozenset(fs_bytes *out, object members, int depth) except -1:
    check_nesting(depth)
    put_byte(out, FS_KEY_FROZENSET)
    cdef size_t start = out.bytes
    encoded = []
    for member in members:
        if put_key(out, member, depth + 1) == LONG:
            return LONG
        encoded.append(bytes_of(fs_slice(out.data + start, out.bytes - start)))
        out.bytes = start
    joined = b"".join(sorted(encoded))
    put_slice(out, slice_of(joined))
    return put_byte(out, FS_KEY_END)


cdef int put_time(fs_bytes *out, uint8_t tag, micros, attoseconds=0) except -1:
    put_byte(out, tag)
    put_whole_key(out, micros)
    advance_to(out, fs_key_put_attoseconds(room_for_scalar(out), attoseconds))
    return 0


cdef int put_clock(fs_bytes *out, uint8_t naive_tag, key, micros, attoseconds) except -1:
    """An aware time is compared in UTC, under the tag after its naive kind's."""
    offset = key.utcoffset()
    if offset is None:
        return put_time(out, naive_tag, micros, attoseconds)
    return put_time(out, naive_tag + 1, micros - micros_of_timedelta(offset), attoseconds)


cdef int put_numpy_time(fs_bytes *out, numpy, key) except -1:
    cdef bint is_span = isinstance(key, numpy.timedelta64)
    unit, step = numpy.datetime_data(key.dtype)
    if numpy.isnat(key):
        return put_byte(out, FS_KEY_NONE)
    if is_span and unit in ("Y", "M", "generic"):
        raise TypeError(f"a timedelta64[{unit}] has no fixed length, so it cannot be a key")
    if not is_span and unit in ("Y", "M", "W", "D"):
        return put_time(out, FS_KEY_DATE, int(key.astype("M8[D]").astype("i8")))
    per_unit = ATTOSECONDS_IN.get(unit) or (
        int(numpy.timedelta64(1, unit).astype("m8[us]").astype("i8")) * ATTOSECONDS_IN_MICRO
    )
    micros, rest = divmod(int(key.astype("i8")) * step * per_unit, ATTOSECONDS_IN_MICRO)
    return put_time(out, FS_KEY_TIMEDELTA if is_span else FS_KEY_DATETIME, micros, rest)


cdef int put_numpy(fs_bytes *out, numpy, key, int depth) except -1:
    if isinstance(key, (numpy.datetime64, numpy.timedelta64)):
        return put_numpy_time(out, numpy, key)
    if isinstance(key, numpy.longdouble):
        if not numpy.isfinite(key):
            return put_float(out, float(key))
        numerator, denominator = key.as_integer_ratio()
        return put_ratio_key(out, numerator, denominator)
    if isinstance(key, (numpy.complexfloating, numpy.void)):
        raise unsupported(key)
    if isinstance(key, bytes):  # `item` drops final NULs.
        return put_key(out, bytes.__getnewargs__(key)[0], depth)
    return put_key(out, key.item(), depth)


cdef bint is_loaded_instance(key, str module, str name) except -1:
    return isinstance(key, loaded(module, name) or ())


cdef object unsupported(key):
    kind = type(key)
    name = kind.__qualname__
    if kind.__module__ not in ("builtins", "__main__"):
        name = f"{kind.__module__}.{name}"
    return TypeError(
        f"a key cannot be, or contain, an object of type {name}: use None, numbers, str, bytes, "
        "dates and times, UUID, enums, or tuples, lists, frozensets or frozen dataclasses of those"
    )


cdef tuple class_name(kind):
    return kind.__module__, kind.__qualname__


cdef object as_builtin(key):
    """The plain value of a subclass of a built-in, unless it has its own idea of equality."""
    for base in (int, float, str, bytes, tuple, list, frozenset):
        if isinstance(key, base) and type(key).__eq__ is base.__eq__:
            return base(key) if base is list or base is frozenset else base.__getnewargs__(key)[0]
    raise unsupported(key)


cdef int put_other(fs_bytes *out, object key, int depth) except -1:
    kind = type(key)
    if kind is datetime and key.tzinfo is None:
        put_byte(out, FS_KEY_DATETIME)
        advance_to(out, fs_key_put_int(room_for_scalar(out), micros_of_datetime(key)))
        return not key.fold
    if scalar := numpy_scalar(key):
        put_key(out, scalar[1], depth)
    elif kind is datetime:
        put_clock(out, FS_KEY_DATETIME, key, micros_of_datetime(key), 0)
    elif isinstance(key, datetime):
        if key != key:  # pandas.NaT
            put_byte(out, FS_KEY_NONE)
        else:
            below = getattr(key, "nanosecond", 0) * ATTOSECONDS_IN["ns"]
            put_clock(out, FS_KEY_DATETIME, key, micros_of_datetime(key), below)
    elif isinstance(key, date):
        put_time(out, FS_KEY_DATE, days_of(key))
        return kind is date
    elif isinstance(key, time):
        put_clock(out, FS_KEY_TIME, key, micros_of_time(key), 0)
    elif isinstance(key, timedelta):
        below = getattr(key, "nanoseconds", 0) * ATTOSECONDS_IN["ns"]
        put_time(out, FS_KEY_TIMEDELTA, micros_of_timedelta(key), below)
    elif kind is frozenset:
        return put_frozenset(out, key, depth)
    elif is_loaded_instance(key, "numpy", "generic"):
        put_numpy(out, sys.modules["numpy"], key, depth)
    elif is_loaded_instance(key, "decimal", "Decimal"):
        put_decimal_key(out, key)
    elif is_loaded_instance(key, "uuid", "UUID"):
        put_byte(out, FS_KEY_UUID)
        raw = key.bytes
        put_slice(out, slice_of(raw))
        return kind is sys.modules["uuid"].UUID
    elif is_loaded_instance(key, "fractions", "Fraction"):
        put_ratio_key(out, key.numerator, key.denominator)
    elif isinstance(key, Enum) and not isinstance(key, (int, float, str, bytes, tuple)):
        # A combination of flags may have no name.
        named = class_name(kind) + (key._name_ or key.value,)
        return put_items(out, FS_KEY_ENUM, named, depth) & LONG
    elif hasattr(kind, "__dataclass_params__") and kind.__dataclass_params__.frozen:
        if not kind.__dataclass_params__.eq:
            raise unsupported(key)
        fields = sys.modules["dataclasses"].fields(key)
        compared = tuple([getattr(key, field.name) for field in fields if field.compare])
        return put_items(out, FS_KEY_DATACLASS, class_name(kind) + compared, depth) & LONG
    else:
        return put_key(out, as_builtin(key), depth) & LONG
    return False
