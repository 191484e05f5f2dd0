"""Starts a job over when its files are damaged and the driver has no one map to run again.

That is so where the input is in memory, or is shared out among maps as they ask for it. Such
maps run side by side and keep their last buffers, so running all takes no longer than running one.
"""

import gc
from collections import deque
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from itertools import chain, count, islice
from typing import Any, TypeVar

from fastshuffle._core.collector import Bulk, Field
from fastshuffle.errors import LostOutputError
from fastshuffle.job.result import Result

Made = TypeVar("Made")

_DICT_VIEWS = type({0: 0}.keys()), type({0: 0}.values()), type({0: 0}.items())
# Any other iterable may give something else the second time.
_CONTAINERS = (list, tuple, range, deque, set, frozenset, *_DICT_VIEWS)
_SCALARS = {type(None), bool, int, float, str, bytes, date, datetime, time, timedelta}
_BATCH_ITEMS = 4096


def repairing(run: Callable[[int], Made], can_repeat: Callable[[], bool], most: int) -> Made:
    """Call `run`, with the number of earlier calls, until it meets no damage or `most` are made."""
    for earlier in count():
        try:
            made = run(earlier)
            break
        except LostOutputError as error:
            if earlier + 1 >= most or not can_repeat():
                if earlier:
                    error.add_note(f"the job was started {earlier + 1} times")
                raise
        gc.collect()  # The error's frames hold the sort buffers, which must not be there twice.
    if earlier and isinstance(made, Result):
        made.counters["FAILED_ATTEMPTS"] += earlier
        made.counters["RERUN_MAPS"] += earlier * made.counters["MAP_TASKS"]
    return made


def repeatable(items: Any, functions: Iterable[Any]) -> Callable[[], bool]:
    """Return a test of whether `items` are in memory, and still as they are now.

    `functions` are those that will be given the very items, and so could change them.
    """
    if type(items) not in _CONTAINERS and not isinstance(items, Bulk):
        return lambda: False
    if type(items) is range:
        return lambda: True
    held: Any = items
    size = len(held)
    exposed = any(callable(each) and not isinstance(each, Field) for each in functions)
    return lambda: len(held) == size and (not exposed or _are_immutable(held))


def _are_immutable(items: Iterable[Any]) -> bool:
    items = iter(items)
    while level := list(islice(items, _BATCH_ITEMS)):
        while level:
            kinds = set(map(type, level)) - _SCALARS
            if not all(issubclass(kind, tuple) and not kind.__dictoffset__ for kind in kinds):
                return False
            level = list(chain.from_iterable(filter(tuple.__instancecheck__, level)))
    return True
