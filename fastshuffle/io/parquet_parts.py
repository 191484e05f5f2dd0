"""Writes Parquet parts. A column's type may be settled late, but never changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

from fastshuffle._core.columnar import Splitter
from fastshuffle.errors import OutputError
from fastshuffle.io.formats import Kind, parquet_codec
from fastshuffle.io.parquet import (
    POOL,
    bounded_tables,
    create_parquet,
    load_pyarrow,
    open_parquet,
    release_unused,
)
from fastshuffle.io.parts import Part, PartWriter, writing
from fastshuffle.io.paths import open_file, remove_file

pyarrow = load_pyarrow()

_ROW_GROUP_BYTES = 8 << 20
_MAX_WAITING_TABLES = 1024
# Records that come many at a time are small, and are gathered to share Arrow's cost for each call.
_MANY_RECORDS = 192
_GATHERED_RECORDS = 4096


class ParquetWriter(PartWriter):
    def __init__(self, number: int, path: str, kind: Kind, target: str) -> None:
        super().__init__(number, path, kind, target)
        self._splitter: Splitter | None = None
        self._cells: dict[str, list[Any]] = {}
        self._file: Any = None
        self._file_schema: Any = None
        self._waiting: list[Any] = []
        self._waiting_bytes = 0
        self.schema: Any = None

    def write(self, records: list[Any]) -> None:
        if records:
            self._splitter = self._splitter or Splitter(records[0])
            for name, cells in self._splitter.split(records).items():
                self._cells.setdefault(name, []).extend(cells)
                gathered = len(self._cells[name])
            if len(records) < _MANY_RECORDS or gathered >= _GATHERED_RECORDS:
                self._convert_cells()

    def _convert_cells(self) -> None:
        columns, self._cells = self._cells, {}
        if columns:
            with self._converting():
                arrays = [pyarrow.array(each, memory_pool=POOL) for each in columns.values()]
                self.write_table(pyarrow.record_batch(arrays, names=list(columns)))

    def write_table(self, table: Any) -> None:
        self._convert_cells()
        self.schema = table.schema if self.schema is None else _unify(self.schema, table.schema)
        self._waiting.append(table)
        self._waiting_bytes += table.nbytes
        if self._waiting_bytes >= _ROW_GROUP_BYTES or len(self._waiting) >= _MAX_WAITING_TABLES:
            with self._converting():
                self._write_row_group()

    def close(self) -> Part:
        self._convert_cells()
        with self._converting():
            self._write_row_group()
            self._file.close()
            size_bytes = self._raw.tell()
            self._raw.close()
        return Part(self._number, self._path, size_bytes, 0, self.schema)

    def _let_go(self) -> None:
        if self._file is not None:
            self._file.close()

    def _write_row_group(self) -> None:
        if self._file is None:
            self._start_file()
        elif self._file_schema != self.schema:
            self._start_again()
        if self._waiting:
            tables = [self._cast(table) for table in self._waiting]
            self._file.write_table(pyarrow.concat_tables(tables))
        self._waiting, self._waiting_bytes = [], 0
        release_unused()

    def _start_file(self) -> None:
        schema = pyarrow.schema([]) if self.schema is None else self.schema
        self._file = create_parquet(self._raw, schema, parquet_codec(self._kind))
        self._file_schema = schema

    def _start_again(self) -> None:
        """Copy what was written before a column that held only None got its type."""
        self._file.close()
        self._raw.close()
        old, self._path = self._path, f"{self._path}+"
        self._raw = open_file(self._path, "wb")
        self._start_file()
        for table in _tables_in(old):
            self._file.write_table(self._cast(table))
        remove_file(old)

    def _cast(self, batch: Any) -> Any:
        table = pyarrow.Table.from_batches([batch])
        if table.schema == self.schema:
            return table
        return table.select(self.schema.names).cast(self.schema)

    @contextmanager
    def _converting(self) -> Iterator[None]:
        try:
            with writing(self._target):
                yield
        except (pyarrow.ArrowException, OverflowError, UnicodeError) as error:
            raise OutputError(f"cannot write {self._target} as Parquet: {error}") from error


def common_schema(parts: list[Part]) -> Any:
    schemas = [part.columns for part in parts if part.columns is not None]
    return reduce(_unify, schemas) if schemas else None


def rewrite(part: Part, schema: Any, writer: PartWriter) -> Part:
    """Copy the rows of `part` into one with `schema`."""
    assert isinstance(writer, ParquetWriter)
    writer.schema = schema
    try:
        for table in _tables_in(part.path):
            writer.write_table(table)
        return writer.close()
    except BaseException:
        writer.abort()
        raise


def _tables_in(path: str) -> Iterator[Any]:
    with open_file(path, "rb") as stream:
        parquet = open_parquet(stream)
        for group in range(parquet.num_row_groups):
            yield from bounded_tables(parquet, group)


def _unify(first: Any, second: Any) -> Any:
    return first if first == second else pyarrow.schema(_unify_fields(first, second))


def _unify_fields(first: Any, second: Any) -> list[Any]:
    names = [[field.name for field in fields] for fields in (first, second)]
    if set(names[0]) != set(names[1]):
        raise OutputError(
            f"cannot write Parquet: some rows have the fields {names[0]} and others {names[1]}. "
            "The jsonl format can hold both"
        )
    return [
        pyarrow.field(
            field.name, _unify_types(field.name, field.type, second.field(field.name).type)
        )
        for field in first
    ]


def _unify_types(name: str, first: Any, second: Any) -> Any:
    """Widen only where no value changes. Arrow's own rules turn integers into floats."""
    types = pyarrow.types
    if first == second or types.is_null(second):
        return first
    if types.is_null(first):
        return second
    if types.is_list(first) and types.is_list(second):
        return pyarrow.list_(_unify_types(name, first.value_type, second.value_type))
    if types.is_struct(first) and types.is_struct(second):
        return pyarrow.struct(_unify_fields(first, second))
    if types.is_decimal(first) and types.is_decimal(second):
        scale = max(first.scale, second.scale)
        digits = scale + max(first.precision - first.scale, second.precision - second.scale)
        if digits <= 76:
            return (pyarrow.decimal128 if digits <= 38 else pyarrow.decimal256)(digits, scale)
    raise OutputError(
        f"cannot write Parquet: column {name!r} holds both {first} and {second}. "
        "Convert them to one type, or use the jsonl format"
    )
