"""The map side: spills a full kvbuffer, and merges the spills into one map output."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from fastshuffle._core.kvbuffer import KVBuffer, Region, Spill
from fastshuffle._core.sources import Source
from fastshuffle.errors import ClosedError, ShuffleError
from fastshuffle.shuffle.merging import RECORD_COPIES, fan_in, narrow, open_merged
from fastshuffle.shuffle.new_file import NewFile
from fastshuffle.shuffle.runs import BufferRun, Run, Segment, StoredRun, StoredSegment
from fastshuffle.shuffle.workspace import RunWriter, Workspace


class _Spilling(NamedTuple):
    thread: Spill
    writer: RunWriter
    records: Source
    combined: Source | None  # None when the thread only sorts.
    start: float


class Sorter(KVBuffer):
    """Order: add records through a Collector, then `write_output` or `finish`; always `close`."""

    def __init__(self, workspace: Workspace) -> None:
        config, combiner = workspace.config, workspace.combiner
        super().__init__(
            workspace.budget.sort_bytes,
            partitions=workspace.layout.partitions,
            spill_percent=config.spill_percent,
            record_percent=config.record_percent or 0,
            suffixed=workspace.layout.suffixed,
            fold=combiner if isinstance(combiner, str) else None,
        )
        self._workspace = workspace
        self._counters = workspace.tally.counters
        self._spills: list[Segment] = []
        self._spilling: _Spilling | None = None
        self._process = os.getpid()

    def make_room(self) -> None:
        self._check_process()
        if self._spilling:
            self._end_spill()
        elif self.aside_bytes:  # Records that came during the spill would fill what is set aside.
            self._empty()
        else:
            self._start_spill()

    def meet_large(self, record_bytes: int) -> None:
        self._check_process()
        self.set_aside(RECORD_COPIES * record_bytes)
        if self._spilling:
            self._end_spill()
        if self.is_full:
            self._empty()
        self.discard_unused()

    def _empty(self) -> None:
        if self.open_records:
            self._start_spill()
            self._end_spill()

    def _start_spill(self) -> None:
        region = self.seal()
        records = region.source(0, len(region))
        writer = self._workspace.new_run("spill")
        if callable(self._workspace.combiner):
            # Users' code runs on the task's own thread, once the sort is done.
            self._spilling = _Spilling(Spill(region), writer, records, None, time.time())
        else:
            combined = self._workspace.combined(records)
            thread = Spill(region, combined, writer.blocks)
            self._spilling = _Spilling(thread, writer, records, combined, time.time())

    def spill_alone(self, source: Source) -> None:
        with self._workspace.new_run("spill") as writer:
            writer.blocks.write(source)
            self._keep_spill(writer.finish())

    def finish(self) -> list[Run]:
        """Return all records as few enough spills to merge at once, and last the sorted buffer."""
        region = self._sort_last()
        self._narrow()
        spills = [spill for spill in self._spills if isinstance(spill, StoredSegment)]
        self._spills = []
        last = [BufferRun(region)] if len(region) or not spills else []
        return [*(StoredRun(spill.output) for spill in spills), *last]

    def write_output(
        self, file: NewFile | None = None, classes: Callable[[], bytes] = bytes
    ) -> StoredRun:
        """Write all records as one run. `classes()` gives its summary's pickled classes."""
        workspace = self._workspace
        last = BufferRun(self._sort_last()).whole()
        # The last buffer is a spill too, but goes straight into the merge.
        self._counters["SPILLS"] += bool(last.records)
        spills = len(self._spills) + bool(last.records)
        self._narrow()
        with (
            workspace.tally.span("merge" if self._spills else "spill"),
            workspace.new_run("map", file=file) as writer,
            workspace.combining(last.open()) as source,
        ):
            if self._spills:
                self._counters["MERGE_PASSES"] += 1
                source = open_merged(self._spills, source)
            again = spills >= max(2, workspace.config.min_spills_for_combine)
            with workspace.combining(source, again) as combined:
                writer.blocks.write(combined)
            output = writer.finish(classes())
        self._counters["SPILLED_RECORDS"] += output.records
        self._counters["MAP_OUTPUT_MATERIALIZED_BYTES"] += output.whole().size_bytes
        expected = self.added_records - workspace.tally.combined_away
        if output.records != expected:
            raise ShuffleError(
                f"a map should have written {expected} records, not {output.records}"
            )
        return output

    def close(self) -> None:
        """Stop a spill that is under way, and remove the spills."""
        if self._process != os.getpid():
            return
        if self._spilling:
            self._spilling.thread.cancel()
            self._spilling.writer.abandon()
            self._spilling = None
        while self._spills:
            self._spills.pop().discard()

    def _end_spill(self) -> None:
        assert self._spilling
        thread, writer, records, combined, start = self._spilling
        thread.wait()
        if combined is None:
            combined = self._workspace.combined(records)
            writer.blocks.write(combined)
        if combined is not records:
            self._workspace.tally.count_combined(records.records, combined.records)
        self._keep_spill(writer.finish())
        self._spilling = None
        self._workspace.tally.add_span("spill", start)
        self.release()

    def _keep_spill(self, spill: StoredRun) -> None:
        self._spills.append(spill.whole(temporary=True))
        self._counters["SPILLS"] += 1
        self._counters["SPILLED_RECORDS"] += spill.records

    def _check_process(self) -> None:
        if self._process != os.getpid():
            raise ClosedError("a forked process cannot go on with its parent's writer or job")

    def _sort_last(self) -> Region:
        self._check_process()
        if self._spilling:
            self._end_spill()
        if self.aside_bytes and self._spills:  # Reading large records back takes the buffer's room.
            self._empty()
            self.discard_unused()
        self._counters["MAP_OUTPUT_RECORDS"] += self.added_records
        self._counters["MAP_OUTPUT_BYTES"] += self.added_bytes
        self._workspace.tally.count_combined(self.folded_records, 0)
        region = self.seal(last=True)
        with self._workspace.tally.span("sort"):
            Spill(region).wait()
        return region

    def _narrow(self) -> None:
        budget = self._workspace.budget
        buffer_bytes = 0 if self.aside_bytes else budget.sort_bytes
        most = fan_in(self._workspace, self._spills, budget.memory_bytes - buffer_bytes)
        self._spills = narrow(self._workspace, self._spills, most)
