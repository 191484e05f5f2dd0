"""Turns the settings and the machine's limits into what one task may use."""

import os
import resource
import sys
from contextlib import suppress
from typing import NamedTuple

from fastshuffle.config import Config

MIB = 1 << 20
# With less than this, a worker spends more on spills and merges than it gains.
MIN_WORKER_BYTES = 16 * MIB
_SORT_SHARE = 0.9
_MAX_MERGE_FACTOR = 500
_FILES_LEFT_TO_THE_USER = 64


class Budget(NamedTuple):
    """One task's share. `max_open_files` is for the runs that it merges."""

    memory_bytes: int
    sort_bytes: int
    max_open_files: int


def share(config: Config, memory_bytes: int, threads: int = 1) -> Budget:
    """Return the budget of a task with this much memory, among `threads` in its process."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    files = _MAX_MERGE_FACTOR if limit < 0 else (limit - _FILES_LEFT_TO_THE_USER) // (2 * threads)
    sort_bytes = int(config.sort_buffer or memory_bytes * _SORT_SHARE)
    return Budget(memory_bytes, sort_bytes, max(2, min(files, _MAX_MERGE_FACTOR)))


def total_memory(config: Config) -> int:
    """Return `memory`, by default a quarter of what the machine or container has."""
    if config.memory is not None:
        return int(config.memory)
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [words[0] for words in _cgroup_limits("memory.max", "memory/memory.limit_in_bytes")]
    return max(min(limits) // 4, int(config.sort_buffer or 0))


def peak_bytes() -> int:
    """Return the most memory that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak << 10


def worker_count(config: Config) -> int:
    """Return `workers`, by default the usable cores that `memory` can feed."""
    if config.workers is not None:
        return config.workers
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [-(-quota // period) for quota, period in _cgroup_limits("cpu.max")]
    fed = total_memory(config) // int(config.sort_buffer or MIN_WORKER_BYTES)
    count = min(cores or 1, fed, *quotas)
    return count if count > 1 else 0


def _cgroup_limits(*names: str) -> list[list[int]]:
    """Read these files of this process's control group and its ancestors, where they limit."""
    groups = {"/"}
    with suppress(OSError), open("/proc/self/cgroup") as file:
        for line in file:
            group = line.strip().split(":", 2)[-1]
            while group not in groups and group:
                groups.add(group)
                group = os.path.dirname(group)
    limits = []
    for controller, name in map(os.path.split, names):
        for group in groups:
            path = f"/sys/fs/cgroup/{controller}{group}/{name}"
            with suppress(OSError, ValueError), open(path) as file:
                limits.append([int(word) for word in file.read().split()])
    return limits
