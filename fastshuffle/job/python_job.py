"""A job whose mapper and reducer are Python functions or named reducers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastshuffle._core.collector import Bulk, Collector
from fastshuffle._core.reducing import Reduction
from fastshuffle._core.sources import Fold, Source
from fastshuffle.errors import ScratchError
from fastshuffle.job import delivery
from fastshuffle.job.job import Attempt, Job
from fastshuffle.shuffle.sorter import Sorter
from fastshuffle.shuffle.workspace import Batches, Workspace

# Adds some input records to a collector.
Feed = Callable[[Collector, Any], None]


def feed_mapper(mapper: Callable[[Any], Any] | None, collector: Collector, records: Any) -> None:
    collector.map(records, mapper)


def feed_columns(collector: Collector, columns: Bulk) -> None:
    columns.add_to(collector)


@dataclass(kw_only=True)
class PythonJob(Job):
    feeds: Sequence[Feed]  # One for each source.
    is_join: bool = False
    reducer: Callable[..., Any] | None = None
    fold: str | None = None  # The named reducer or combiner.
    partitioner: Callable[[Any, int], int] | None = None
    order: Callable[[Any], Any] | None = None
    keep_keys: bool = True
    reverse: bool = False
    role: str = "the mapper"

    @property
    def reduces_lazily(self) -> bool:
        return self.resident and not (self.reducer or self.fold or self.combiner or self.output)

    def map(self, attempt: Attempt, side: int, split: Any, sorter: Sorter) -> None:
        collector = Collector(
            sorter,
            attempt.workspace.encoder(),
            fold=self.fold,
            partitioner=self.partitioner,
            order=self.order,
            side=side,
            keep_keys=self.keep_keys,
            reverse=self.reverse,
        )
        done_bytes = 0
        for batch in split.read():
            attempt.info.file = batch.file
            try:
                self.feeds[side](collector, batch.records)
            except Exception as error:
                if not isinstance(error, ScratchError):
                    error.add_note(f"in {self.role}, at {batch.place(collector.position)}")
                raise
            taken = len(batch.records) if isinstance(batch.records, Bulk) else collector.position
            attempt.workspace.tally.counters["MAP_INPUT_RECORDS"] += taken
            done_bytes += batch.size_bytes
            attempt.progress(done_bytes)
        collector.flush()

    def reduce(self, attempt: Attempt, records: Source) -> list[Any]:
        workspace = attempt.workspace
        workspace.group_bytes = attempt.memory_bytes // 4

        def progress() -> None:
            attempt.progress(records.records)

        # Combining once more makes the outcome the same however the maps were split.
        source = records
        if self.fold:
            source = Fold(source, self.fold, self.suffixed, workspace.encoder())
        elif self.reducer is None:
            source = workspace.combined(source)
        if self.reducer:
            source = self._reduction(attempt, source)
        if self.output:
            return delivery.write_output(attempt, self.output_batches(workspace, source), progress)
        part = delivery.store(attempt, source, progress)
        workspace.tally.counters["REDUCE_OUTPUT_RECORDS"] += part.records
        return [part]

    def output_batches(self, workspace: Workspace, source: Source) -> Batches:
        if self.reducer and isinstance(source, Reduction):
            return source
        return workspace.reading(source, self.shape)

    def _reduction(self, attempt: Attempt, source: Source) -> Reduction:
        assert self.reducer
        workspace = attempt.workspace
        return Reduction(
            workspace.groups(source, len(self.feeds) if self.is_join else 0),
            self.reducer,
            workspace.encoder(partial(delivery.keep_values, attempt)),
            on_partition=None if self.total_order else partial(setattr, attempt.info, "partition"),
        )
