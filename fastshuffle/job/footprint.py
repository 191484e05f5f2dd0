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
_ARROW_BYTES = 70 * MIB
_PARQUET_BYTES = 32 * MIB  # Batches and row groups under way, and what Arrow's pool keeps.

_MIN_TASK_BYTES = 8 * MIB
_MIN_ROOM_BYTES = 8 * MIB
_ROOM_SHARE = 0.25
_FILES_LOOKED_AT = 4
_HEAD_BYTES = 4096


class Allotment(NamedTuple):
    workers: int
    task_bytes: int


def allot(job: Job, files: Sequence[InputFile], config: Config) -> Allotment:
    """Unless `workers` is set, take fewer of them where each would be left too little."""
    total = budget.total_memory(config)
    workers = 0 if job.resident and not job.threaded else budget.worker_count(config)
    tables = [file for file in files if file.format == "parquet"]
    has_arrow = bool(tables) or (job.output is not None and job.output.format == "parquet")
    imports = has_arrow * _ARROW_BYTES + (config.transport == "http") * _HTTP_BYTES
    packed = [file for file in files if file.compression in ("xz", "zst")]
    window, working = _window_bytes(packed), has_arrow * _PARQUET_BYTES
    if tables:
        working += _set_room(tables, int(total * _ROOM_SHARE) // max(workers, 1))

    def left_for_each(workers: int) -> int:
        slots = max(workers, 1)
        processes = 1 if job.threaded else 1 + workers
        taken = imports * processes + working * slots + window * min(slots, len(packed))
        return (total - max(taken - _SPARE_BYTES * processes, 0)) // slots

    def is_starved(workers: int) -> bool:
        return left_for_each(workers) < min(budget.MIN_WORKER_BYTES, total // workers)

    while config.workers is None and workers and is_starved(workers):
        workers = workers - 1 if workers > 2 else 0
    least = min(max(_MIN_TASK_BYTES, int(config.sort_buffer or 0)), total // max(workers, 1))
    return Allotment(workers, max(left_for_each(workers), least))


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
    return min(max(map(reading_bytes, plain), default=room_bytes), room_bytes)
