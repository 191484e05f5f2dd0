"""Divides the keys of some runs into ranges of about equal size, for a total order."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from fastshuffle._core.runs import MAX_SEPARATOR_BYTES
from fastshuffle.shuffle.runs import Run, Selection

# A key, and how many runs have their records with that key before the cut.
_Cut = tuple[bytes, int]


def key_ranges(runs: Iterable[Run], count: int) -> list[Selection]:
    """Return at most `count` ranges. They cover all keys, and none divides a group."""
    bounds = [(0, key) for key, _ in _cuts(runs, count, False)] + [Selection().high]
    return [Selection(low, high) for low, high in pairwise(bounds)]


def even_ranges(runs: Sequence[Run], count: int) -> list[Selection]:
    """Like `key_ranges`, but share out a heavy key too, run by run. For this process only."""
    numbers = {run: number for number, run in enumerate(runs)}
    cuts = [*_cuts(runs, count, True), None]
    return [_RangeByRun.between(low, high, numbers) for low, high in pairwise(cuts) if low]


class _RangeByRun(Selection):
    _cuts: tuple[_Cut, _Cut | None]
    _numbers: dict[Run, int]

    @classmethod
    def between(cls, low: _Cut, high: _Cut | None, numbers: dict[Run, int]) -> Selection:
        self = cls((0, low[0]), (0, high[0]) if high else Selection().high)
        self._cuts, self._numbers = (low, high), numbers
        return self

    def within(self, run: Run) -> Selection:
        number = self._numbers[run]
        # No key lies between a key and the same key with a zero added.
        low, high = ((0, cut[0] + b"\0" * (number < cut[1])) if cut else None for cut in self._cuts)
        return Selection(low or self.low, high or self.high)


def _cuts(runs: Iterable[Run], count: int, by_run: bool) -> list[_Cut]:
    samples = []
    for number, run in enumerate(runs):
        before = 0
        for key, after in run.samples():
            # A key that may have been cut short stands for many, which no index can tell apart.
            cut = key, number if by_run and len(key) < MAX_SEPARATOR_BYTES else 0
            samples.append((cut, (before + after) / 2 if before else 0, after))
            before = after
    samples.sort()
    total = sum(after for _, _, after in samples)
    cuts = [(b"", 0)]
    passed = reached = 0.0
    for cut, weight, _ in samples:
        passed += weight
        # After a heavy key, share out only what is left.
        due = reached + (total - reached) / (count - len(cuts) + 1)
        if len(cuts) < count and passed + weight / 2 >= due and cut > cuts[-1]:
            cuts.append(cut)
            reached = passed
    return cuts
