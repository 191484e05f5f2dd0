"""The verbs on arrays: no Python object for a row, so threads will do for workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastshuffle._core.columns import Misfit
from fastshuffle._core.sources import Source
from fastshuffle.arrays.layout import ColumnType, FieldTypes, read_rows
from fastshuffle.errors import OutputError
from fastshuffle.job.inputs import ColumnsInput, Input
from fastshuffle.job.python_job import PythonJob, feed_columns
from fastshuffle.shuffle.workspace import Batches, Workspace


class Tables:
    """Arrow record batches, for a job's output."""

    partition = 0

    def __init__(self, tables: Iterator[Any]) -> None:
        self._tables = tables

    def take(self) -> Any:
        return next(self._tables, [])


@dataclass(kw_only=True)
class ArrayJob(PythonJob):
    def output_batches(self, workspace: Workspace, source: Source) -> Batches:
        keys, values = self.column_types
        if self.shape == "keys":
            values = FieldTypes()
        is_native = keys and values and keys.is_native and values.is_native
        if is_native and self.output and self.output.format == "parquet":
            return Tables(_tables(source, keys, values))
        return super().output_batches(workspace, source)


def for_columns(job: PythonJob, columns: Any) -> tuple[PythonJob, Input]:
    job = array_job(job, columns)
    if job.shape == "keys" and columns.has_values:
        job.shape = "pairs"
    return job, ColumnsInput(columns)


def array_job(job: PythonJob, sample: Any) -> ArrayJob:
    """Return `job`, fed with Columns like `sample`."""
    keys, values = sample.types()
    made = ArrayJob(**vars(job))
    made.feeds = [feed_columns]
    made.threaded = not callable(job.combiner)
    if job.shape == "groups" or callable(job.combiner):
        values = None
    elif job.fold in ("count", "mean"):
        values = FieldTypes([ColumnType.of("i8" if job.fold == "count" else "f8")])
        values = values if job.fold == "count" or _summed(sample.types()[1]) else None
    elif job.fold == "sum":
        values = _summed(values)
    made.column_types = keys, values
    return made


def _summed(values: FieldTypes | None) -> FieldTypes | None:
    """Sums of numbers take the widest type of their kind."""
    if values is None or values.compound or values.columns[0].dtype.kind not in "biuf":
        return None
    letter = values.columns[0].dtype.kind
    return FieldTypes([ColumnType.of(f"{'i' if letter == 'b' else letter}8")])


def _tables(source: Source, keys: FieldTypes, values: FieldTypes) -> Iterator[Any]:
    import pyarrow

    from fastshuffle.arrays.arrow_column import to_arrow

    # The names that records get as objects.
    sides = [("key", keys), ("value", values)]
    if not values.columns:
        sides = [("field" if keys.compound else "value", keys)]
    names = [
        f"{name}_{number}" if types.compound else name
        for name, types in sides
        for number in range(len(types.columns))
    ]
    try:
        for chunk in read_rows(source, keys, values):
            yield pyarrow.record_batch(list(map(to_arrow, chunk)), names=names)
    except Misfit:
        raise OutputError(
            "cannot write Parquet: a sum is outside 64-bit integers, or a date outside the years "
            "1 to 9999. Use the jsonl format"
        ) from None
