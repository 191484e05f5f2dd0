"""Runs each task in a forked process: it starts with the job loaded, and leaves no state behind."""

import gc
import os
import pickle
import selectors
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NoReturn

from fastshuffle import TaskError
from fastshuffle._core.interrupts import end_group_after

Task = Callable[[], Any]


def run_forked(tasks: Iterable[Task], slots: int) -> list[Any]:
    """Return the tasks' results in order, or stop them all and raise the first one's error."""
    results: dict[int, Any] = {}
    with selectors.DefaultSelector() as running:
        try:
            for number, task in enumerate(tasks):
                while len(running.get_map()) >= slots:
                    _collect(running, results)
                _start(running, number, task)
            while running.get_map():
                _collect(running, results)
        finally:
            for key in list(running.get_map().values()):
                _end(running, key)
    return [results[number] for number in sorted(results)]


def _start(running: selectors.BaseSelector, number: int, task: Task) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    reading, writing = os.pipe()
    parent = os.getpid()
    if not (pid := os.fork()):
        _serve(task, writing, parent)
    running.register(reading, selectors.EVENT_READ, (number, pid))
    os.close(writing)
    with suppress(OSError):  # The child does the same, and either may be first.
        os.setpgid(pid, pid)


def _collect(running: selectors.BaseSelector, results: dict[int, Any]) -> None:
    for key, _ in running.select():
        with open(key.fd, "rb", closefd=False) as pipe:
            reply = pipe.read(int.from_bytes(pipe.read(8)))
        status = _end(running, key)
        if not reply:
            how = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise TaskError(f"task {key.data[0]} ended with {how}")
        results[key.data[0]], error = pickle.loads(reply)
        if error is not None:
            raise error


def _end(running: selectors.BaseSelector, key: selectors.SelectorKey) -> int:
    """Kill a task with any commands that it started, and return its exit status."""
    running.unregister(key.fd)
    os.close(key.fd)
    with suppress(OSError):
        os.killpg(key.data[1], signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(key.data[1], 0)[1])


def _serve(task: Task, pipe: int, parent: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        gc.freeze()  # What the parent made is not the task's to scan or finalize.
        threading.Thread(target=end_group_after, args=(parent, 0), daemon=True).start()
        try:
            reply = pickle.dumps((task(), None))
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
