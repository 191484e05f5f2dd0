"""Runs each task in a forked process: it starts with the job loaded, and leaves no state behind."""

import gc
import os
import pickle
import selectors
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, NoReturn

from fastshuffle import LostOutputError, TaskError
from fastshuffle._core.interrupts import end_group_after


class Task(NamedTuple):
    """`work` may run again after a part of it has. `finish` runs in the parent, once it is done."""

    name: str
    work: Callable[[], Any]
    finish: Callable[[], Any] = tuple


class _Attempt(NamedTuple):
    task: Task
    number: int
    failures: int = 0
    process: int = 0


def run_forked(tasks: Iterable[Task], slots: int, max_attempts: int) -> list[Any]:
    """Return the tasks' results in order, or stop them all and raise the first one's error.

    A task is tried again if its process dies or a spill of its own is damaged.
    """
    results: dict[int, Any] = {}
    with selectors.DefaultSelector() as running:
        try:
            for number, task in enumerate(tasks):
                while len(running.get_map()) >= slots:
                    _collect(running, results, max_attempts)
                _start(running, _Attempt(task, number))
            while running.get_map():
                _collect(running, results, max_attempts)
        finally:
            with _signals_held():
                for key in list(running.get_map().values()):
                    _end(running, key)
    return [results[number] for number in sorted(results)]


@contextmanager
def _signals_held() -> Iterator[Iterable[int]]:
    """Ctrl-C must not lose track of a child, nor land in a fork hook, which would swallow it."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        yield mask
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start(running: selectors.BaseSelector, attempt: _Attempt) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    parent = os.getpid()
    with _signals_held() as mask:
        reading, writing = os.pipe()
        if not (process := os.fork()):
            _serve(attempt.task.work, writing, parent, mask)
        running.register(reading, selectors.EVENT_READ, attempt._replace(process=process))
        os.close(writing)
        with suppress(OSError):  # The child does the same, and either may be first.
            os.setpgid(process, process)


def _collect(running: selectors.BaseSelector, results: dict[int, Any], max_attempts: int) -> None:
    for key, _ in running.select():
        task, number, failures, _ = key.data
        with open(key.fd, "rb", closefd=False) as pipe:
            reply = pipe.read(size_bytes := int.from_bytes(pipe.read(8)))
        with _signals_held():
            status = _end(running, key)
        died = not reply or len(reply) < size_bytes
        result, error = (None, None) if died else pickle.loads(reply)
        if died or isinstance(error, LostOutputError):
            if (failures := failures + 1) < max_attempts:
                _start(running, _Attempt(task, number, failures))
                continue
            how = f"signal {-status}" if status < 0 else f"exit status {status}"
            summary = f"{task.name} failed {failures} time{'s' * (failures > 1)}"
            if error is None:
                raise TaskError(f"{summary}; the last time, it ended with {how}")
            error.add_note(summary)
        if error is not None:
            raise error
        results[number] = result
        task.finish()


def _end(running: selectors.BaseSelector, key: selectors.SelectorKey) -> int:
    """Kill a task with any commands that it started, and return its exit status."""
    running.unregister(key.fd)
    os.close(key.fd)
    with suppress(OSError):
        os.killpg(key.data.process, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(key.data.process, 0)[1])


def _serve(work: Callable[[], Any], pipe: int, parent: int, mask: Iterable[int]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        gc.freeze()  # What the parent made is not the task's to scan or finalize.
        threading.Thread(target=end_group_after, args=(parent, 0), daemon=True).start()
        try:
            reply = pickle.dumps((work(), None))
        except BaseException as error:
            reply = _pickled(error)
        gc.collect()  # Flushes files that the job left open.
        with open(pipe, "wb", closefd=False) as file:
            file.write(len(reply).to_bytes(8) + reply)
    finally:
        os._exit(0)


def _pickled(error: BaseException) -> bytes:
    """An error that cannot make the trip, or would end the parent quietly, becomes a TaskError."""
    trace = "".join(traceback.format_exception(error)).rstrip()
    if isinstance(error, Exception):
        error.add_note(f"In the task:\n{trace}")
        with suppress(Exception):
            pickle.loads(reply := pickle.dumps((None, error)))
            return reply
    return pickle.dumps((None, TaskError(f"a task failed:\n{trace}")))
