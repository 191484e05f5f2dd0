"""Takes a job from its sources to its Result."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from fastshuffle.config import Config
from fastshuffle.errors import ConfigError
from fastshuffle.io.paths import is_url
from fastshuffle.io.pieces import InputFile
from fastshuffle.io.sink import Output
from fastshuffle.job.driver import Driver
from fastshuffle.job.executor import Executor, Threads, in_threads
from fastshuffle.job.footprint import allot, measure
from fastshuffle.job.inputs import Input
from fastshuffle.job.job import Job
from fastshuffle.job.plan import Plan
from fastshuffle.job.progress import Progress
from fastshuffle.job.result import History, Result
from fastshuffle.job.stored import ResultPart, Shelf
from fastshuffle.job.tasks import Outcome
from fastshuffle.shuffle import budget, termination
from fastshuffle.shuffle.key_ranges import key_ranges
from fastshuffle.shuffle.runs import StoredRun
from fastshuffle.shuffle.scratch import remove_file
from fastshuffle.shuffle.tally import COUNTERS

_PEAKS = ("PEAK_PARALLEL_COPIES",)
_THREAD_WORTHY_BYTES = 64 * budget.MIB


def output_of(target: Any, config: Config) -> Output | None:
    if target is None and config.output_format:
        raise ConfigError("output_format needs an output")
    return None if target is None else Output(target, config.output_format, config.overwrite)


def run_job(job: Job, inputs: Sequence[Input], config: Config, client: Any = None) -> Result:
    start, process = time.time(), os.getpid()
    files = [file for each in inputs for file in each.input_files]
    progress = Progress(config.progress)
    executor, has_workers = _executor(job, files, config, progress, client)
    sizes = [each.size_bytes for each in inputs]
    plan = Plan(
        job,
        executor.config,
        executor.budget,
        executor.slots,
        input_bytes=None if None in sizes else sum(sizes),  # type: ignore[arg-type]
        scratch=executor.work,
        classes=[],
        has_workers=has_workers,
        workers_asked_for=bool(config.workers or client),
        on_cluster=client is not None,
    )
    splits = ((side, split) for side, each in enumerate(inputs) for split in each.splits(plan))
    driver = Driver(plan, executor, progress, splits)
    output = job.output
    try:
        with termination.watching(), closing(progress), closing(splits):
            executor.open(job)
            if output and not is_url(output.staging):
                executor.work.guard(output.staging)
            maps, reducers = driver.run()
        executor.finish()
        if not (job.reduces_lazily or plan.on_cluster):
            _remove_runs(maps, plan.slots)
        made = [part for outcome in reducers for part in outcome.made]
        if output:
            part_count = job.partitions if output.is_folder else len(reducers)
            output = executor.commit(output, made, part_count or 1)
        executor.close(keep_work=job.reduces_lazily)
    except BaseException as error:
        if os.getpid() != process:  # A callback forked, and all of this is its parent's.
            raise
        try:
            executor.close()
        finally:
            executor.release()
            if output:
                output.abort()
        if isinstance(error, StopIteration):  # It would end the caller's loop as if all were well.
            raise RuntimeError("a callback raised StopIteration") from error
        raise

    shelf = Shelf(
        plan.config, job.layout, job.shape, executor.result_remote, executor.results, executor
    )
    if job.reduces_lazily:
        runs = [run for outcome in maps for run in outcome.made]
        parts = [ResultPart(runs, each) for each in key_ranges(runs, len(maps))] if runs else []
        free_bytes = plan.budget.sort_bytes * plan.slots - sum(run.memory_bytes for run in runs)
        shelf = shelf._replace(spare_bytes=max(free_bytes // 4, 0))
    else:
        parts = [
            ResultPart([shelf.run(run.output) if run.output.url else run])
            for run in ([] if output else made)
            if run.records
        ]
    if output:
        executor.release()
    outcomes = [replace(outcome, made=[]) for outcome in (*maps, *reducers)]
    partitions = job.partitions or max(len(reducers), 1)
    history = History(
        plan.config,
        plan.budget,
        plan.slots,
        partitions,
        start,
        time.time(),
        outcomes,
        job.layout,
        job.combiner is not None,
        plan.input_bytes,
        plan.on_cluster,
    )
    counters = _total(driver.counters, outcomes)
    return Result(
        parts, shelf, output, counters, history, plan.classes, [executor.release], job.column_types
    )


def _executor(
    job: Job, files: Sequence[InputFile], config: Config, progress: Progress, client: Any
) -> tuple[Executor, bool]:
    """Also return whether it has workers."""
    if client is not None:
        from fastshuffle.job.cluster import Cluster

        footprint = partial(measure, job, files, replace(config, transport="http"))
        return Cluster(config, progress, client, footprint), True
    workers, task_bytes = allot(job, files, config, warn=True)
    slots = max(workers, 1)
    share = budget.share(config, task_bytes, slots if job.threaded else 1)
    if share.sort_bytes > share.memory_bytes and config.memory:
        raise ConfigError(
            f"{slots} sort buffers of {share.sort_bytes} bytes do not fit in memory "
            f"({config.memory} bytes): lower sort_buffer or workers"
        )
    if not workers or job.threaded:
        return Threads(config, share, slots, progress), bool(workers)
    from fastshuffle.job.processes import Processes

    return Processes(config, share, slots, progress), True


def _remove_runs(maps: Sequence[Outcome], threads: int) -> None:
    """Freeing the page cache of large files is too much work to leave to one core."""
    stored = [run for outcome in maps for run in outcome.made if isinstance(run, StoredRun)]
    if sum(run.size_bytes for run in stored) > _THREAD_WORTHY_BYTES:
        in_threads(remove_file, [run.output.path for run in stored], threads)


def _total(own: Counter[str], outcomes: Sequence[Outcome]) -> Counter[str]:
    counters = Counter(dict.fromkeys(COUNTERS, 0))
    counters.update(own)
    for outcome in outcomes:
        counters.update(outcome.tally.counters)
        counters[f"{outcome.phase.upper()}_TASKS"] += 1
    for name in _PEAKS:
        counters[name] = max((outcome.tally.counters[name] for outcome in outcomes), default=0)
    return counters
