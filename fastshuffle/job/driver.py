"""Owns a job's attempts: starts them, accepts one for each task, and repairs what is lost."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, count, takewhile
from typing import Any

from fastshuffle._core.interrupts import check_interrupts
from fastshuffle.errors import LostOutputError, ScratchError, TaskError
from fastshuffle.job.executor import Executor
from fastshuffle.job.link import STOP, Event
from fastshuffle.job.plan import NOMINAL_RECORD_BYTES, Plan, default_partitions
from fastshuffle.job.progress import Progress
from fastshuffle.job.reclaiming import Reclaimer
from fastshuffle.job.tasks import MapTask, Outcome, ReduceTask, Task, reconcile
from fastshuffle.shuffle.runs import Run

_JOIN_BYTES = 64 << 20  # About as much as can be copied before an idle worker minds.


@dataclass(eq=False)
class _Entry:
    """A task, through all its attempts."""

    task: Task
    attempts: int = 0
    failures: int = 0
    running: int | None = None
    outcome: Outcome | None = None
    digests: list[int] = field(default_factory=list)  # Of a map's output before it was lost.

    @property
    def can_repeat(self) -> bool:
        return not isinstance(self.task, MapTask) or not self.task.split.local_only


class Driver:
    def __init__(
        self, plan: Plan, executor: Executor, progress: Progress, splits: Iterator[tuple[int, Any]]
    ) -> None:
        self._plan, self._executor, self._progress = plan, executor, progress
        self._splits: Iterator[tuple[int, Any]] | None = splits
        self._maps: list[_Entry] = []
        self._reducers: list[_Entry] | None = None
        self._waiting: dict[str, deque[_Entry]] = {"map": deque(), "reduce": deque()}
        self._running: dict[int, _Entry] = {}
        self._done = Counter[str]()
        self._by_output: dict[bytes, _Entry] = {}
        self._ids = count()
        self._known_runs: Sequence[Run | None] | None = None
        self._giving_way = False
        self._used_workers = False
        self._reclaimer = Reclaimer()
        self.counters = Counter[str]()

    def run(self) -> tuple[list[Outcome], list[Outcome]]:
        """Return the accepted outcomes of the maps and of the reducers."""
        self._progress.begin("map", self._plan.input_bytes)
        self._start_tasks()
        while self._reducers is None or self._done["reduce"] < len(self._reducers):
            check_interrupts()
            if event := self._executor.wait():
                self._handle(event)
            else:
                self._reclaim()
                self._join_parts()
            self._start_tasks()
        maps = [entry.outcome for entry in self._maps if entry.outcome]
        reducers = [entry.outcome for entry in self._reducers if entry.outcome]
        if not self._plan.job.reduces_lazily:
            reconcile(maps, reducers)
        return maps, reducers

    def _reclaim(self) -> None:
        """Use an idle moment to free what only finished reducers read, if it can be made again."""
        if self._plan.on_cluster or self._plan.job.resident or not self._maps_are_done():
            return
        task = next((entry.task for entry in self._reducers or () if not entry.outcome), None)
        if isinstance(task, ReduceTask) and task.number:
            outcomes = (entry.outcome for entry in self._maps if entry.can_repeat)
            self._reclaimer.take_turn(task.selection, (each.made[0] for each in outcomes if each))

    def _join_parts(self) -> None:
        """Use an idle moment to copy finished parts into the output's one file.

        A reducer that has finished runs again only if all do, so the copy cannot go stale.
        """
        output = self._plan.job.output
        if not output or not output.grows_in_place or self._plan.on_cluster:
            return
        outcomes = takewhile(bool, (entry.outcome for entry in self._reducers or ()))
        waiting = [outcome for outcome in outcomes if outcome and outcome.made]
        sizes = accumulate(outcome.made[0].size_bytes for outcome in waiting[1:])
        if taken := waiting[1 : 2 + sum(size < _JOIN_BYTES for size in sizes)]:
            parts = [outcome.made.pop() for outcome in (waiting[0], *taken)]
            waiting[0].made.append(output.joined(parts))

    def _start_tasks(self) -> None:
        maps, reducers = self._waiting["map"], self._waiting["reduce"]
        while self._next_map() and self._executor.has_room():
            self._start(maps.popleft())
        if maps:
            self._give_way()
            return
        if self._reducers is None and self._reducers_may_start():
            self._plan_reducers()
        while reducers and self._executor.has_room():
            if reducers[0].task.in_caller and not self._maps_are_done():
                break
            self._start(reducers.popleft())

    def _next_map(self) -> bool:
        """Keep one map waiting, so that a source is read only as fast as it is mapped."""
        if not self._waiting["map"] and self._splits:
            side, split = next(self._splits, (0, None))
            if split is None:
                self._splits = None
                if output := self._plan.job.output:
                    output.load_library()
            else:
                in_caller = split.local_only or self._in_caller(self._plan.input_bytes)
                task = MapTask(number=len(self._maps), side=side, split=split, in_caller=in_caller)
                self._maps.append(_Entry(task))
                self._waiting["map"].append(self._maps[-1])
        return bool(self._waiting["map"])

    def _in_caller(self, size_bytes: int | None) -> bool:
        plan = self._plan
        if not self._used_workers:
            self._used_workers = not plan.in_caller(size_bytes) and (
                plan.workers_asked_for or self._executor.can_send_job()
            )
        return not self._used_workers

    def _maps_are_done(self) -> bool:
        return self._splits is None and self._done["map"] == len(self._maps)

    def _reducers_may_start(self) -> bool:
        plan = self._plan
        if self._maps_are_done():
            return True
        early = plan.fetches and self._used_workers and not plan.job.total_order
        return early and self._done["map"] >= plan.config.slowstart * len(self._maps)

    def _plan_reducers(self) -> None:
        plan, job = self._plan._replace(slots=self._executor.slots), self._plan.job
        runs = [run for run in self._runs() if run]
        size_bytes = sum(run.size_bytes for run in runs)
        memory_bytes = 0
        if not self._maps_are_done():
            size_bytes = (
                size_bytes * len(self._maps) // len(runs) if runs else plan.input_bytes or 0
            )
        if job.partitions is None and job.output and job.output.is_folder:
            outcomes = [entry.outcome for entry in self._maps if entry.outcome]
            given = sum(each.tally.counters["MAP_OUTPUT_RECORDS"] for each in outcomes)
            job.partitions = default_partitions(given * NOMINAL_RECORD_BYTES)
        in_caller = (job.resident and not job.threaded) or self._in_caller(size_bytes)
        selections = [] if job.reduces_lazily else plan.selections(runs, size_bytes, in_caller)
        if job.resident and selections:
            held_bytes = sum(run.memory_bytes for run in runs)
            memory_bytes = max(0, plan.budget.sort_bytes * plan.slots - held_bytes) // len(
                selections
            )
        self._reducers = [
            _Entry(
                ReduceTask(number=n, selection=each, in_caller=in_caller, memory_bytes=memory_bytes)
            )
            for n, each in enumerate(selections)
        ]
        self._waiting["reduce"].extend(self._reducers)
        self._show_reducers()

    def _show_reducers(self) -> None:
        if self._reducers and self._maps_are_done():
            self._progress.begin("reduce", sum(run.records for run in self._runs() if run))

    def _runs(self) -> Sequence[Run | None]:
        """Return the maps' runs. Only a map that cannot be lost has more than one."""
        if self._known_runs is None:
            self._known_runs = [
                run
                for entry in self._maps
                for run in (entry.outcome.made if entry.outcome and not entry.digests else [None])
            ]
        return self._known_runs

    def _start(self, entry: _Entry) -> None:
        attempt = self._plan.job.earlier_runs + entry.attempts
        task = replace(entry.task, attempt=attempt, classes=self._plan.classes)
        if isinstance(task, ReduceTask):
            task.runs = self._runs()
            self.counters["EARLY_REDUCES"] += not self._maps_are_done()
        entry.attempts += 1
        entry.running = next(self._ids)
        self._running[entry.running] = entry
        self._executor.submit(entry.running, task)

    def _give_way(self) -> None:
        """Free a slot for a waiting map if reducers, which may be waiting for it, have them all."""
        holders = self._running.values()
        if holders and not self._giving_way and all(e.task.phase == "reduce" for e in holders):
            self._giving_way = True
            self._restart(next(reversed(holders)))

    def _restart(self, entry: _Entry) -> None:
        """Disown whatever a reducer has done or is doing."""
        if entry.running is not None:
            self._executor.post(entry.running, STOP)
            del self._running[entry.running]
        elif entry.outcome is not None:
            self._done["reduce"] -= 1
        else:
            return
        entry.running = entry.outcome = None
        self._waiting["reduce"].appendleft(entry)

    def _handle(self, event: Event) -> None:
        if event.kind == "site lost":
            self._lose_site(event.detail)
            return
        self._giving_way = False
        if (entry := self._running.pop(event.attempt_id, None)) is None:
            return
        entry.running = None
        if event.kind == "done":
            self._accept(entry, event.detail)
            return
        if event.kind == "displaced":
            self._waiting[entry.task.phase].appendleft(entry)
            return
        error = event.detail
        self.counters["FAILED_ATTEMPTS"] += 1
        lost = getattr(error.output, "id", b"") if isinstance(error, LostOutputError) else None
        if lost in self._by_output:
            self.counters["FAILED_SHUFFLE"] += 1
            self._lose_output(self._by_output[lost], lost, error)
        elif event.kind == "died" or lost is not None or self._another_try_may_do(error):
            self._count_failure(entry, error)
        else:
            raise error
        self._waiting[entry.task.phase].appendleft(entry)

    def _another_try_may_do(self, error: Any) -> bool:
        if isinstance(error, TaskError):
            return getattr(error, "retry", False)
        return isinstance(error, ScratchError) and len(self._plan.config.tmp or ()) > 1  # type: ignore[arg-type]

    def _count_failure(self, entry: _Entry, cause: Any) -> None:
        entry.failures += 1
        if entry.can_repeat and entry.failures < self._plan.config.max_attempts:
            return
        summary = f"{entry.task} failed {entry.failures} time{'s' * (entry.failures > 1)}"
        if isinstance(cause, BaseException):
            cause.add_note(summary)
            raise cause
        raise TaskError(f"{summary}; the last time, {cause}")

    def _accept(self, entry: _Entry, outcome: Outcome) -> None:
        task, classes = entry.task, self._plan.classes
        classes.extend(kind for kind in outcome.classes if kind not in classes)
        entry.outcome = outcome
        self._done[task.phase] += 1
        if not isinstance(task, MapTask):
            self._progress.update("reduce", task.number, outcome.records)
            return
        self._known_runs = None
        self._progress.update("map", task.number, task.split.size_bytes)
        if self._plan.job.resident:
            return
        (run,) = outcome.made
        self._by_output[run.output.id] = entry
        differs = entry.digests and entry.digests.pop() != run.output.digest
        if differs:
            for reducer in self._reducers or ():
                self._restart(reducer)
            for output_id in self._reclaimer.stop():
                self._lose_output(self._by_output[output_id], output_id, None)
        elif self._reducers:
            news = task.number, run, outcome.classes
            for attempt_id, other in self._running.items():
                if other.task.phase == "reduce":
                    self._executor.post(attempt_id, news)
        self._show_reducers()

    def _lose_output(self, entry: _Entry, output_id: bytes, cause: Any) -> None:
        """Run a map again, unless that is already seen to."""
        if entry.digests or not entry.outcome or entry.outcome.made[0].output.id != output_id:
            return
        if cause is not None:
            self._count_failure(entry, cause)
        entry.digests.append(entry.outcome.made[0].output.digest)
        self._known_runs = None
        self._done["map"] -= 1
        self.counters["RERUN_MAPS"] += 1
        self._waiting["map"].append(entry)

    def _lose_site(self, url: str) -> None:
        for entry in self._maps:
            if entry.outcome and entry.outcome.url == url:
                self._lose_output(entry, entry.outcome.made[0].output.id, None)
        for entry in self._reducers or ():
            if entry.outcome and entry.outcome.url == url and not self._plan.job.output:
                self._restart(entry)
