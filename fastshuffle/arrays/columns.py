"""`Columns`: many records at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from fastshuffle._core.collector import Bulk, Collector
from fastshuffle._core.columns import Fields, add_rows
from fastshuffle._core.flat import Flat
from fastshuffle.errors import RecordError

if TYPE_CHECKING:
    from fastshuffle.arrays.layout import Buffers, ColumnType, FieldTypes

# Arrays are converted this much at a time, which stays in the processor's cache.
_CHUNK_BYTES = 512 << 10
_CELL_BYTES = 8


class Column(Protocol):
    def __len__(self) -> int: ...

    @property
    def type(self) -> "ColumnType | None": ...

    @property
    def size_bytes(self) -> int: ...

    def part(self, start: int, stop: int) -> "Column": ...

    def objects(self) -> Iterable[Any]: ...

    def buffers(self) -> "Buffers | None":
        """Return the rows as C takes them, or None if they must go as objects."""


class ListColumn:
    type = None

    def __init__(self, items: Sequence[Any]) -> None:
        self._items = items
        self.size_bytes = _CELL_BYTES * len(items)

    def __len__(self) -> int:
        return len(self._items)

    def part(self, start: int, stop: int) -> "ListColumn":
        return ListColumn(self._items[start:stop])

    def objects(self) -> Iterable[Any]:
        return self._items

    def buffers(self) -> None:
        return None


class _Side(NamedTuple):
    """The keys or the values. Without columns, all are `constant`."""

    columns: Sequence[Column]
    compound: bool = False
    constant: Any = None

    def part(self, start: int, stop: int) -> "_Side":
        return self._replace(columns=[column.part(start, stop) for column in self.columns])

    def objects(self) -> Iterable[Any]:
        if not self.columns:
            return repeat(self.constant)
        cells = [column.objects() for column in self.columns]
        return zip(*cells, strict=True) if self.compound else cells[0]

    def fields(self) -> Fields | None:
        buffers = [column.buffers() for column in self.columns]
        if not buffers or any(each is None for each in buffers):
            return None
        return Fields(buffers, self.compound, len(self.columns[0]))

    def types(self) -> "FieldTypes | None":
        types = [column.type for column in self.columns]
        if not types or None in types:
            return None
        from fastshuffle.arrays.layout import FieldTypes

        return FieldTypes([each for each in types if each], self.compound)


class Columns(Bulk):
    """Records given as an array of keys and one of values: NumPy or Arrow arrays, or lists.

    A tuple of arrays makes each key or value a tuple. A scalar is the value of every key.
    """

    def __init__(self, keys: Any, values: Any = None) -> None:
        self._keys, self._values = _side(keys), _side(values)
        if not self._keys.columns:
            raise TypeError(f"keys must be an array, a list or a tuple of them, got {keys!r:.80}")
        self._columns = [*self._keys.columns, *self._values.columns]
        lengths = [len(column) for column in self._columns]
        if len(set(lengths)) > 1:
            raise RecordError(f"the arrays of Columns must have one length, but have {lengths}")
        self._rows = lengths[0]

    def __len__(self) -> int:
        return self._rows

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        pairs = chain.from_iterable(
            zip(chunk._keys.objects(), chunk._values.objects(), strict=False)
            for chunk in self._chunks()
        )
        return Flat(iter(lambda: list(islice(pairs, 256)), []))

    def __repr__(self) -> str:
        return f"<Columns of {self._rows:,} records>"

    @property
    def size_bytes(self) -> int:
        return sum(column.size_bytes for column in self._columns)

    @property
    def has_values(self) -> bool:
        return bool(self._values.columns) or self._values.constant is not None

    @property
    def has_lists(self) -> bool:
        return any(isinstance(column, ListColumn) for column in self._columns)

    def types(self) -> "tuple[FieldTypes | None, FieldTypes | None]":
        """Return the types of the keys and of the values, where they are arrays."""
        return self._keys.types(), self._values.types()

    def part(self, start: int, stop: int) -> "Columns":
        if start == 0 and stop >= self._rows:
            return self
        return Columns(self._keys.part(start, stop), self._values.part(start, stop))

    def add_to(self, collector: Collector) -> None:
        for chunk in self._chunks():
            keys, values = chunk._keys.fields(), chunk._values.fields()
            if keys and (values or not chunk._values.columns):
                added = add_rows(collector, keys, values, chunk._values.constant)
                if added == len(chunk):
                    continue
                chunk = chunk.part(added, len(chunk))
            objects = chunk._values.objects() if chunk._values.columns else None
            collector.add_each(chunk._keys.objects(), objects, chunk._values.constant)

    def _chunks(self) -> Iterator["Columns"]:
        step = max(1, _CHUNK_BYTES * self._rows // max(self.size_bytes, 1))
        return (self.part(start, start + step) for start in range(0, self._rows, step))


def _side(given: Any) -> _Side:
    if isinstance(given, _Side):
        return given
    parts = given if isinstance(given, tuple) else [given]
    found = [column for column in map(_column, parts) if column is not None]
    if not found:
        return _Side((), constant=given)
    if len(found) < len(parts):
        raise TypeError("a tuple given to Columns must hold only arrays, or only scalars")
    return _Side(found, parts is given)


def _column(given: Any) -> Column | None:
    """Return None for a scalar."""
    if type(given) is list or isinstance(given, range):
        return ListColumn(given)
    if isinstance(given, str | bytes | bytearray | tuple) or getattr(given, "ndim", 1) == 0:
        return None
    if hasattr(getattr(given, "dtype", None), "isnative") and hasattr(given, "__array__"):
        from fastshuffle.arrays.numpy_column import numpy_column

        return numpy_column(given)
    if hasattr(given, "__arrow_c_array__") or hasattr(given, "__arrow_c_stream__"):
        from fastshuffle.arrays.arrow_column import arrow_column

        return arrow_column(given)
    is_series = isinstance(given, Sequence | Iterator) or hasattr(given, "__array__")
    return ListColumn(list(given)) if is_series else None
