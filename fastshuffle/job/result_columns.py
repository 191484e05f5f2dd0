"""`Result.columns()`: straight from the stored bytes where it can, or else through objects."""

from collections.abc import Sequence
from itertools import accumulate, chain, islice
from reprlib import repr as shorten
from typing import TYPE_CHECKING, Any

from fastshuffle._core.columns import Misfit
from fastshuffle._core.interrupts import check_interrupts
from fastshuffle.arrays.gathering import Gathering, from_objects, guess
from fastshuffle.arrays.layout import FieldTypes
from fastshuffle.errors import RecordError
from fastshuffle.job.executor import in_threads

if TYPE_CHECKING:
    from fastshuffle.job.result import Result


def columns_of(result: "Result") -> tuple[Any, Any]:
    key_types, value_types = result.column_types
    shape = result.shelf.shape if result.files is None else "values"
    head = list(islice(result, 1))
    if shape == "pairs" or (shape == "keys" and key_types):
        key, value = (head[0] if shape == "pairs" else (head[0], None)) if head else (None, None)
        keys = key_types or guess(key)
        values = FieldTypes() if shape == "keys" else value_types or guess(value)
        if keys.is_native and values.is_native:
            try:
                return _natively(result, keys, values)
            except Misfit:
                pass
    records = list(result)
    if shape == "keys" and (key_types or not all(map(_is_pair, records))):
        return from_objects(records, key_types, "key"), None
    if not all(map(_is_pair, records)):
        other = next(record for record in records if not _is_pair(record))
        raise RecordError(f"columns() needs (key, value) pairs, but a record is {shorten(other)}")
    cells = list(chain.from_iterable(records))
    return (
        from_objects(cells[::2], key_types, "key"),
        from_objects(cells[1::2], value_types, "value"),
    )


def _is_pair(record: Any) -> bool:
    return isinstance(record, tuple | list) and len(record) == 2


def _natively(result: "Result", keys: FieldTypes, values: FieldTypes) -> tuple[Any, Any]:
    parts = result.parts
    starts: Sequence[int] = [0, *accumulate(part.records for part in parts)]
    gathering = Gathering(keys, values, starts[-1])

    def fill(number: int) -> None:
        gathering.fill(parts[number].open(), starts[number], check_interrupts)

    in_threads(fill, list(range(len(parts))), result.history.slots)
    return gathering.finish()
