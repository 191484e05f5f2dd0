"""How a map's records fall among the partitions, read from the index of its output."""

from array import array
from collections.abc import Sequence
from itertools import pairwise

from fastshuffle.shuffle.runs import Run, StoredRun

# The driver keeps this many numbers for each map, so further partitions share them.
MAX_SHARES = 128


def partition_shares(runs: Sequence[Run], partitions: int) -> Sequence[int]:
    """Return the records in each partition, or in each of MAX_SHARES even stretches of them."""
    count = min(partitions, MAX_SHARES) if partitions > 1 else 0
    shares = array("Q", [0] * count)
    for run in runs:
        if count and isinstance(run, StoredRun):
            for ((partition, _), _, before), (_, _, after) in pairwise(run.marks()):
                shares[partition * count // partitions] += after[0] - before[0]
    return shares
