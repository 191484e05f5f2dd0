"""Builds the NumPy arrays that `Result.columns()` gives."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from itertools import repeat
from operator import is_
from reprlib import repr as shorten
from typing import Any

import numpy as np

from fastshuffle._core.columns import Kind
from fastshuffle._core.sources import Source
from fastshuffle.arrays.layout import Array, ColumnType, FieldTypes, Rows, read_rows
from fastshuffle.errors import RecordError

_DTYPES: dict[type, str] = {
    bool: "?",
    int: "i8",
    float: "f8",
    date: "M8[D]",
    datetime: "M8[us]",
    timedelta: "m8[us]",
}


class Gathering:
    """Arrays for `count` records, which several threads may fill at once."""

    def __init__(self, keys: FieldTypes, values: FieldTypes, count: int) -> None:
        self._keys, self._values = keys, values
        self._arrays = [np.empty(count, each.dtype) for each in (*keys.columns, *values.columns)]
        self._gaps: list[list[tuple[int, Array]]] = [[] for _ in self._arrays]

    def fill(self, source: Source, start: int, after_each: Callable[[], object]) -> None:
        """Raises Misfit where a record needs the way through objects."""
        for chunk in read_rows(source, self._keys, self._values):
            stop = start + len(chunk[0].missing)
            for array, gaps, rows in zip(self._arrays, self._gaps, chunk, strict=True):
                array[start:stop] = _cells(rows)
                if rows.missing.any():
                    gaps.append((start, rows.missing))
            start = stop
            after_each()

    def finish(self) -> tuple[Any, Any]:
        arrays = []
        for array, gaps in zip(self._arrays, self._gaps, strict=True):
            missing = np.zeros(len(array) if gaps else 0, bool)
            for start, flags in gaps:
                missing[start : start + len(flags)] = flags
            arrays.append(_with_gaps(array, missing))
        middle = len(self._keys.columns)
        return _shaped(arrays[:middle], self._keys), _shaped(arrays[middle:], self._values)


def guess(item: Any) -> FieldTypes:
    """Return the types that would hold objects like `item`."""
    cells = item if type(item) is tuple and item else [item]
    types = [ColumnType.of(_DTYPES.get(type(cell), object)) for cell in cells]
    return FieldTypes(types, cells is item)


def from_objects(items: list[Any], types: FieldTypes | None, name: str) -> Any:
    """Return an array of `items`, or a tuple of arrays if they are tuples of one length."""
    if types is None:
        widths = {len(item) if type(item) is tuple else 0 for item in items}
        width = widths.pop() if len(widths) == 1 else 0
        types = FieldTypes([ColumnType.of(object)] * max(width, 1), width > 0)
    columns: list[Sequence[Any]] = [items]
    if types.compound:
        columns = [[item[at] for item in items] for at in range(len(types.columns))]
    arrays = [_array(*each, name) for each in zip(columns, types.columns, strict=True)]
    return _shaped(arrays, types)


def _array(cells: Sequence[Any], type: ColumnType, name: str) -> Array:
    missing = np.fromiter(map(is_, cells, repeat(None)), bool, len(cells))
    present = [cell for cell in cells if cell is not None] if missing.any() else cells
    dtype = _common_dtype(present, name) if type.dtype.kind == "O" else type.dtype
    if dtype.kind == "O":
        return np.fromiter(cells, object, len(cells))
    wide = ColumnType.of(dtype).wide if dtype.kind in "iu" else dtype
    array = np.zeros(len(cells), dtype)
    try:
        array[~missing] = np.array(_counts(present, dtype) if dtype.kind == "m" else present, wide)
    except OverflowError:
        raise _misfit(name, max(present, key=abs), dtype) from None
    if dtype.kind == "f":
        rounded = [cell for cell in present if isinstance(cell, int) and float(cell) != cell]
        if rounded:
            raise _misfit(name, rounded[0], dtype)
    return _with_gaps(array, missing)


def _counts(spans: Sequence[Any], dtype: np.dtype[Any]) -> list[Any]:
    """NumPy would go through microseconds, and overflow unnoticed."""
    step = np.ones((), dtype).item()
    return [span // step if isinstance(span, timedelta) else span for span in spans]


def _common_dtype(cells: Sequence[Any], name: str) -> np.dtype[Any]:
    examples = dict(zip(map(type, cells), cells, strict=True))
    if examples.keys() == {int} and min(cells) >= 0 and max(cells) >= 1 << 63:
        return np.dtype("u8")
    if examples.keys() == {int, float}:
        return np.dtype("f8")
    if len(examples) > 1:
        first = type(cells[0])
        other = next(cell for kind, cell in examples.items() if kind is not first)
        raise _misfit(name, other, first.__name__)
    kind = next(iter(examples), object)
    if issubclass(kind, np.number | np.bool_ | np.datetime64):
        return np.result_type(*{cell.dtype for cell in cells})
    is_aware = kind is datetime and any(cell.tzinfo for cell in cells)
    return np.dtype(object if is_aware else _DTYPES.get(kind, object))


def _misfit(name: str, cell: Any, dtype: object) -> RecordError:
    return RecordError(
        f"the {name} {shorten(cell)} does not fit an array of {dtype}: iterate the result instead"
    )


def _cells(rows: Rows) -> Any:
    if rows.type.kind == Kind.TIMEDELTA:  # NumPy's own cast overflows near the lowest span.
        return rows.data // np.ones((), rows.type.dtype)
    if rows.offsets is None:
        return rows.data
    from fastshuffle.arrays.arrow_column import to_arrow

    return to_arrow(rows).to_numpy(zero_copy_only=False)


def _with_gaps(array: Array, missing: Array) -> Array:
    if array.dtype.kind == "O" or not missing.any():
        return array
    if array.dtype.kind in "mM":
        array[missing] = "NaT"
        return array
    return np.ma.array(array, mask=missing)


def _shaped(arrays: list[Array], types: FieldTypes) -> Any:
    return tuple(arrays) if types.compound else arrays[0] if arrays else None
