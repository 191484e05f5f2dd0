"""A job's sources, each as a series of splits."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice
from typing import Any

from fastshuffle._core.collector import Bulk
from fastshuffle._core.encoder import Encoder
from fastshuffle._core.spool import Spool
from fastshuffle.errors import ConfigError, RecordError
from fastshuffle.io.pieces import InputFile
from fastshuffle.io.source import Batch, Files, Split
from fastshuffle.job.plan import NOMINAL_RECORD_BYTES, Plan
from fastshuffle.job.result import Result
from fastshuffle.job.stored import Shelf
from fastshuffle.job.unpacking import unpacked
from fastshuffle.shuffle.new_file import ScratchFile
from fastshuffle.shuffle.runs import StoredSegment
from fastshuffle.shuffle.workspace import Layout, RunWriter

# An iterable's mapper runs in the caller this long, so that a small job starts no process.
_TRIAL_SECONDS = 0.5
_MAX_BATCH_ITEMS = 4096
_MAX_BATCH_ROWS = 1 << 20
_MAX_CHUNK_BYTES = 8 << 20  # Dask warns of a task past 10 MB.
_END = object()


class Input:
    """`size_bytes` is for planning. `nominal_bytes` must follow from the records alone."""

    size_bytes: int | None = None
    nominal_bytes: int | None = None
    is_in_memory = False  # Its records are the caller's objects or arrays.
    is_local = False  # It is best consumed in the caller.
    input_files: Sequence[InputFile] = ()

    def splits(self, plan: Plan) -> Iterator[Any]:
        """Yield splits: each has `size_bytes`, `local_only`, and `read()`, which gives Batches."""
        raise NotImplementedError


def input_of(source: Any, *, maps_in_workers: bool = True) -> Input:
    """Without `maps_in_workers`, a plain iterable is consumed in the caller."""
    if isinstance(source, Result) and source.files is not None:
        source = source.files
    if isinstance(source, Files):
        return FileInput(source)
    if isinstance(source, Result):
        return ResultInput(source)
    if isinstance(source, Bulk) and not maps_in_workers:
        return ColumnsInput(source)
    if isinstance(source, str | bytes | bytearray | os.PathLike):
        raise TypeError(f"a source cannot be {source!r:.80}: for a file, use fs.read(path)")
    if isinstance(source, Mapping):
        raise TypeError("a source cannot be a mapping: pass its .items(), .keys() or .values()")
    return IterableInput(source, maps_in_workers)


class FileInput(Input):
    def __init__(self, files: Files) -> None:
        self.files, self.input_files = files, files.members
        self.size_bytes = self.nominal_bytes = files.size_bytes

    def splits(self, plan: Plan) -> Iterator[Any]:
        for split in self.files.splits(plan.split_bytes, partial(unpacked, plan)):
            if split.local_only and plan.on_cluster:
                batches = (batch.records for batch in split.read())
                items = batches if self.files.batches else chain.from_iterable(batches)
                yield from IterableInput(items, True).splits(plan)
            else:
                yield WholeBatches(split) if self.files.batches else split


class WholeBatches:
    """A split whose batches are each one record."""

    def __init__(self, split: Split) -> None:
        self._split = split
        self.size_bytes, self.local_only = split.size_bytes, split.local_only

    def __str__(self) -> str:
        return str(self._split)

    def read(self) -> Iterator[Batch]:
        for batch in self._split.read():
            place = partial(lambda first, _: f"the batch from {first(0)}", batch.place)
            yield Batch([batch.records], batch.file, batch.size_bytes, place)


class StoredSplit:
    """Records in our own format: a stretch of an earlier Result, or a chunk of an iterable."""

    local_only = False

    def __init__(self, segment: StoredSegment, shelf: Shelf, first: int, noun: str) -> None:
        self._segment, self._shelf, self._first, self._noun = segment, shelf, first, noun
        self.size_bytes = segment.size_bytes

    def __str__(self) -> str:
        last = self._first + self._segment.records
        return f"{self._noun}s {self._first + 1} to {last}"

    def read(self) -> Iterator[Batch]:
        first = self._first
        for records in self._shelf.batches(self._segment.open()):
            size_bytes = self.size_bytes * len(records) // self._segment.records
            yield Batch(records, None, size_bytes, partial(_place, self._noun, first))
            first += len(records)


def _place(noun: str, first: int, index: int) -> str:
    return f"{noun} {first + index + 1}"


class ResultInput(Input):
    def __init__(self, result: Result) -> None:
        self._result = result
        self.size_bytes = sum(part.size_bytes for part in result.parts)
        self.nominal_bytes = sum(part.records for part in result.parts) * NOMINAL_RECORD_BYTES

    def splits(self, plan: Plan) -> Iterator[Any]:
        result = self._result
        if (result.shelf.remote is not None) != plan.on_cluster:
            # Workers here cannot reach what is there.
            yield from IterableInput(result, True).splits(plan)
            return
        plan.classes.extend(kind for kind in result.classes if kind not in plan.classes)
        first = 0
        for part in result.parts:
            for segment in part.slices(plan.split_bytes, result.shelf, plan.scratch):
                yield StoredSplit(segment, result.shelf.lent(), first, "record")
                first += segment.records


class CallerSplit:
    """Items that are mapped as they are, straight from the caller's iterator."""

    local_only = True
    size_bytes = 0

    def __init__(self, items: Iterator[Any], first: int, seconds: float | None = None) -> None:
        self._items, self._seconds = items, seconds
        self.end = first

    def __str__(self) -> str:
        return "the items of an iterable"

    def read(self) -> Iterator[Batch]:
        start, size = time.monotonic(), 1
        while self._seconds is None or time.monotonic() - start < self._seconds:
            if (head := next(self._items, _END)) is _END:
                return
            items = chain([head], islice(self._items, size - 1))
            yield Batch(items, None, 0, partial(_place, "item", self.end))
            self.end += size
            size = min(2 * size, _MAX_BATCH_ITEMS)


