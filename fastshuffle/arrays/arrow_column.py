"""An Arrow array as a column, and rows that were read back as an Arrow array."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from fastshuffle._core.columns import Kind
from fastshuffle.arrays.layout import Buffers, ColumnType, Rows, bytes_of
from fastshuffle.arrays.numpy_column import NumpyColumn

_STRING_KINDS = {
    **dict.fromkeys(["string", "large_string", "string_view"], Kind.TEXT),
    **dict.fromkeys(["binary", "large_binary", "binary_view", "fixed_size_binary"], Kind.BYTES),
}
_LARGE_STRINGS = {Kind.TEXT: pa.large_string(), Kind.BYTES: pa.large_binary()}
_OFFSET_TYPES: dict[Any, np.dtype[Any]] = {
    **dict.fromkeys([pa.string(), pa.binary()], np.dtype("i4")),
    **dict.fromkeys(_LARGE_STRINGS.values(), np.dtype("i8")),
}
_SAMPLE_ROWS = 64


def arrow_column(given: Any) -> "ArrowColumn":
    if isinstance(given, pa.Table | pa.RecordBatch):
        raise TypeError("Columns takes arrays, not a table: give a tuple of its columns")
    if not isinstance(given, pa.Array | pa.ChunkedArray):
        is_stream = hasattr(given, "__arrow_c_stream__")
        given = pa.chunked_array(given) if is_stream else pa.array(given)
    return ArrowColumn(given)


def plain_type(type: Any) -> Any:
    return type.value_type if pa.types.is_dictionary(type) else type


def converted(array: Any, type: Any) -> Any:
    """Cast, in the usual cases without Arrow's compute library, which takes 8 MiB to load."""
    if array.type == type:
        return array
    if {array.type, type} in ({pa.string(), pa.large_string()}, {pa.binary(), pa.large_binary()}):
        valid, offsets, data = array.buffers()
        if len(array) and data is not None and data.size < 1 << 31:
            old, count = _OFFSET_TYPES[array.type], len(array) + 1
            # From a whole byte of the validity bits on.
            skipped, start = divmod(array.offset, 8)
            ends = np.frombuffer(offsets, old, start + count, 8 * skipped * old.itemsize)
            buffers = [valid and valid[skipped:], pa.py_buffer(ends.astype(_OFFSET_TYPES[type]))]
            return pa.Array.from_buffers(type, len(array), [*buffers, data], offset=start)
    return array.cast(type, memory_pool=pa.system_memory_pool())


def column_type(type: Any) -> ColumnType:
    type, types = plain_type(type), pa.types
    if kind := _STRING_KINDS.get(str(type).partition("[")[0]):
        return ColumnType(np.dtype(object), kind)
    if types.is_date(type):
        return ColumnType.of("M8[D]")
    if types.is_duration(type) or (types.is_timestamp(type) and type.tz is None):
        return ColumnType.of(f"{'m' if types.is_duration(type) else 'M'}8[{type.unit}]")
    if types.is_boolean(type):
        return ColumnType.of(bool)
    if types.is_integer(type) or types.is_floating(type):
        letter = "f" if types.is_floating(type) else "i" if types.is_signed_integer(type) else "u"
        return ColumnType.of(f"{letter}{type.bit_width // 8}")
    return ColumnType.of(object)


class ArrowColumn:
    def __init__(self, array: Any) -> None:
        self._array = array
        self.type = column_type(array.type)

    def __len__(self) -> int:
        return len(self._array)

    @property
    def size_bytes(self) -> int:
        sample = self._array
        if pa.types.is_dictionary(sample.type):  # It grows when it is decoded.
            sample = self.part(0, _SAMPLE_ROWS)._flat()
        return len(self) * max(int(sample.nbytes) // max(len(sample), 1), 8)

    def part(self, start: int, stop: int) -> "ArrowColumn":
        return ArrowColumn(self._array[start:stop])

    def objects(self) -> Iterable[Any]:
        if self.type.dtype.kind in "mM":
            return self._as_numpy().objects()
        items: list[Any] = self._array.to_pylist()
        return items

    def buffers(self) -> Buffers | None:
        kind = self.type.kind
        if kind not in _LARGE_STRINGS:
            return None if kind is None else self._as_numpy().buffers()
        strings = converted(self._flat(), _LARGE_STRINGS[kind])
        _, offsets, data = strings.buffers()
        return Buffers(
            kind,
            np.frombuffer(data or b"", np.uint8),
            bytes_of(_missing(strings)) if strings.null_count else None,
            np.frombuffer(offsets, np.uint8, offset=8 * strings.offset),
        )

    def _flat(self) -> Any:
        array, plain = self._array, plain_type(self._array.type)
        if isinstance(array, pa.ChunkedArray):
            return (array if array.type == plain else array.cast(plain)).combine_chunks()
        return converted(array, plain)

    def _as_numpy(self) -> NumpyColumn:
        array = self._flat()
        stored = self.type.dtype
        if pa.types.is_date(array.type):
            stored = np.dtype("i4")
            array = array if array.type == pa.date32() else array.cast(pa.date32(), safe=False)
        elif pa.types.is_boolean(array.type):
            array = converted(array, pa.uint8())
        data = np.frombuffer(array.buffers()[1], stored, len(array), array.offset * stored.itemsize)
        data = data.astype(self.type.dtype, copy=False)
        return NumpyColumn(np.ma.array(data, mask=_missing(array)) if array.null_count else data)


def _missing(array: Any) -> Any:
    skipped, start = divmod(array.offset, 8)
    valid = np.frombuffer(array.buffers()[0], np.uint8, offset=skipped)
    return np.unpackbits(valid, count=start + len(array), bitorder="little")[start:] == 0


def to_arrow(rows: Rows, dtype: Any = None) -> Any:
    """Numbers get `dtype`, by default the type that Python's objects would."""
    missing = rows.missing if rows.missing.any() else None
    if rows.offsets is None:
        data = rows.data.astype(dtype or (bool if rows.type.kind == Kind.BOOL else rows.data.dtype))
        return pa.array(data, mask=missing, memory_pool=pa.system_memory_pool())
    assert rows.type.kind is not None
    valid = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    buffers = [valid, pa.py_buffer(rows.offsets), pa.py_buffer(rows.data)]
    return pa.Array.from_buffers(_LARGE_STRINGS[rows.type.kind], len(rows.missing), buffers)
