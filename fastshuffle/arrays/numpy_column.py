"""A NumPy array as a column."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastshuffle.arrays.columns import Column, ListColumn
from fastshuffle.arrays.layout import Array, Buffers, ColumnType, bytes_of

# Strings of varying length are padded to the longest, unless that is longer than this.
_MAX_PADDED_CHARACTERS = 256


def numpy_column(given: Any) -> Column:
    array = np.asanyarray(given)
    if array.ndim != 1 or array.dtype.names:
        raise TypeError(
            f"Columns takes plain one-dimensional arrays, not one of shape {array.shape} and "
            f"type {array.dtype}: for several fields, give a tuple of arrays"
        )
    if isinstance(array, np.ndarray) and not hasattr(array, "mask"):
        array = np.asarray(array)  # Slices of a memory map are slow to make.
    return ListColumn(array.tolist()) if array.dtype.kind == "O" else NumpyColumn(array)


class NumpyColumn:
    def __init__(self, array: Array) -> None:
        self._array = array
        self.type = ColumnType.of(array.dtype)
        self.size_bytes = len(array) * max(array.itemsize, 8)

    def __len__(self) -> int:
        return len(self._array)

    def part(self, start: int, stop: int) -> "NumpyColumn":
        return NumpyColumn(self._array[start:stop])

    def objects(self) -> Iterable[Any]:
        items: list[Any] = self._array.tolist()
        if self._array.dtype.kind not in "mM":
            return items
        # Where Python has no type for a time, NumPy gives a bare count.
        scalars = np.asarray(self._array)
        return [scalars[at] if type(item) is int else item for at, item in enumerate(items)]

    def buffers(self) -> Buffers | None:
        array, type = np.asarray(self._array), self.type
        missing = np.ma.getmaskarray(self._array) if hasattr(self._array, "mask") else None
        if array.dtype.kind == "T" and not hasattr(array.dtype, "na_object"):
            type = ColumnType.of(f"U{_longest(array)}")
        if type.kind is None or type.wide.itemsize > 4 * _MAX_PADDED_CHARACTERS > array.itemsize:
            return None
        try:
            wide = array.astype(type.wide, copy=False)
        except OverflowError:
            return None
        if array.dtype.kind in "mMT":
            absent = np.isnat(array) if array.dtype.kind != "T" else np.zeros(len(array), bool)
            if wide is not array and not (absent | (wide.astype(array.dtype) == array)).all():
                return None
            missing = absent if missing is None else missing | absent
        flags = None if missing is None else bytes_of(missing)
        return Buffers(type.kind, bytes_of(wide), flags, None, wide.itemsize)


def _longest(strings: Array) -> int:
    return int(np.char.str_len(strings).max(initial=1))
