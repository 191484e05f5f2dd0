"""`task()`: what a callback may ask about the task that runs it."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from operator import index

from fastshuffle.errors import ConfigError, ShuffleError
from fastshuffle.shuffle.tally import COUNTERS

_current = threading.local()
_RESERVED = frozenset(COUNTERS)


class TaskInfo:
    """`file` is the input file being read, if any. `partition` is the one being reduced, or in a
    mapper the number of the map. `attempt` counts this task's earlier attempts."""

    def __init__(self, partition: int, attempt: int, counters: Counter[str]) -> None:
        self.file: str | None = None
        self.partition = partition
        self.attempt = attempt
        self._counters = counters

    def count(self, name: str, n: int = 1) -> None:
        """Add to a counter of the result. Only attempts that are accepted count."""
        if name in _RESERVED or not isinstance(name, str):
            raise ConfigError(f"a counter's name must be a str that we do not use, got {name!r}")
        self._counters[name] += index(n)


def task() -> TaskInfo:
    """Return the task that is calling this mapper, combiner or reducer."""
    info: TaskInfo | None = getattr(_current, "info", None)
    if info is None:
        raise ShuffleError("task() can be called only inside a callback of a running job")
    return info


@contextmanager
def running(info: TaskInfo) -> Iterator[None]:
    outer = getattr(_current, "info", None)
    _current.info = info
    try:
        yield
    finally:
        _current.info = outer
