"""A job whose mapper, combiner and reducer are commands."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from fastshuffle._core.sources import Source
from fastshuffle._core.streaming import (
    Aggregate,
    LineCollector,
    RecordPrinter,
    Reprinter,
    count_as_given,
)
from fastshuffle.io.sink import Part
from fastshuffle.job.job import Attempt, Job
from fastshuffle.job.result import Result
from fastshuffle.shuffle.merging import open_merged
from fastshuffle.shuffle.runs import StoredRun
from fastshuffle.shuffle.sorter import Sorter
from fastshuffle.shuffle.tally import COUNTERS
from fastshuffle.shuffle.workspace import Workspace
from fastshuffle.text.streaming.keys import Cut, Route
from fastshuffle.text.streaming.process import Command, Surroundings, Text, pipe_through
from fastshuffle.text.streaming.properties import environment_of
from fastshuffle.text.streaming.shipping import Cargo
from fastshuffle.text.streaming.splits import FileSplit

Take = Callable[[Text], None]


@dataclass(frozen=True)
class Stage:
    """A command, or with None the identity, and how pairs are printed for it and cut after it."""

    command: Command | None
    input_separator: bytes | None  # None gives it the values alone.
    cut: Cut
    variables: dict[str, str]


@dataclass(kw_only=True)
class StreamJob(Job):
    """Its subclasses are the jobs with and without reducers."""

    raw: bool = True
    threaded: bool = True

    input_cut: Cut | None  # None: a line is a value, and its offset the key.
    mapper: Stage
    output_separator: bytes
    cargo: Cargo
    job_id: str

    def amend(self, result: Result) -> None:
        """Add to the job's account of itself what the driver cannot know."""
        raise NotImplementedError

    def _run_mapper(self, attempt: Attempt, split: FileSplit, take: Take) -> None:
        reprinter = Reprinter(self.input_cut, self.mapper.input_separator)

        def lines() -> Iterator[Text]:
            done_bytes = 0
            for chunk in split.chunks():
                if text := reprinter.reprint(chunk.data, chunk.offset):
                    yield text
                done_bytes += chunk.size_bytes
                attempt.progress(done_bytes)

        self._run(self.mapper, attempt, split, attempt.number, lines(), take)
        attempt.workspace.tally.counters["MAP_INPUT_RECORDS"] += reprinter.lines

    def _run(
        self,
        stage: Stage,
        attempt: Attempt,
        split: FileSplit | None,
        number: int,
        lines: Iterator[Text],
        take: Take,
    ) -> None:
        """Run `stage` as part of map `number`, or without a `split` of that reducer."""
        if stage.command is None:
            for text in lines:
                take(text)
            return
        task_id = f"{self.job_id}_{'m' if split else 'r'}_{number:06}"
        properties = {
            "mapreduce.job.id": f"job_{self.job_id}",
            "mapreduce.task.id": f"task_{task_id}",
            "mapreduce.task.attempt.id": f"attempt_{task_id}_{attempt.info.attempt}",
            "mapreduce.task.partition": str(number),
            "mapreduce.task.ismap": "true" if split else "false",
        }
        if split:
            path = split.path
            properties |= {
                "mapreduce.map.input.file": f"file:{path}" if path.startswith("/") else path,
                "mapreduce.map.input.start": str(split.start),
                "mapreduce.map.input.length": str(split.length),
            }
        place = f"map {number} ({split})" if split else f"reducer {number}"
        with self.cargo.task_folders(attempt.site.work) as (folder, temporary):
            own = {"TMPDIR": temporary, "PWD": folder}
            environment = os.environ | own | stage.variables | environment_of(properties)
            around = Surroundings(folder, environment, place, attempt.workspace.tally.counters)
            pipe_through(stage.command, around, lines, take)

    @contextmanager
    def _part(
        self, attempt: Attempt, number: int, cut: Cut | None, parts: list[Part]
    ) -> Iterator[tuple[Take, Reprinter]]:
        """Give a function that writes lines to a part. With a `cut`, they are reprinted."""
        assert self.output
        writer = self.output.open_part(number, str(attempt.info.attempt))
        reprinter = Reprinter(cut, self.output_separator if cut else None)
        try:
            yield lambda text: writer.write_bytes(reprinter.reprint(text)), reprinter
            part = writer.close()
        except BaseException:
            writer.abort()
            raise
        if reprinter.lines:
            parts.append(part)


