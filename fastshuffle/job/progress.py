"""The progress bar."""

import sys
import threading
import time
from typing import Any

# Most small jobs end before this, and never load the library.
_DELAY_SECONDS = 0.5


class Progress:
    """One bar for the maps, in bytes, and then one for the reducers, in records."""

    def __init__(self, wanted: bool | None) -> None:
        self.enabled = _is_watched() if wanted is None else wanted
        self._show_from = 0 if wanted else time.monotonic() + _DELAY_SECONDS
        self._lock = threading.Lock()
        self._phase = ""
        self._total: int | None = None
        self._done: dict[int, int] = {}
        self._sum = 0
        self._bar: Any = None

    def begin(self, phase: str, total: int | None) -> None:
        if phase != self._phase:
            self.close()
            self._phase, self._total, self._done, self._sum = phase, total, {}, 0

    def update(self, phase: str, number: int, done: int) -> None:
        if not self.enabled or phase != self._phase:
            return
        with self._lock:
            self._sum += done - self._done.get(number, 0)
            self._done[number] = done
            if self._bar is None and time.monotonic() >= self._show_from:
                self._bar = self._new_bar()
            if self._bar is not None:
                self._bar.update(min(self._sum, self._total or self._sum) - self._bar.n)

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
            self._bar = None

    def _new_bar(self) -> Any:
        from tqdm import tqdm

        class Bar(tqdm):  # type: ignore[misc]
            monitor_interval = 0  # Its thread would outlive the job.

        Bar.set_lock(threading.RLock())  # The default starts a helper process on some systems.
        unit = "B" if self._phase == "map" else " records"
        return Bar(desc=self._phase, total=self._total, unit=unit, unit_scale=True, leave=False)


def _is_watched() -> bool:
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return hasattr(shell, "kernel") or bool(sys.stderr and sys.stderr.isatty())
