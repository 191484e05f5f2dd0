"""The line between the driver and one running attempt."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

STOP = "stop"
_PROGRESS_SECONDS = 0.1


class Event(NamedTuple):
    """News for the driver.

    The kinds: "done" with an Outcome, "failed" with an exception, "died" with the reason,
    "displaced" if its worker left without dying of it, and "site lost", of no attempt, with the
    URL of the outputs that went with a worker.
    """

    attempt_id: int
    kind: str
    detail: Any


class Link:
    """The attempt's end. The executor calls `post` from any thread."""

    def __init__(self, report: Callable[[int], None] | None = None) -> None:
        self.stop = threading.Event()
        self._report = report
        self._next_report = 0.0
        self._lock = threading.Lock()
        self._unread: list[Any] = []
        self._listener: Callable[[Any], None] = self._unread.append

    def post(self, message: Any) -> None:
        if message == STOP:
            self.stop.set()
        else:
            with self._lock:
                self._listener(message)

    def listen(self, listener: Callable[[Any], None]) -> None:
        """Pass all messages, earlier ones too, to `listener`."""
        with self._lock:
            self._listener = listener
            for message in self._unread:
                listener(message)
            self._unread.clear()

    def progress(self, done: int) -> None:
        """Say how many input bytes a map, or records a reducer, has got through."""
        if self._report and (now := time.monotonic()) >= self._next_report:
            self._next_report = now + _PROGRESS_SECONDS
            self._report(done)
