"""The figures that summaries, charts and advice draw on."""

from collections import Counter
from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

from fastshuffle._core.decoder import Decoder
from fastshuffle.job.result import History
from fastshuffle.job.tasks import Outcome

_HEAVIEST_KEYS = 10


class HeavyKey(NamedTuple):
    text: str
    records: int
    size_bytes: int


class Share(NamedTuple):
    """The records of partitions `first` to `last`."""

    first: int
    last: int
    records: int

    @property
    def name(self) -> str:
        if self.first == self.last:
            return f"partition {self.first}"
        return f"partitions {self.first} to {self.last}"

    @property
    def mean(self) -> float:
        return self.records / (self.last - self.first + 1)


def total(outcomes: Sequence[Outcome], counter: str) -> int:
    return sum(outcome.tally.counters[counter] for outcome in outcomes)


def seconds_of(outcome: Outcome) -> float:
    return max(outcome.end - outcome.start, 0)


class Facts:
    def __init__(self, history: History, counters: Counter[str]) -> None:
        self.history, self.counters, self.config = history, counters, history.config
        self.maps = [each for each in history.outcomes if each.phase == "map"]
        self.reducers = [each for each in history.outcomes if each.phase == "reduce"]
        self.seconds = max(history.end - history.start, 1e-6)
        self.shuffled = sum(each.records for each in self.maps)
        self.memory_bytes = history.budget.memory_bytes * history.slots
        # How often the maps wrote a record to disk, on average.
        self.writes = total(self.maps, "SPILLED_RECORDS") / max(self.shuffled, 1)
        self.heaviest = self._heaviest()
        self.shares = self._shares()

    @property
    def peaks(self) -> dict[str, int]:
        """The most memory that each process has held, largest first."""
        peaks = Counter[str]()
        for outcome in self.history.outcomes:
            process = "/".join(outcome.worker.split("/")[:2])
            peaks[process] = max(peaks[process], outcome.peak_bytes)
        return dict(peaks.most_common())

    def _heaviest(self) -> list[HeavyKey]:
        decoder = Decoder(self.history.layout.raw)
        groups = (group for outcome in self.reducers for group in outcome.heaviest)
        return [
            HeavyKey(decoder.describe_key(key), records, size_bytes)
            for size_bytes, records, key in nlargest(_HEAVIEST_KEYS, groups)
        ]

    def _shares(self) -> list[Share]:
        partitions = self.history.layout.partitions
        if partitions == 1:  # In a total order, each reducer's range of keys is a partition.
            sizes = [each.records for each in self.reducers] or [self.shuffled]
            return [Share(number, number, records) for number, records in enumerate(sizes)]
        sums = list(map(sum, zip(*(each.shares for each in self.maps), strict=True)))
        edges = [-(-number * partitions // len(sums)) for number in range(len(sums))]
        edges.append(partitions)
        return [Share(edges[n], edges[n + 1] - 1, records) for n, records in enumerate(sums)]
