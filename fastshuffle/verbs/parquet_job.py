"""The verbs on Parquet files by field names, with no Python object for a row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastshuffle._core.collector import Field
from fastshuffle._core.sources import Source
from fastshuffle.arrays.columns import Columns
from fastshuffle.io.parquet import rows_of, stored_names
from fastshuffle.io.source import Batch, Files, Split
from fastshuffle.job.inputs import FileInput, Input
from fastshuffle.job.plan import Plan
from fastshuffle.job.python_job import PythonJob, feed_columns
from fastshuffle.shuffle.workspace import Batches, Workspace
from fastshuffle.verbs.array_job import Tables, array_job
from fastshuffle.verbs.whole_rows import WholeRows


def for_parquet(
    job: PythonJob, files: Files, key: Field, value: Any
) -> tuple[PythonJob, Input] | None:
    """Return None where rows must be objects: for functions, nested types or unlike files."""
    if files.batches or job.order or callable(job.combiner) or not files.is_seekable:
        return None
    schema = files.common_schema()
    keys = _names(key, schema, files)
    if keys is None:
        return None
    if value is None and (job.shape == "values" or job.fold in ("first", "last")):
        rows = WholeRows.of(schema, keys if isinstance(keys, tuple) else (keys,))
        if rows is None:
            return None
        made = RowJob(**vars(job), rows=rows)
        made.feeds, made.threaded, made.keep_keys = [feed_columns], True, False
        made.shape = partial(_objects, rows, key if job.fold else None)
        return made, TableInput(files, None, rows.columns)
    values = _names(value, schema, files)
    if values is None and (value is not None or job.fold != "count"):
        return None
    to_columns = partial(_columns, keys, values)
    sample = to_columns(schema.empty_table())
    if not all(types is None or types.is_native for types in sample.types()):
        return None
    wanted = dict.fromkeys([*_listed(keys), *_listed(values or ())])
    return array_job(job, sample), TableInput(files, list(wanted), to_columns)


def _listed(names: Any) -> tuple[Any, ...]:
    return names if isinstance(names, tuple) else (names,)


def _names(field: Any, schema: Any, files: Files) -> Any:
    """Return a field's name, or tuple of names, as the files spell them."""
    if schema is None or not isinstance(field, Field):
        return None
    if not all(isinstance(name, str) for name in _listed(field.name)):
        return None
    names = stored_names(schema.names, list(_listed(field.name)), files.first_path) or []
    return tuple(names) if isinstance(field.name, tuple) else names[0]


def _columns(keys: Any, values: Any, table: Any) -> Columns:
    def arrays(names: Any) -> Any:
        return tuple(table[name] for name in names) if isinstance(names, tuple) else table[names]

    return Columns(arrays(keys), None if values is None else arrays(values))


def _objects(rows: WholeRows, key: Field | None, source: Source) -> Batches:
    batches = map(rows_of, rows.tables(source))
    if key is not None:
        return Tables(list(zip(map(key, batch), batch, strict=True)) for batch in batches)
    return Tables(batches)


@dataclass(kw_only=True)
class RowJob(PythonJob):
    """Its values are whole rows."""

    rows: WholeRows

    def output_batches(self, workspace: Workspace, source: Source) -> Batches:
        if self.fold:
            return super().output_batches(workspace, source)
        return Tables(self.rows.tables(source))


class TableInput(FileInput):
    def __init__(self, files: Files, names: list[str] | None, to_columns: Any) -> None:
        super().__init__(files)
        self._names, self._to_columns = names, to_columns

    def splits(self, plan: Plan) -> Iterator[Any]:
        for split in self.files.splits(plan.split_bytes):
            yield TableSplit(split, self._names, self._to_columns)


class TableSplit:
    def __init__(self, split: Split, names: list[str] | None, to_columns: Any) -> None:
        self._split, self._names, self._to_columns = split, names, to_columns
        self.size_bytes, self.local_only = split.size_bytes, split.local_only

    def __str__(self) -> str:
        return str(self._split)

    def read(self) -> Iterator[Batch]:
        for batch in self._split.tables(self._names):
            columns: Any = self._to_columns(batch.records)
            place = partial(lambda first, _: f"the rows from {first(0)}", batch.place)
            yield Batch(columns, batch.file, batch.size_bytes, place)
