"""Turns records into columns, refusing what Arrow's inference would silently change."""

from cpython.long cimport PyLong_AsLongLongAndOverflow

import reprlib
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from fastshuffle._core.streamed import Streamed
from fastshuffle.errors import OutputError

# A subclass comes before its base.
cdef tuple SCALARS = (bool, int, float, str, bytes, Decimal, datetime, date, time, timedelta)


cdef class Column:
    """Remembers the type of the values seen at one place in the records."""

    cdef str name
    cdef object kind
    cdef Column items
    cdef dict fields

    def __init__(self, str name):
        self.name = name

    cdef object admit(self, value):
        """Return `value` as Arrow should see it."""
        cdef int overflow
        kind = type(value)
        if kind is int:
            PyLong_AsLongLongAndOverflow(value, &overflow)
            if overflow:
                self.refuse(value, "is outside 64-bit integers")
        if value is None or (kind is self.kind and (kind is int or kind is str or kind is float)):
            return value
        if isinstance(value, dict):
            self.expect(dict, value)
            if self.fields is None:
                self.fields = {name: Column(f"{self.name}.{name}") for name in names_of(value)}
            if (<dict>value).keys() != self.fields.keys():
                self.refuse(value, f"lacks or adds to the earlier fields {list(self.fields)}")
            return {name: (<Column>field).admit(value[name]) for name, field in self.fields.items()}
        if isinstance(value, (list, tuple, Streamed)):
            self.expect(list, value)
            if self.items is None:
                self.items = Column(f"{self.name}[]")
            return [self.items.admit(item) for item in value]
        if getattr(getattr(value, "dtype", None), "kind", "O") in "biufU":  # NumPy's.
            return self.admit(value.tolist())
        for kind in SCALARS:
            if isinstance(value, kind):
                break
        else:
            self.refuse(value, f"is a {type(value).__name__}, which Parquet has no type for")
        if (kind is datetime or kind is time) and value.utcoffset() is not None:
            if kind is time:
                self.refuse(value, "is a time of day with a zone, which Parquet has no type for")
            kind, value = "datetime with a zone", value.astimezone(UTC)
        self.expect(kind, value)
        return value

    cdef int expect(self, kind, value) except -1:
        if self.kind is None:
            self.kind = kind
        elif self.kind != kind:
            earlier = getattr(self.kind, "__name__", self.kind)
            self.refuse(value, f"follows values of type {earlier}")
        return 0

    cdef int refuse(self, value, str cause) except -1:
        raise OutputError(
            f"cannot write Parquet: {reprlib.repr(value)} in column {self.name!r} {cause}. "
            "Convert it. The jsonl format can hold mixed types and integers of any size"
        )


cdef list names_of(record):
    if not record or not all([isinstance(name, str) for name in record]):
        raise OutputError(
            f"cannot write {reprlib.repr(record)} as Parquet: a dict needs fields named by strings"
        )
    return list(record)


cdef int spread(value, list cells) except -1:
    if isinstance(value, tuple):
        for item in <tuple>value:
            spread(item, cells)
    else:
        cells.append(value)
    return 0


cdef list spread_names(str name, value):
    cdef list cells = []
    spread(value, cells)
    return [f"{name}_{n}" for n in range(len(cells))] if isinstance(value, tuple) else [name]


cdef class Splitter:
    """Splits records like `first` into columns.

    A dict's fields are its columns. A pair has "key" and "value", any other tuple has
    "field_0" and so on, and the rest has "value". Nested tuples are spread out.
    """

    cdef list names
    cdef list columns
    cdef bint named

    def __init__(self, first):
        self.named = isinstance(first, dict)
        if self.named:
            self.names = names_of(first)
        elif isinstance(first, tuple) and len(first) == 2:
            self.names = spread_names("key", first[0]) + spread_names("value", first[1])
        else:
            self.names = spread_names("field" if isinstance(first, tuple) else "value", first)
        if not self.names:
            raise OutputError(f"cannot write {first!r} as Parquet: it has no fields")
        self.columns = [Column(name) for name in self.names]

    def split(self, records):
        cdef Py_ssize_t n, width = len(self.names)
        cdef list cells, values = [[] for _ in range(width)]
        for record in records:
            cells = []
            if not self.named:
                if not isinstance(record, dict):
                    spread(record, cells)
            elif isinstance(record, dict) and len(<dict>record) == width:
                cells = [record[name] for name in self.names if name in record]
            if len(cells) != width:
                raise OutputError(
                    f"cannot write {reprlib.repr(record)} as Parquet: earlier rows have the "
                    f"fields {self.names}. The jsonl format can hold both"
                )
            for n in range(width):
                (<list>values[n]).append((<Column>self.columns[n]).admit(cells[n]))
        return dict(zip(self.names, values))
