"""The job that sorts lines: a map on each core, and reducers that write one output together."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from fastshuffle._core.line_order import LineOrder, LineReader
from fastshuffle._core.runs import BLOCK_BYTES
from fastshuffle._core.sources import Source
from fastshuffle.config import Config
from fastshuffle.io.assembly import AtOffsets, InTurn
from fastshuffle.io.pieces import InputFile
from fastshuffle.job.footprint import allot
from fastshuffle.job.job import Attempt, Job
from fastshuffle.job.plan import SMALL_BYTES
from fastshuffle.job.result import Result
from fastshuffle.job.running import run_job
from fastshuffle.shuffle import budget
from fastshuffle.shuffle.budget import MIB
from fastshuffle.shuffle.key_ranges import even_ranges, key_ranges
from fastshuffle.shuffle.runs import BufferRun, Run, Selection
from fastshuffle.shuffle.sorter import Sorter
from fastshuffle.text.destination import deliver
from fastshuffle.text.feed import Feed

# Parts that wait for their turn get this share of memory, and the sort buffers that much less.
_HOLD_SHARE = 0.2
_MAX_HELD_PART_BYTES = 16 * MIB
# A reducer wastes about two blocks of each run, so it should take several times that.
_MIN_SEGMENT_BYTES = 8 * BLOCK_BYTES
_MIN_PART_BYTES = 256 << 10
# Each part searches every run's index under the GIL, so parts that need not wait are few.
_PARTS_PER_WORKER = 2
_READER_BYTES = 2 * BLOCK_BYTES + (10 << 10)
_MIN_MERGE_FACTOR = 56  # This many readers fit in the fixed overhead.


def sort_lines(
    files: Sequence[InputFile], order: LineOrder, target: str | None, config: Config
) -> Result:
    """Sort the lines of `files` into the file `target`, or else onto standard output."""
    size_bytes = Feed(files, order.terminator).size_bytes
    small = size_bytes is not None and size_bytes <= SMALL_BYTES
    if small and config.workers is None:
        config = replace(config, workers=0)
    workers, task_bytes = allot(Job(threaded=True), files, config)
    slots = max(workers, 1)
    share = budget.share(config, task_bytes)
    hold_bytes = min(int(share.memory_bytes * _HOLD_SHARE), 4 * _MAX_HELD_PART_BYTES)
    sized = order.sized_by_totals and not order.unique

    def sort(assembly: AtOffsets | InTurn) -> Result:
        in_turn = isinstance(assembly, InTurn)
        settings = _leaving_room(config, share, hold_bytes) if in_turn else config
        feed = Feed(files, order.terminator)
        job = SortJob(
            order=order,
            feed=feed,
            assembly=assembly,
            slots=slots,
            part_bytes=min(hold_bytes, _MAX_HELD_PART_BYTES),
            suffixed=order.suffixed,
        )
        # A map cannot be tried again by itself: what it took from the feed is gone.
        with closing(feed):
            return run_job(job, [feed], replace(settings, workers=workers, max_attempts=1))

    return deliver(sort, files, target, config, sized, hold_bytes * slots)


def _leaving_room(config: Config, share: budget.Budget, hold_bytes: int) -> Config:
    width = max((share.memory_bytes - hold_bytes) // _READER_BYTES, _MIN_MERGE_FACTOR)
    return replace(
        config,
        sort_buffer=config.sort_buffer or share.sort_bytes - hold_bytes,
        merge_factor=config.merge_factor or (width if width < share.max_open_files else None),
    )


@dataclass(kw_only=True)
class SortJob(Job):
    order: LineOrder
    feed: Feed
    assembly: AtOffsets | InTurn
    slots: int
    part_bytes: int  # The size to aim for, if parts wait in memory.

    raw: bool = True
    total_order: bool = True
    threaded: bool = True
    resident: bool = True
    census: bool = False

    def map(self, attempt: Attempt, side: int, split: Any, sorter: Sorter) -> None:
        done_bytes = 0
        with closing(self.feed.portions()) as portions:
            for chunk, rank in portions:
                self.order.add(sorter, chunk.data, rank)
                done_bytes += chunk.size_bytes
                attempt.progress(done_bytes)
        counters, share = attempt.workspace.tally.counters, attempt.workspace.budget
        counters["MAP_INPUT_RECORDS"] += sorter.added_records
        # With this many runs, the reducers need the buffer's memory to read them.
        reader_bytes = counters["SPILLS"] * self.slots * _READER_BYTES
        while reader_bytes > share.memory_bytes // 8 and sorter.open_records:
            sorter.make_room()

    def key_ranges(self, runs: Sequence[Run], count: int) -> list[Selection]:
        size_bytes = sum(run.size_bytes for run in runs)
        if isinstance(self.assembly, AtOffsets):
            count = _PARTS_PER_WORKER * self.slots
        elif self.slots > 1:
            count = max(count, size_bytes // max(self.part_bytes, len(runs) * _MIN_SEGMENT_BYTES))
        count = min(count, size_bytes // _MIN_PART_BYTES + 1)
        return (key_ranges if self.order.unique else even_ranges)(runs, count)

    def reduce(self, attempt: Attempt, records: Source) -> list[Any]:
        reader = LineReader(self.order, records)

        def produce(buffer: memoryview) -> int:
            attempt.progress(records.records)
            return reader.readinto(buffer)

        runs = [run for run in attempt.runs if run]
        if isinstance(self.assembly, AtOffsets):
            size_bytes = sum(self._size_of_lines(run, attempt.selection) for run in runs)
            self.assembly.write_part(attempt.number, produce, size_bytes)
        else:
            self.assembly.write_part(attempt.number, produce)
        attempt.workspace.tally.counters["REDUCE_OUTPUT_RECORDS"] += reader.lines
        return []

    def _size_of_lines(self, run: Run, selection: Selection) -> int:
        if isinstance(run, BufferRun):
            return LineReader(self.order, run.segment(selection).open()).measure()
        low, high = (
            self.order.size_of_lines(*run.totals_before(bound)) for bound in selection.within(run)
        )
        return high - low
