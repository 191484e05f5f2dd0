"""What a task counts and times about itself."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

COUNTERS = (
    "MAP_INPUT_RECORDS",
    "MAP_OUTPUT_RECORDS",
    "MAP_OUTPUT_BYTES",
    "MAP_OUTPUT_MATERIALIZED_BYTES",
    "COMBINE_INPUT_RECORDS",
    "COMBINE_OUTPUT_RECORDS",
    "SPILLED_RECORDS",
    "SPILLS",
    "MERGE_PASSES",
    "SHUFFLED_MAPS",
    "REDUCE_SHUFFLE_BYTES",
    "FAILED_SHUFFLE",
    "MERGED_MAP_OUTPUTS",
    "MEMORY_TO_MEMORY_MERGES",
    "MEMORY_TO_DISK_MERGES",
    "DISK_TO_DISK_MERGES",
    "SEGMENTS_FETCHED_TO_DISK",
    "PEAK_PARALLEL_COPIES",
    "EARLY_REDUCES",
    "REDUCE_INPUT_GROUPS",
    "REDUCE_INPUT_RECORDS",
    "REDUCE_OUTPUT_RECORDS",
    "MAP_TASKS",
    "REDUCE_TASKS",
    "RERUN_MAPS",
    "FAILED_ATTEMPTS",
)
_MAX_SPANS = 200


class Span(NamedTuple):
    """A stretch of one phase, in seconds since 1970."""

    phase: str
    start: float
    end: float


class Tally:
    def __init__(self) -> None:
        self.counters: Counter[str] = Counter()
        self.spans: list[Span] = []

    @contextmanager
    def span(self, phase: str) -> Iterator[None]:
        start = time.time()
        yield
        self.add_span(phase, start)

    def add_span(self, phase: str, start: float) -> None:
        if len(self.spans) >= _MAX_SPANS and self.spans[-1].phase == phase:
            start = self.spans.pop().start
        self.spans.append(Span(phase, start, time.time()))

    def count_combined(self, taken: int, given: int) -> None:
        self.counters["COMBINE_INPUT_RECORDS"] += taken
        self.counters["COMBINE_OUTPUT_RECORDS"] += given

    @property
    def combined_away(self) -> int:
        return self.counters["COMBINE_INPUT_RECORDS"] - self.counters["COMBINE_OUTPUT_RECORDS"]
