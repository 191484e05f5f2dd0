"""Frees the map output that reducers have finished with, while later ones still run.

The job's output then takes the disk space and the page cache that its scratch files give up.
"""

import time
from collections.abc import Iterable
from contextlib import suppress

from fastshuffle._core.files import punch_hole
from fastshuffle.errors import LostOutputError
from fastshuffle.shuffle.budget import MIB
from fastshuffle.shuffle.map_output import HEADER
from fastshuffle.shuffle.runs import Selection, StoredRun

_LEAST_BYTES = MIB
# Some file systems write data out before they drop it, and keep readers waiting meanwhile. So
# this works in short turns, and rests after each for many times as long as it took.
_STEP_BYTES = 4 * MIB
_TURN_SECONDS = 0.005
_REST_FACTOR = 20


class Reclaimer:
    def __init__(self) -> None:
        self._freed: dict[bytes, int] = {}  # Where the hole ends, by the id of its output.
        self._needed = Selection()
        self._pending: dict[StoredRun, None] = {}
        self._next_turn = 0.0

    def take_turn(self, needed: Selection, runs: Iterable[StoredRun]) -> None:
        """Free some of what `runs` hold before `needed`."""
        if (start := time.monotonic()) < self._next_turn:
            return
        if needed != self._needed:
            self._needed = needed
            self._pending.update({run: None for run in runs if run.size_bytes > _LEAST_BYTES})
        while self._pending and time.monotonic() < start + _TURN_SECONDS:
            del self._pending[run := next(iter(self._pending))]
            with suppress(OSError, LostOutputError):  # If it matters, a reducer meets it too.
                self._free_step(run)
        self._next_turn = start + (time.monotonic() - start) * _REST_FACTOR

    def stop(self) -> Iterable[bytes]:
        """Free no more. Return the ids of the outputs that are no longer whole."""
        self._next_turn = float("inf")
        return self._freed.keys()

    def _free_step(self, run: StoredRun) -> None:
        begin = self._freed.get(run.output.id, HEADER.size)
        end = min(run.segment(self._needed).begin, begin + _STEP_BYTES)
        end -= end % _LEAST_BYTES  # The page cache frees only whole pieces.
        if begin < end:
            self._freed[run.output.id] = end
            self._pending[run] = None
            with open(run.output.path, "r+b", buffering=0) as file:
                punch_hole(file.fileno(), begin, end - begin)
