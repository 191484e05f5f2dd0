"""How each NumPy type is laid out for the C core, and how rows are read back in that layout."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastshuffle._core.columns import Fields, Kind, RowReader
from fastshuffle._core.sources import Source

Array = np.ndarray[Any, Any]

_CHUNK_BYTES = 512 << 10
_STRING_BYTES = 1 << 20
_WIDE_TYPES = {
    Kind.INT: "i8",
    Kind.UINT: "u8",
    Kind.FLOAT: "f8",
    Kind.BOOL: "i8",
    Kind.DATE: "M8[D]",
    Kind.DATETIME: "M8[us]",
    Kind.TIMEDELTA: "m8[us]",
    Kind.NANO_DATETIME: "M8[ns]",
    Kind.NANO_TIMEDELTA: "m8[ns]",
    Kind.TEXT: "u1",
    Kind.BYTES: "u1",
}
_KINDS = {
    "i": Kind.INT,
    "u": Kind.UINT,
    "f": Kind.FLOAT,
    "b": Kind.BOOL,
    "U": Kind.UCS4,
    "S": Kind.PADDED_BYTES,
    **dict.fromkeys(["MY", "MM", "MW", "MD"], Kind.DATE),
    **dict.fromkeys(["Mh", "Mm", "Ms", "Mms", "Mus"], Kind.DATETIME),
    **dict.fromkeys(["mW", "mD", "mh", "mm", "ms", "mms", "mus"], Kind.TIMEDELTA),
    "Mns": Kind.NANO_DATETIME,
    "mns": Kind.NANO_TIMEDELTA,
}


class Buffers(NamedTuple):
    """Some rows of one column, as csrc/column.h describes them. The arrays are of bytes."""

    kind: Kind
    data: Array
    missing: Array | None = None
    offsets: Array | None = None
    width: int = 0


class ColumnType(NamedTuple):
    """`dtype` is what the column comes back as. Without a kind, C cannot hold it."""

    dtype: np.dtype[Any]
    kind: Kind | None

    @classmethod
    def of(cls, dtype: Any) -> "ColumnType":
        dtype = np.dtype(dtype)
        if not dtype.isnative:
            dtype = dtype.newbyteorder("=")
        unit = np.datetime_data(dtype)[0] if dtype.kind in "mM" else ""
        too_wide = dtype.kind == "f" and dtype.itemsize > 8
        return cls(dtype, None if too_wide else _KINDS.get(dtype.kind + unit))

    @property
    def wide(self) -> np.dtype[Any]:
        """The type of the array that C reads and writes."""
        return np.dtype(_WIDE_TYPES[self.kind]) if self.kind in _WIDE_TYPES else self.dtype

    @property
    def has_offsets(self) -> bool:
        return self.kind in (Kind.TEXT, Kind.BYTES)


class FieldTypes(NamedTuple):
    """Of a key or a value: one column, or if `compound` a tuple of them."""

    columns: Sequence[ColumnType] = ()
    compound: bool = False

    @property
    def is_native(self) -> bool:
        return all(column.kind is not None for column in self.columns)


class Rows(NamedTuple):
    """Some rows of one column, read back. `data` has the wide type."""

    type: ColumnType
    data: Array
    missing: Array
    offsets: Array | None


def bytes_of(array: Array) -> Array:
    return np.ascontiguousarray(array).view(np.uint8)


def read_rows(source: Source, keys: FieldTypes, values: FieldTypes) -> Iterator[list[Rows]]:
    """Yield the columns of the keys and then of the values, a stretch at a time, or Misfit."""
    types = [*keys.columns, *values.columns]
    count = max(1, _CHUNK_BYTES // sum(max(each.wide.itemsize, 8) for each in types))
    reader = RowReader(source)
    while next_bytes := reader.next_bytes():
        chunk = [_blank(each, count, max(next_bytes, _STRING_BYTES)) for each in types]
        buffers = list(map(_buffers, chunk))
        filled = reader.read(
            Fields(buffers[: len(keys.columns)], keys.compound, count),
            Fields(buffers[len(keys.columns) :], values.compound, count),
        )
        yield [_first(rows, filled) for rows in chunk]


def _blank(type: ColumnType, count: int, string_bytes: int) -> Rows:
    offsets = np.zeros(count + 1, np.int64) if type.has_offsets else None
    data = np.empty(string_bytes if type.has_offsets else count, type.wide)
    return Rows(type, data, np.zeros(count, bool), offsets)


def _buffers(rows: Rows) -> Buffers:
    assert rows.type.kind is not None
    offsets = None if rows.offsets is None else bytes_of(rows.offsets)
    data = bytes_of(rows.data)
    return Buffers(rows.type.kind, data, bytes_of(rows.missing), offsets, rows.data.itemsize)


def _first(rows: Rows, count: int) -> Rows:
    if rows.offsets is None:
        return Rows(rows.type, rows.data[:count], rows.missing[:count], None)
    data = rows.data[: rows.offsets[count]].copy()  # Whoever keeps it should not keep the rest.
    return Rows(rows.type, data, rows.missing[:count], rows.offsets[: count + 1])