class ColumnsSplit:
    def __init__(self, columns: Any, first: int) -> None:
        self._columns, self._first = columns, first
        self.size_bytes, self.local_only = columns.size_bytes, columns.has_lists

    def __str__(self) -> str:
        return f"rows {self._first + 1} to {self._first + len(self._columns)}"

    def read(self) -> Iterator[Batch]:
        for start in range(0, len(self._columns), _MAX_BATCH_ROWS):
            part = ColumnsSplit(
                self._columns.part(start, start + _MAX_BATCH_ROWS), self._first + start
            )
            yield Batch(part._columns, None, part.size_bytes, partial(_one_of, part))


def _one_of(rows: ColumnsSplit, _: int) -> str:
    return f"one of {rows}"


class ColumnsInput(Input):
    is_in_memory = True

    def __init__(self, columns: Any) -> None:
        self._columns = columns
        self.size_bytes: int = columns.size_bytes
        self.nominal_bytes = len(columns) * NOMINAL_RECORD_BYTES
        self.is_local = columns.has_lists

    def splits(self, plan: Plan) -> Iterator[Any]:
        if self.is_local and plan.on_cluster:
            raise ConfigError("Columns of lists cannot go to a cluster: give arrays, or pairs")
        count = 1 if self.is_local or plan.in_caller(self.size_bytes) else plan.slots
        if not (plan.job.resident or self.is_local or plan.in_caller(self.size_bytes)):
            # Each is pickled for its worker.
            count = max(count, self.size_bytes // min(plan.split_bytes, _MAX_CHUNK_BYTES))
        rows = len(self._columns)
        for start in range(0, rows, step := -(-rows // count) or 1):
            yield ColumnsSplit(self._columns.part(start, start + step), start)


class Carried(str):
    """The path of a file that is pickled as its bytes, for workers that cannot see it."""

    def __reduce__(self) -> tuple[Any, ...]:
        with open(self, "rb") as file:
            return bytes, (file.read(),)


class IterableInput(Input):
    is_in_memory = is_local = True

    def __init__(self, items: Iterable[Any], maps_in_workers: bool) -> None:
        self._count = len(items) if isinstance(items, Sized) else None
        self._items = iter(items)
        self._maps_in_workers = maps_in_workers

    def splits(self, plan: Plan) -> Iterator[Any]:
        items, first = self._items, 0
        # A partitioner may use `hash`, which differs between the caller and its workers.
        stays = getattr(plan.job, "partitioner", None) and not plan.workers_asked_for
        if not plan.on_cluster and (stays or not (plan.has_workers and self._maps_in_workers)):
            yield CallerSplit(items, 0)
            return
        if not plan.workers_asked_for:
            yield (trial := CallerSplit(items, 0, _TRIAL_SECONDS))
            first = trial.end
        shelf = Shelf(plan.config, Layout(), "values")
        for number in count():
            if (head := next(items, _END)) is _END:
                return
            segment, refused = self._spool(plan, chain([head], items), self._limit(plan, number))
            yield StoredSplit(segment, shelf, first, "item")
            first += segment.records
            if refused and plan.workers_asked_for:
                raise RecordError(
                    f"item {first + 1} cannot be sent to a worker ({refused[1]}): "
                    "workers=0 maps items in this process"
                ) from refused[1]
            if refused:
                yield CallerSplit(chain(refused[:1], items), first)
                return

    def _limit(self, plan: Plan, number: int) -> int:
        """Items may be cheap or dear to map, so chunks of an unknown total start small."""
        if self._count is not None:
            return -(-self._count // (4 * plan.slots))
        return 1 << min(number // plan.slots, 30)

    def _spool(
        self, plan: Plan, items: Iterator[Any], limit: int
    ) -> tuple[StoredSegment, list[Any]]:
        with RunWriter(ScratchFile(plan.scratch, "items"), 0, Layout(), None) as writer:
            spool = Spool(writer.blocks, Encoder(plan.classes))
            spool.take(items, limit, min(plan.split_bytes, _MAX_CHUNK_BYTES))
            segment = writer.finish().whole()
        return replace(
            segment, place=Carried(segment.place)
        ) if plan.on_cluster else segment, spool.refused
