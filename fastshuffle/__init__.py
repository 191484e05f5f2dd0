"""The MapReduce shuffle: sort, group, join and reduce more data than memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastshuffle.errors import (
    ClosedError,
    ConfigError,
    InputError,
    LostOutputError,
    MissingInputError,
    OutputError,
    OutputExistsError,
    RecordError,
    ScratchError,
    ShuffleError,
    TaskError,
)

if TYPE_CHECKING:
    from fastshuffle._core.keys import desc
    from fastshuffle.arrays.columns import Columns
    from fastshuffle.config import Config
    from fastshuffle.io.source import read
    from fastshuffle.job.context import task
    from fastshuffle.job.mapreduce import mapreduce
    from fastshuffle.job.result import Result
    from fastshuffle.shuffle.map_output import MapOutput
    from fastshuffle.shuffle.reader import Reader
    from fastshuffle.shuffle.scratch import Scratch
    from fastshuffle.shuffle.server import serve
    from fastshuffle.shuffle.writer import Writer
    from fastshuffle.verbs.calls import group, reduce, sort

__version__ = "0.1.0"
__all__ = [
    "ClosedError",
    "Columns",
    "Config",
    "ConfigError",
    "InputError",
    "LostOutputError",
    "MapOutput",
    "MissingInputError",
    "OutputError",
    "OutputExistsError",
    "Reader",
    "RecordError",
    "Result",
    "Scratch",
    "ScratchError",
    "ShuffleError",
    "TaskError",
    "Writer",
    "desc",
    "group",
    "mapreduce",
    "read",
    "reduce",
    "serve",
    "sort",
    "task",
]

# Each name loads at first use, so that a program starts with only what it needs.
_HOMES = {
    "Columns": "arrays.columns",
    "Config": "config",
    "MapOutput": "shuffle.map_output",
    "Reader": "shuffle.reader",
    "Result": "job.result",
    "Scratch": "shuffle.scratch",
    "Writer": "shuffle.writer",
    "desc": "_core.keys",
    "group": "verbs.calls",
    "mapreduce": "job.mapreduce",
    "read": "io.source",
    "reduce": "verbs.calls",
    "serve": "shuffle.server",
    "sort": "verbs.calls",
    "task": "job.context",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'fastshuffle' has no attribute {name!r}")
        found = globals()[name] = getattr(import_module(f"fastshuffle.{_HOMES[name]}"), name)
        return found
