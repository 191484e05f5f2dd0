"""Runs a job's mapper, combiner or reducer, in a process that ends with it."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

from mrjob import protocol
from mrjob.job import MRJob

from fastshuffle._core.mrjob_loops import run_mapper, run_reducer, write_all
from fastshuffle._core.mrjob_protocols import Lines, Pairs
from fastshuffle.backends.mrjob.sorting import BUFFER_BYTES

# The format of each protocol that has a native loop, and whether its lines have keys.
_FORMATS = {
    protocol.StandardJSONProtocol: ("json", True),
    protocol.StandardJSONValueProtocol: ("json", False),
    protocol.SimpleJSONProtocol: ("json", True),
    protocol.SimpleJSONValueProtocol: ("json", False),
    protocol.TextProtocol: ("text", True),
    protocol.TextValueProtocol: ("text", False),
    protocol.BytesProtocol: ("bytes", True),
    protocol.BytesValueProtocol: ("bytes", False),
}
# A job that overrides one of these has loops of its own.
_LOOP_METHODS = (
    "run_mapper",
    "run_combiner",
    "run_reducer",
    "map_pairs",
    "combine_pairs",
    "reduce_pairs",
    "_combine_or_reduce_pairs",
    "_wrap_protocols",
    "_read_input",
    "stdin",
    "stdout",
)


def run_task(
    job_class: Any,
    arguments: Sequence[str],
    has_manifest: bool,
    stdin: BinaryIO,
    stdout: BinaryIO,
    stderr: BinaryIO,
    folder: str,
    environment: Mapping[str, str],
) -> None:
    with _surroundings([stdin, stdout, stderr], folder, environment):
        if has_manifest:
            arguments = [*arguments, *[sys.stdin.readline().split("\t")[-1].rstrip()] * 2]
        job = job_class(list(arguments))
        if not has_manifest and not any(_overrides(job, name) for name in _LOOP_METHODS):
            for kind in "mapper", "combiner", "reducer":
                setattr(job, f"run_{kind}", partial(_run_loop, job, kind))
        with _summed_counters(job):
            job.execute()


@contextmanager
def _surroundings(
    files: Sequence[BinaryIO], folder: str, environment: Mapping[str, str]
) -> Iterator[None]:
    """Give a task its streams, folder and variables. A combiner follows its mapper here."""
    home, variables, path = os.getcwd(), dict(os.environ), list(sys.path)
    for number, file in enumerate(files):
        os.dup2(file.fileno(), number)
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "closefd": False}
    with (
        open(0, buffering=BUFFER_BYTES, **text) as sys.stdin,
        open(1, "w", BUFFER_BYTES, **text) as sys.stdout,
        open(2, "w", 1, **text) as sys.stderr,
    ):
        os.environ.update(environment)
        os.chdir(folder)
        sys.path.insert(0, os.getcwd())
        try:
            yield
        except SystemExit as stop:
            if stop.code:
                raise
        finally:
            os.chdir(home)
            sys.path[:] = path
            for name in os.environ.keys() - variables.keys():
                del os.environ[name]
    sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__


def _overrides(job: Any, name: str) -> bool:
    return name in vars(job) or getattr(type(job), name) is not getattr(MRJob, name)


def _run_loop(job: Any, kind: str, step_num: int = 0) -> None:
    read, write = job.pick_protocols(step_num, kind)
    pairs = Pairs(job.stdin, read, *_format_of(read, "read"))
    lines = Lines(job.stdout.write, write, *_format_of(write, "write"))
    step = job.steps()[step_num]
    if begin := step[f"{kind}_init"]:
        write_all(begin(), lines)
    (run_mapper if kind == "mapper" else run_reducer)(step[kind], pairs, lines)
    if end := step[f"{kind}_final"]:
        write_all(end(), lines)


def _format_of(method: Callable[..., Any], name: str) -> tuple[str | None, bool]:
    owner = getattr(method, "__self__", None)
    # A subclass, or an instance with attributes of its own, may behave in any way.
    if type(owner) in _FORMATS and not vars(owner) and method == getattr(owner, name):
        return _FORMATS[type(owner)]
    return None, False


@contextmanager
def _summed_counters(job: Any) -> Iterator[None]:
    """Report each counter once, where mrjob writes and later parses a line for every call."""
    report = job.increment_counter
    totals: dict[tuple[str, str], int] = defaultdict(int)

    def increment_counter(group: Any, counter: Any, amount: Any = 1) -> None:
        if type(group) is type(counter) is str and type(amount) is int:
            totals[group, counter] += amount
        else:
            report(group, counter, amount)

    if not _overrides(job, "increment_counter"):
        job.increment_counter = increment_counter
    try:
        yield
    finally:
        for (group, counter), amount in totals.items():
            report(group, counter, amount)