@dataclass(kw_only=True)
class MapOnlyJob(StreamJob):
    """Each map writes its own part. What is shuffled is one record that says where that is."""

    census: bool = False

    def map(self, attempt: Attempt, side: int, split: FileSplit, sorter: Sorter) -> None:
        parts: list[Part] = []
        with self._part(attempt, attempt.number, self.mapper.cut, parts) as (write, written):
            self._run_mapper(attempt, split, write)
        for part in parts:
            LineCollector(sorter, Cut(), Route()).add(json.dumps(part).encode())
        attempt.workspace.tally.counters["MAP_OUTPUT_RECORDS"] += written.lines - len(parts)

    def reduce(self, attempt: Attempt, records: Source) -> list[Any]:
        keys = attempt.workspace.reading(records, "keys")
        return [Part(*json.loads(key)) for taken in iter(keys.take, []) for key in taken]

    def amend(self, result: Result) -> None:
        kept = "MAP_INPUT_RECORDS", "MAP_OUTPUT_RECORDS", "MAP_TASKS", "FAILED_ATTEMPTS"
        for name in set(COUNTERS).difference(kept):
            result.counters[name] = 0
        maps = [replace(each, records=0) for each in result.history.outcomes if each.phase == "map"]
        result.history = result.history._replace(outcomes=maps)


@dataclass(kw_only=True)
class ShuffledJob(StreamJob):
    route: Route
    combining: Stage | None
    reducer: Stage

    def map(self, attempt: Attempt, side: int, split: FileSplit, sorter: Sorter) -> None:
        if (stage := self.combining) is None:
            self._run_mapper(attempt, split, LineCollector(sorter, self.mapper.cut, self.route).add)
            return
        # The combiner sees all of a map's output once, so the memory cannot change what it gives.
        # That is sorted again, since commands often print their keys in another order.
        own = attempt.workspace
        workspace = Workspace(own.config, own.budget, own.scratch, own.layout)
        with closing(Sorter(workspace)) as first:
            self._run_mapper(attempt, split, LineCollector(first, self.mapper.cut, self.route).add)
            given = first.added_records, first.added_bytes
            leaves_room = given[1] + 20 * given[0] < own.budget.sort_bytes // 2
            runs = first.finish() if leaves_room else [first.write_output()]
        del first  # Frees its buffer, unless the runs are in it.
        records = open_merged([run.whole() for run in runs])
        printer = RecordPrinter(records, self.route.wraps, stage.input_separator or b"")
        take = LineCollector(sorter, stage.cut, self.route).add
        with own.tally.span("spill"):
            while printer.next_partition() is not None:
                self._run(stage, attempt, split, attempt.number, iter(printer.take, b""), take)
        for run in runs:
            if isinstance(run, StoredRun):
                run.whole(temporary=True).discard()
        own.tally.count_combined(given[0], sorter.added_records)
        count_as_given(sorter, *given)
        own.tally.spans += workspace.tally.spans
        for name in "SPILLS", "SPILLED_RECORDS", "MERGE_PASSES":
            own.tally.counters[name] += workspace.tally.counters[name]

    def amend(self, result: Result) -> None:
        if self.combining:
            result.history = result.history._replace(combines=True)

    def reduce(self, attempt: Attempt, records: Source) -> list[Any]:
        stage, route = self.reducer, self.route
        pairs = Aggregate(Aggregate(records), final=True) if route.aggregates else records
        separator = stage.input_separator if stage.command else self.output_separator
        printer = RecordPrinter(pairs, route.wraps and not route.aggregates, separator or b"")

        def lines() -> Iterator[Text]:
            while text := printer.take():
                yield text
                attempt.progress(records.records)

        parts: list[Part] = []
        cut = stage.cut if stage.command else None
        while (number := printer.next_partition()) is not None:
            with self._part(attempt, number, cut, parts) as (write, written):
                self._run(stage, attempt, None, number, lines(), write)
            attempt.workspace.tally.counters["REDUCE_OUTPUT_RECORDS"] += written.lines
        return parts
