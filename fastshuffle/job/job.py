"""What the driver needs to know of a job, whatever its mapper and reducer are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastshuffle._core.sources import Source
from fastshuffle.config import Config
from fastshuffle.io.sink import Output
from fastshuffle.job.context import TaskInfo
from fastshuffle.shuffle.budget import Budget
from fastshuffle.shuffle.key_ranges import key_ranges
from fastshuffle.shuffle.remote import Remote
from fastshuffle.shuffle.runs import Run, Selection
from fastshuffle.shuffle.scratch import Scratch
from fastshuffle.shuffle.sorter import Sorter
from fastshuffle.shuffle.workspace import Combiner, Layout, Shape, Workspace


@dataclass(kw_only=True)
class Job:
    """A subclass gives `map` and `reduce`. It is pickled once for each worker."""

    partitions: int | None = None  # In a total order, None leaves it to the driver.
    total_order: bool = False  # Reducers take ranges of keys, and maps write one partition.
    raw: bool = False
    suffixed: bool = False
    combiner: Combiner = None
    output: Output | None = None
    shape: Shape = "pairs"  # How the records that reducers store are read.
    column_types: tuple[Any, Any] = (None, None)  # The FieldTypes of its result, where known.
    threaded: bool = False  # It runs no Python per record, so threads will do for workers.
    resident: bool = False  # Its maps run in the caller, and keep their last buffer in memory.
    census: bool = True  # Whether reducers count groups and note the heaviest.
    expansion: float = 1.5  # Sort buffer taken by a byte of input, at a guess.
    earlier_runs: int = 0  # How often it has been started over.

    @property
    def layout(self) -> Layout:
        return Layout(1 if self.total_order else self.partitions or 1, self.raw, self.suffixed)

    @property
    def reduces_lazily(self) -> bool:
        """Whether reducing is only a merge, which the Result can do as it is read."""
        return False

    def key_ranges(self, runs: Sequence[Run], count: int) -> list[Selection]:
        """Divide a total order among about `count` reducers."""
        return key_ranges(runs, self.partitions or count)

    def map(self, attempt: "Attempt", side: int, split: Any, sorter: Sorter) -> None:
        """Put the records of `split`, from source number `side`, into `sorter`."""
        raise NotImplementedError

    def reduce(self, attempt: "Attempt", records: Source) -> list[Any]:
        """Read all of `records`. Return the parts made: the output's, or else stored runs."""
        raise NotImplementedError


@dataclass
class Site:
    """A place where a job's tasks run. Its map outputs, if they are served, are at `url`."""

    job: Job
    config: Config
    budget: Budget
    work: Scratch  # Gone when the job ends.
    results: Scratch  # Gone when its Result is.
    url: str | None = None
    remote: Remote | None = None
    serves_results: bool = False


class Attempt(NamedTuple):
    """What a job's `map` and `reduce` work with."""

    site: Site
    workspace: Workspace
    info: TaskInfo
    number: int  # Of the task, among the maps or the reducers.
    progress: Callable[[int], None]
    runs: Sequence[Run | None] = ()
    selection: Selection = Selection()
    memory_bytes: int = 0  # How much of its result a reducer may keep in memory.
