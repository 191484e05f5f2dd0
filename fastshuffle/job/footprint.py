"""Divides `memory` among tasks, after what the job's libraries and decoders take of it."""

from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

from fastshuffle.config import Config
from fastshuffle.io.compression import window_bytes
from fastshuffle.io.pieces import InputFile
from fastshuffle.job.job import Job
from fastshuffle.shuffle import budget
from fastshuffle.shuffle.budget import MIB

# tests/limits/test_budget.py holds jobs to these figures.
_SPARE_BYTES = 25 * MIB  # Of the 50 MiB a process, after Python, our modules and merge readers.
_HTTP_BYTES = 25 * MIB
_ARROW_BYTES = 48 * MIB
_PARQUET_BYTES = 24 * MIB  # Batches and row groups under way, and what Arrow's pool keeps.

_MIN_TASK_BYTES = 8 * MIB
_MIN_ROOM_BYTES = 8 * MIB
_ROOM_SHARE = 0.25
_FILES_LOOKED_AT = 4
_HEAD_BYTES = 4096


class Footprint(NamedTuple):
    """What a job takes besides its buffers."""

    import_bytes: int  # For each process.
    working_bytes: int  # For each task.
    window_bytes: int = 0  # For each task that reads one of the packed files.
    packed_files: int = 0

    def taken_bytes(self, tasks: int, processes: int = 1) -> int:
        windows = self.window_bytes * min(tasks, self.packed_files)
        taken = self.import_bytes * processes + self.working_bytes * tasks + windows
        return max(taken - _SPARE_BYTES * processes, 0)

    def left_for_each(self, memory_bytes: int, tasks: int, processes: int = 1) -> int:
        return (memory_bytes - self.taken_bytes(tasks, processes)) // tasks

    def starves(self, memory_bytes: int, tasks: int, processes: int = 1) -> bool:
        left_bytes = self.left_for_each(memory_bytes, tasks, processes)
        return left_bytes < min(budget.MIN_WORKER_BYTES, memory_bytes // tasks)


class Allotment(NamedTuple):
    workers: int
    task_bytes: int


def measure(job: Job, files: Sequence[InputFile], config: Config, share_bytes: int) -> Footprint:
    """Also tell Parquet files how much of a task's `share_bytes` their open columns may take."""
    tables = [file for file in files if file.format == "parquet"]
    has_arrow = bool(tables) or (job.output is not None and job.output.format == "parquet")
    imports = has_arrow * _ARROW_BYTES + (config.transport == "http") * _HTTP_BYTES
    packed = [file for file in files if file.compression in ("xz", "zst")]
    found = Footprint(imports, has_arrow * _PARQUET_BYTES, _window_bytes(packed), len(packed))
    if not tables:
        return found
    free_bytes = found.left_for_each(share_bytes, 1) - _MIN_TASK_BYTES
    room_bytes = _set_room(tables, min(int(share_bytes * _ROOM_SHARE), free_bytes))
    return found._replace(working_bytes=found.working_bytes + room_bytes)


def least_task_bytes(config: Config, share_bytes: int) -> int:
    """Return what a task keeps of its share for buffers, whatever else takes."""
    return min(max(_MIN_TASK_BYTES, int(config.sort_buffer or 0)), share_bytes)


def allot(job: Job, files: Sequence[InputFile], config: Config, warn: bool = False) -> Allotment:
    """Unless `workers` is set, take fewer of them where each would be left too little.

    A job that cannot keep to `memory` still runs, on as little as it can.
    """
    total = budget.total_memory(config)
    workers = 0 if job.resident and not job.threaded else budget.worker_count(config)
    footprint = measure(job, files, config, total // max(workers, 1))

    def processes() -> int:
        return 1 if job.threaded else 1 + workers

    while config.workers is None and workers and footprint.starves(total, workers, processes()):
        workers = workers - 1 if workers > 2 else 0
    slots = max(workers, 1)
    left_bytes = footprint.left_for_each(total, slots, processes())
    task_bytes = max(left_bytes, least_task_bytes(config, total // slots))
    if warn and task_bytes > left_bytes:
        import logging

        logging.getLogger("fastshuffle").warning(
            "This job may exceed memory (%d MB) by up to %d MB, for what its file formats need: %s",
            total // MIB,
            -((left_bytes - task_bytes) * slots // MIB),
            "raise memory or lower workers" if workers else "raise memory",
        )
    return Allotment(workers, task_bytes)


def _largest(files: Sequence[InputFile]) -> list[InputFile]:
    """A pipe cannot be looked into, and a few files will do to judge the rest by."""
    stored = (file for file in files if file.stored_bytes)
    return nlargest(_FILES_LOOKED_AT, stored, key=lambda file: file.size_bytes)


def _window_bytes(files: Sequence[InputFile]) -> int:
    most = 0
    for file in _largest(files):
        with file.open(decompress=False) as (stream, _):
            most = max(most, window_bytes(stream.read(_HEAD_BYTES), file.compression or ""))
    return most


def _set_room(tables: Sequence[InputFile], most_bytes: int) -> int:
    """Tell Parquet files how much their open columns may take. Return what they likely will."""
    from fastshuffle.io.parquet import reading_bytes

    room_bytes = max(most_bytes, _MIN_ROOM_BYTES)
    for file in tables:
        file.room_bytes = room_bytes
    plain = _largest([file for file in tables if file.is_plain])
    return max((reading_bytes(file, room_bytes) for file in plain), default=room_bytes)
