"""Cleans up when SIGTERM ends a program that does not handle it.

The program still dies of the signal. Our handler is there only while there is something to clean
up, and only the main thread can put it there. Whatever it misses, the next run sweeps.
"""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

from fastshuffle.folders import forbid_new_folders

_cleaners: list[Callable[[], object]] = []


def register(cleaner: Callable[[], object]) -> None:
    """`cleaner` may run between any two steps of the main thread, so it must take no lock."""
    _cleaners.append(cleaner)
    if (processes := sys.modules.get("multiprocessing")) and processes.parent_process():
        _clean_at_exit_of(os.getpid())
    # Without a handler, a container's first process ignores the signal.
    if os.getpid() != 1:
        _replace_handler(signal.SIG_DFL, _terminate)


def unregister(cleaner: Callable[[], object]) -> None:
    with suppress(ValueError):
        _cleaners.remove(cleaner)
    if not _cleaners:
        _replace_handler(_terminate, signal.SIG_DFL)


@contextmanager
def watching() -> Iterator[None]:
    """Have the handler in place for threads, which cannot put it there themselves."""
    register(tuple)
    try:
        yield
    finally:
        unregister(tuple)


def _replace_handler(old: object, new: "signal._HANDLER") -> None:
    if signal.getsignal(signal.SIGTERM) is old:
        with suppress(ValueError):  # This is not the main thread.
            signal.signal(signal.SIGTERM, new)


def _terminate(*_: object) -> None:
    if signal.getsignal(signal.SIGTERM) is not _terminate:
        return  # The program's own handler calls the one that it found, and means to go on.
    try:
        forbid_new_folders()
        _clean()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)


def _clean() -> None:
    done: list[object] = []
    while rest := [each for each in _cleaners if each not in done]:  # Threads may add more.
        done += rest
        for cleaner in reversed(rest):
            with suppress(OSError):
                cleaner()


@cache
def _clean_at_exit_of(process: int) -> None:
    """A child of multiprocessing may end without running `atexit`, but it does run these."""
    from multiprocessing.util import Finalize

    Finalize(None, _clean, exitpriority=-100)


def _forget() -> None:
    _cleaners.clear()
    _replace_handler(_terminate, signal.SIG_DFL)


os.register_at_fork(after_in_child=_forget)
