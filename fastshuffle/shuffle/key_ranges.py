"""Divides the keys of some runs into ranges of about equal size, for a total order."""

from collections.abc import Iterable
from itertools import pairwise

from fastshuffle.shuffle.runs import Run, Selection


def key_ranges(runs: Iterable[Run], count: int) -> list[Selection]:
    """Return at most `count` ranges. They cover all keys, and none divides a group."""
    samples = []
    for run in runs:
        before = 0
        for key, after in run.samples():
            samples.append((key, (before + after) / 2 if before else 0, after))
            before = after
    samples.sort()
    total = sum(after for _, _, after in samples)
    keys = [b""]
    passed = reached = 0.0
    for key, weight, _ in samples:
        passed += weight
        # After a heavy key, share out only what is left.
        due = reached + (total - reached) / (count - len(keys) + 1)
        if len(keys) < count and passed + weight / 2 >= due and key > keys[-1]:
            keys.append(key)
            reached = passed
    bounds = [(0, key) for key in keys] + [Selection().high]
    return [Selection(low, high) for low, high in pairwise(bounds)]
