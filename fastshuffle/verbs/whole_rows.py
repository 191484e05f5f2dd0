"""Carries the rows of Arrow tables of one schema through a shuffle, types and all.

Within one schema a time is just its count, and a decimal just its digits, so each column travels
as the numbers or bytes that store it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastshuffle._core.sources import Source
from fastshuffle.arrays.arrow_column import column_type, converted, plain_type, to_arrow
from fastshuffle.arrays.columns import Columns
from fastshuffle.arrays.layout import FieldTypes, Rows, read_rows


class WholeRows(NamedTuple):
    schema: Any
    keys: Sequence[str]

    @classmethod
    def of(cls, schema: Any, keys: Sequence[str]) -> "WholeRows | None":
        """Return None for a schema with nested types."""
        rows = cls(schema, keys)
        return rows if rows._types().is_native else None

    def columns(self, table: Any) -> Columns:
        keys = tuple(part for name in self.keys for part in _sortable(table[name]))
        return Columns(keys if len(keys) > 1 else keys[0], tuple(map(_stored, table.columns)))

    def tables(self, source: Source) -> Iterator[Any]:
        for chunk in read_rows(source, FieldTypes(), self._types()):
            arrays = [_restored(*each) for each in zip(chunk, self.schema.types, strict=True)]
            yield pa.record_batch(arrays, names=self.schema.names)

    def _types(self) -> FieldTypes:
        return FieldTypes([column_type(_storage(type)) for type in self.schema.types], True)


def _storage(type: Any) -> Any:
    type = plain_type(type)
    if pa.types.is_decimal(type):
        return pa.binary(type.byte_width)
    if pa.types.is_temporal(type) and type.bit_width <= 64:
        return pa.int64() if type.bit_width == 64 else pa.int32()
    return type


def _stored(array: Any) -> Any:
    return converted(array, plain_type(array.type)).view(_storage(array.type))


def _sortable(array: Any) -> list[Any]:
    """A decimal orders as its words do, from the signed top one down."""
    stored = _stored(array)
    if not pa.types.is_decimal(plain_type(array.type)):
        return [stored]
    width = stored.type.byte_width // 4
    words = np.frombuffer(stored.buffers()[1], "u4").reshape(-1, width)[stored.offset :]
    missing = stored.is_null().to_numpy(zero_copy_only=False)
    top, *rest = words[: len(stored)].T[::-1]
    return [np.ma.array(each, mask=missing) for each in (top.view("i4"), *rest)]


def _restored(rows: Rows, type: Any) -> Any:
    array = converted(to_arrow(rows, rows.type.dtype), _storage(type)).view(plain_type(type))
    return array.dictionary_encode() if pa.types.is_dictionary(type) else array
