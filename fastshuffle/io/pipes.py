"""Reads pipes and terminals, which may keep a thread waiting for any length of time."""

import fcntl
import io
import os
import select
import sys
from contextlib import suppress
from typing import Any

from fastshuffle._core.interrupts import check_interrupts

_PIPE_BYTES = 1 << 20
_POLL_MILLISECONDS = 50


def widen(descriptor: int) -> None:
    """If this is a pipe, let it hold more, so that its ends wake each other less often."""
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _open_at_once(path: str, flags: int) -> int:
    # Elsewhere, a FIFO that has no writer yet would seem to have ended.
    return os.open(path, flags | (os.O_NONBLOCK if sys.platform == "linux" else 0))


class PipeReader(io.RawIOBase):
    """A thread that waits here can be stopped. A descriptor is read from where it stands."""

    _file: io.FileIO | None = None

    def __init__(self, source: str | int) -> None:
        self._file = io.FileIO(source, closefd=isinstance(source, str), opener=_open_at_once)
        self._poll = select.poll()
        self._poll.register(self._file, select.POLLIN)
        widen(self._file.fileno())

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        assert self._file
        while True:
            check_interrupts()
            if self._poll.poll(_POLL_MILLISECONDS):
                count: int | None = self._file.readinto(buffer)
                if count is not None:
                    return count

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()
