"""One attempt at a map or a reducer, wherever it runs."""

import os
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from fastshuffle._core.sources import Census
from fastshuffle.errors import ShuffleError
from fastshuffle.io.aside import storing_with
from fastshuffle.job.context import TaskInfo, running
from fastshuffle.job.job import Attempt, Site
from fastshuffle.job.link import Link
from fastshuffle.job.shares import partition_shares
from fastshuffle.shuffle.budget import peak_bytes
from fastshuffle.shuffle.fetcher import Fetcher
from fastshuffle.shuffle.merging import copies_bytes, open_merged
from fastshuffle.shuffle.new_file import ScratchFile
from fastshuffle.shuffle.runs import Run, Selection, StoredRun
from fastshuffle.shuffle.sorter import Sorter
from fastshuffle.shuffle.tally import Tally
from fastshuffle.shuffle.workspace import Workspace


@dataclass
class Outcome:
    """What an attempt made: a map's runs or a reducer's parts, and its account of itself."""

    phase: str
    number: int
    tally: Tally
    classes: list[type]
    url: str | None
    worker: str
    start: float
    end: float = 0
    peak_bytes: int = 0  # Of the whole process, since it started.
    made: list[Any] = field(default_factory=list)
    records: int = 0  # Written by a map, or received by a reducer.
    heaviest: list[tuple[int, int, bytes]] = field(default_factory=list)
    label: str = ""
    shares: Sequence[int] = ()  # A map's records by partition.


@dataclass(kw_only=True)
class Task:
    phase: ClassVar[str]

    number: int
    attempt: int = 0
    in_caller: bool = False
    classes: Sequence[type] = ()  # Unpickling them is what makes them known to a worker.

    def run(self, site: Site, link: Link) -> Outcome:
        job = site.job
        workspace = Workspace(site.config, site.budget, site.work, job.layout, job.combiner)
        worker = f"{os.uname().nodename}/{os.getpid()}/{threading.current_thread().name}"
        outcome = Outcome(
            self.phase,
            self.number,
            workspace.tally,
            workspace.classes,
            site.url,
            worker,
            time.time(),
            label=str(self),
        )
        info = TaskInfo(self.number, self.attempt, workspace.tally.counters)
        with running(info):
            self._work(Attempt(site, workspace, info, self.number, link.progress), link, outcome)
        outcome.peak_bytes = peak_bytes()
        outcome.end = time.time()
        return outcome

    def _work(self, attempt: Attempt, link: Link, outcome: Outcome) -> None:
        raise NotImplementedError


@dataclass(kw_only=True)
class MapTask(Task):
    phase = "map"

    side: int
    split: Any

    def __str__(self) -> str:
        return f"map {self.number} ({self.split})"

    def _work(self, attempt: Attempt, link: Link, outcome: Outcome) -> None:
        site = attempt.site

        def store(pieces: Iterable[Any]) -> str:
            return ScratchFile(site.work, "input").write(pieces)

        with closing(Sorter(attempt.workspace)) as sorter:
            with attempt.workspace.tally.span("map"), storing_with(store):
                site.job.map(attempt, self.side, self.split, sorter)
            if site.job.resident:
                outcome.made = sorter.finish()
            else:
                outcome.made = [StoredRun(sorter.write_output().output.at(site.url))]
        outcome.records = sum(run.records for run in outcome.made)
        outcome.shares = partition_shares(outcome.made, site.job.layout.partitions)


@dataclass(kw_only=True)
class ReduceTask(Task):
    """A run of None is one whose map has not finished: the driver posts it later."""

    phase = "reduce"

    selection: Selection
    runs: Sequence[Run | None] = ()
    memory_bytes: int = 0

    def __str__(self) -> str:
        return f"reducer {self.number}"

    def _work(self, attempt: Attempt, link: Link, outcome: Outcome) -> None:
        site, workspace = attempt.site, attempt.workspace
        tally = workspace.tally
        everything = site.config.transport == "http"

        def is_remote(run: StoredRun) -> bool:
            return run.output.url is not None and (everything or run.output.url != site.url)

        fetcher = Fetcher(workspace, self.selection, len(self.runs), site.remote, is_remote)
        with closing(fetcher):
            for number, run in enumerate(self.runs):
                if run is not None:
                    fetcher.offer(number, run)
            link.listen(partial(_offer, fetcher, workspace))
            with tally.span("fetch"):
                segments = fetcher.gather()
            combined_away = tally.combined_away
            merged = open_merged(segments)
            census = Census(merged, site.job.suffixed) if site.job.census else None
            # Readers of large records may have taken all the memory.
            memory_bytes = 0 if copies_bytes(segments) else self.memory_bytes
            attempt = attempt._replace(
                runs=self.runs, selection=self.selection, memory_bytes=memory_bytes
            )
            with tally.span("reduce"):
                outcome.made = site.job.reduce(attempt, census or merged)
            on_disk = sum(each.records for each in segments if not each.in_memory)
            tally.counters["SPILLED_RECORDS"] += min(on_disk, merged.records)

        (first, _), (end, _) = self.selection
        shuffled = len(self.runs) * (1 if site.job.total_order else end - first)
        tally.counters["SHUFFLED_MAPS"] += shuffled
        tally.counters["MERGED_MAP_OUTPUTS"] += shuffled
        tally.counters["REDUCE_INPUT_RECORDS"] += merged.records
        outcome.records = merged.records + combined_away
        if census:
            tally.counters["REDUCE_INPUT_GROUPS"] += census.groups
            outcome.heaviest = census.heaviest


def _offer(fetcher: Fetcher, workspace: Workspace, news: tuple[int, Run, list[type]]) -> None:
    number, run, classes = news
    workspace.classes += classes  # A class is known only while something holds it.
    fetcher.offer(number, run)


def reconcile(maps: Sequence[Outcome], reducers: Sequence[Outcome]) -> None:
    written, read = (sum(outcome.records for outcome in each) for each in (maps, reducers))
    if written != read:
        raise ShuffleError(f"the maps wrote {written} records, but the reducers read {read}")
