"""How a job is cut into tasks."""

from collections.abc import Sequence
from typing import NamedTuple

from fastshuffle.config import Config
from fastshuffle.job.job import Job
from fastshuffle.shuffle.budget import MIB, Budget
from fastshuffle.shuffle.runs import Run, Selection
from fastshuffle.shuffle.scratch import Scratch

# Less than this is done sooner than a worker starts.
SMALL_BYTES = 4 * MIB
# Stands for a record's size where only their number follows from the input.
NOMINAL_RECORD_BYTES = 64

_MAX_SPLIT_BYTES = 128 * MIB
# The driver and every reducer hold a few kilobytes for each map.
_MAX_MAPS = 1024
# Small reducers end together, and leave little to copy into a single output at the end.
_REDUCER_BYTES = 16 * MIB
_ENOUGH_REDUCERS = 32
_MIN_WAVES = 4


def default_partitions(input_bytes: int) -> int:
    """A power of two that follows from the input alone, since it decides the result's order."""
    if input_bytes <= SMALL_BYTES:
        return 1
    wanted = max(min(input_bytes / (8 * MIB), 256), input_bytes / (512 * MIB), 2)
    return min(1 << (int(wanted) - 1).bit_length(), 1 << 18)


class Plan(NamedTuple):
    """`input_bytes` is None for a source of unknown size."""

    job: Job
    config: Config
    budget: Budget
    slots: int
    input_bytes: int | None
    scratch: Scratch
    classes: list[type]  # The unimportable ones that the job's records refer to so far.
    has_workers: bool
    workers_asked_for: bool
    on_cluster: bool

    @property
    def fetches(self) -> bool:
        return self.on_cluster or self.config.transport == "http"

    def in_caller(self, size_bytes: int | None) -> bool:
        """Whether a phase with this much to read should run in the calling thread."""
        if not self.has_workers or self.workers_asked_for:
            return not self.has_workers
        return size_bytes is not None and size_bytes <= SMALL_BYTES

    @property
    def split_bytes(self) -> int:
        if self.config.split_size:
            return int(self.config.split_size)
        fitting = self.budget.sort_bytes * self.config.spill_percent / self.job.expansion
        largest = min(max(fitting, SMALL_BYTES), _MAX_SPLIT_BYTES)
        if isinstance(self.job.combiner, str):  # A named reducer folds more, the more it sees.
            largest = 2 * _MAX_SPLIT_BYTES
        if not self.input_bytes:
            return int(largest)
        slots = 1 if self.in_caller(self.input_bytes) else self.slots
        waves = min(-(-self.input_bytes // int(largest * slots)), max(_MAX_MAPS // slots, 2))
        return max(-(-self.input_bytes // (waves * slots)), 1 if self.workers_asked_for else MIB)

    def selections(self, runs: Sequence[Run], size_bytes: int, in_caller: bool) -> list[Selection]:
        """Divide what the maps write among reducers. Only a total order needs their `runs`."""
        job = self.job
        waves = max(min(size_bytes // _REDUCER_BYTES, _ENOUGH_REDUCERS) // self.slots, _MIN_WAVES)
        count = 1 if in_caller else self.slots * waves
        if self.fetches:
            buffer_bytes = self.budget.memory_bytes * max(self.config.shuffle_buffer_percent, 0.5)
            count = max(count, int(size_bytes * job.expansion / buffer_bytes) + 1)
        if job.total_order:
            return job.key_ranges(runs, count)
        partitions = job.layout.partitions
        count = min(count, partitions)
        # Unless each must fit a buffer, they shrink, so that the workers end together.
        taper = 1 if self.fetches else 2
        spare = partitions - count
        edges = [n + spare - spare * (count - n) ** taper // count**taper for n in range(count + 1)]
        return [Selection.of_partitions(*edges[number : number + 2]) for number in range(count)]
