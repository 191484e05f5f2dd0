"""Holds a reducer's segments within its memory, merging them as they arrive.

Fetchers reserve room and deliver from their own threads. The reducer's thread does the merges.
Only segments of consecutive maps are merged, so values stay in input order whatever the order
of arrival.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

from fastshuffle.shuffle.merging import copies_bytes, fan_in, lightest_window, merge_to_run, narrow
from fastshuffle.shuffle.runs import Segment, StoredSegment
from fastshuffle.shuffle.workspace import Workspace

# A segment past this share of the buffer goes to disk, unless there is room for it at once.
_LARGE_SHARE = 0.25


class _Held(NamedTuple):
    """The records of maps `first` up to, not including, `end`."""

    first: int
    end: int
    segment: Segment
    charged_bytes: int


def _cost(segment: Segment) -> int:
    return segment.size_bytes + segment.reader_bytes


class MergeManager:
    def __init__(self, workspace: Workspace, changed: threading.Condition) -> None:
        self._workspace = workspace
        self._config = workspace.config
        self._counters = workspace.tally.counters
        self._changed = changed
        self._capacity = int(workspace.budget.memory_bytes * self._config.shuffle_buffer_percent)
        self._held: dict[int, _Held] = {}
        self._used_bytes = 0  # Held, or reserved for a fetch under way.
        self._held_bytes = 0
        self._in_memory = self._on_disk = 0
        self._starved = False
        self._next_search = 0
        self._delivered_bytes = 0
        self.delivered = 0

    def window(self) -> int:
        """Return how many maps' segments, going by those so far, fill a part of the buffer.

        Fetching no further ahead leaves few gaps among the segments that must be merged.
        """
        return max(1, self._capacity * self.delivered // max(8 * self._delivered_bytes, 1))

    def reserve(self, segment: StoredSegment) -> bool | None:
        """Return True with room reserved, False for the disk, or None if it must wait.

        This and the next three need the lock.
        """
        cost = _cost(segment)
        if aside_bytes := copies_bytes([segment]):
            memory_bytes = self._workspace.budget.memory_bytes
            self._capacity = min(self._capacity, max(memory_bytes - aside_bytes, 0) // 2)
        if self._used_bytes + cost <= self._capacity:
            self._used_bytes += cost
            return True
        if cost > self._capacity * _LARGE_SHARE:
            return False
        self._starved = True
        self._changed.notify_all()
        return None

    def unreserve(self, segment: StoredSegment) -> None:
        self._used_bytes -= _cost(segment)
        self._changed.notify_all()

    def deliver(self, number: int, segment: Segment, reserved: bool = False) -> None:
        self._hold(_Held(number, number + 1, segment, _cost(segment) if reserved else 0))
        self.delivered += 1
        self._delivered_bytes += _cost(segment)

    def due_merge(self) -> Callable[[], None] | None:
        """Return a merge to run, without the lock, if one is due."""
        if self._held_bytes and (
            self._starved or self._held_bytes >= self._capacity * self._config.merge_percent
        ):
            self._starved = False
            target = self._held_bytes // 4
            return lambda: self._evict(target)
        if self.delivered < self._next_search:
            return None
        width = min(self._config.merge_factor or 1 << 30, self._workspace.budget.max_open_files)
        if self._config.memory_merge and self._in_memory >= width:
            for streak in self._streaks(lambda held: held.charged_bytes > 0, width):
                size = sum(held.charged_bytes for held in streak)
                if self._used_bytes + size <= self._capacity:
                    self._used_bytes += size
                    return lambda: self._merge(streak, "MEMORY_TO_MEMORY_MERGES", size)
        if self._on_disk >= 2 * width - 1:
            for streak in self._streaks(lambda held: not held.segment.in_memory, 2 * width - 1):
                width = self._fan_in(streak)
                start = lightest_window([held.segment.size_bytes for held in streak], width)
                return lambda: self._merge(streak[start : start + width], "DISK_TO_DISK_MERGES")
        # Searching all that is held after every arrival would take quadratic time.
        self._next_search = self.delivered + 1 + len(self._held) // 16
        return None

    def finish(self) -> list[Segment]:
        """Return segments, in input order, that can all be read at once."""
        self._evict(int(self._capacity * self._config.reduce_buffer_percent))
        held = [self._held[first] for first in sorted(self._held)]
        passes = self._counters["MERGE_PASSES"]
        segments = narrow(self._workspace, [each.segment for each in held], self._fan_in(held))
        self._counters["DISK_TO_DISK_MERGES"] += self._counters["MERGE_PASSES"] - passes
        self._held.clear()
        return segments

    def discard(self) -> None:
        while self._held:
            self._held.popitem()[1].segment.discard()

    def _fan_in(self, held: list[_Held]) -> int:
        spare_bytes = self._workspace.budget.memory_bytes - self._used_bytes
        return fan_in(self._workspace, [each.segment for each in held], spare_bytes)

    def _streaks(self, accepts: Callable[[_Held], bool], least: int) -> list[list[_Held]]:
        """Return the stretches of consecutive maps with at least `least` accepted segments."""
        streaks: list[list[_Held]] = []
        end = -1
        for first in sorted(self._held):
            held = self._held[first]
            if held.segment.records and not accepts(held):
                continue
            if first != end:
                streaks.append([])
            streaks[-1].append(held)
            end = held.end
        return [each for each in streaks if sum(bool(h.segment.records) for h in each) >= least]

    def _evict(self, target_bytes: int) -> None:
        """Merge the heaviest stretches to disk until at most `target_bytes` stay."""
        with self._changed:
            streaks = self._streaks(lambda held: held.charged_bytes > 0, 1)
        streaks.sort(key=lambda streak: sum(held.charged_bytes for held in streak))
        while streaks and self._held_bytes > target_bytes:
            self._merge(streaks.pop(), "MEMORY_TO_DISK_MERGES")

    def _merge(self, streak: list[_Held], counter: str, memory_bytes: int = 0) -> None:
        """`memory_bytes` has been reserved for the result."""
        merged = merge_to_run(
            self._workspace,
            [held.segment for held in streak],
            combine=counter == "MEMORY_TO_DISK_MERGES",
            memory_bytes=memory_bytes,
        )
        charged_bytes = _cost(merged) if merged.in_memory else 0
        first, end = streak[0].first, streak[-1].end
        with self._changed:
            self._counters[counter] += 1
            self._counters["MERGE_PASSES"] += counter == "DISK_TO_DISK_MERGES"
            self._used_bytes += charged_bytes - memory_bytes
            while streak:  # The memory must really be free before fetchers are told so.
                self._used_bytes -= self._tally(self._held.pop(streak.pop().first), -1)
            self._hold(_Held(first, end, merged, charged_bytes))

    def _hold(self, held: _Held) -> None:
        self._held[held.first] = held
        self._tally(held, 1)
        self._changed.notify_all()

    def _tally(self, held: _Held, sign: int) -> int:
        self._held_bytes += sign * held.charged_bytes
        self._in_memory += sign * (held.charged_bytes > 0)
        self._on_disk += sign * (bool(held.segment.records) and not held.segment.in_memory)
        return held.charged_bytes
