"""Common immutable values, as a few plain parts. A pickle of one takes ten times as long."""

from cpython.datetime cimport datetime, import_datetime, timedelta
from cpython.object cimport PyObject_TypeCheck, PyTypeObject

from fastshuffle._core.native cimport *
from fastshuffle._core.times cimport datetime_of, micros_of_datetime, micros_of_timedelta

import sys
from datetime import UTC, timezone
from enum import Enum
from functools import lru_cache

from fastshuffle.errors import ShuffleError

import_datetime()


cdef str NUMPY_CODES = "q Q b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 U"

cdef dict modules = sys.modules, codes_by_class = {}


cdef object loaded(str module, str name):
    """Spares an import: until a module is loaded, none of its objects exist."""
    return getattr(found, name, None) if (found := modules.get(module)) else None


cdef uint8_t tag_of(object value) except? 0:
    """Return the tag of an atom, and 0 for any other value."""
    kind = type(value)
    if kind is datetime:
        return FS_VALUE_ZONED_DATETIME if not value.fold and is_plain_zone(value.tzinfo) else 0
    if PyObject_TypeCheck(value, <PyTypeObject *>Enum):  # A combination of flags is no member.
        return FS_VALUE_ENUM if kind._member_map_.get(value._name_) is value else 0
    if kind is loaded("uuid", "UUID"):
        return FS_VALUE_UUID if value.is_safe._value_ is None else 0
    if (code := numpy_codes().get(kind)) is None:
        return 0
    if code in ("f2", "f4") and value != value:  # A signalling NaN turns quiet in a Python float.
        return FS_VALUE_NUMPY_SCALAR if kind(float(value)).tobytes() == value.tobytes() else 0
    return FS_VALUE_NUMPY_SCALAR


cdef bint is_plain_zone(object zone) except -1:
    """Whether its offset, or its key in the time zone database, gives it back."""
    if type(zone) is timezone:
        return zone is UTC or len(zone.__getinitargs__()) == 1
    if type(zone) is not loaded("zoneinfo", "ZoneInfo"):
        return False
    try:
        return zone_of(zone.key) is zone
    except (ShuffleError, TypeError):  # It was read from a file.
        return False


cdef tuple taken_apart(uint8_t tag, object value):
    if tag == FS_VALUE_ZONED_DATETIME:
        zone = value.tzinfo
        name = micros_of_timedelta(zone.utcoffset(None)) if type(zone) is timezone else zone.key
        return micros_of_datetime(value), name
    if tag == FS_VALUE_UUID:
        return (value.int.to_bytes(16),)
    return numpy_scalar(value)


cdef tuple numpy_scalar(object value):
    """Return the code of its type and its value in Python, for a NumPy number or string."""
    cdef str code = numpy_codes().get(type(value))
    if code is None:
        return None
    if code == "U":
        return code, str.__getnewargs__(value)[0]  # `item` and `str` drop final NULs.
    return code, float(value) if code[0] == "f" else int(value)


cdef object put_together(uint8_t tag, tuple parts):
    if tag == FS_VALUE_UUID:
        (raw,) = parts
        return __import__("uuid").UUID(bytes=raw)
    first, second = parts
    if tag == FS_VALUE_ZONED_DATETIME:
        return datetime_of(first, zone_of(second))
    return numpy_class(first)(second)


@lru_cache(1024)
def zone_of(name):
    if not isinstance(name, str):
        return timezone(timedelta(microseconds=name))
    try:
        return __import__("zoneinfo").ZoneInfo(name)
    except (ImportError, LookupError, OSError, ValueError) as error:
        raise ShuffleError(f"the time zone {name!r} is not known on this machine") from error


cdef dict numpy_codes():
    if not codes_by_class and modules.get("numpy"):
        codes_by_class.update({numpy_class(code): code for code in NUMPY_CODES.split()})
    return codes_by_class


@lru_cache
def numpy_class(code):
    if code not in NUMPY_CODES.split():
        raise ShuffleError(f"a stored record is malformed: {code!r:.80} is no type of NumPy scalar")
    return __import__("numpy").dtype(code).type
