"""`Result`: what a job gives."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from fastshuffle._core.flat import Flat
from fastshuffle.config import Config
from fastshuffle.errors import ClosedError
from fastshuffle.io.sink import Output
from fastshuffle.io.source import Files
from fastshuffle.job.stored import ResultPart, Shelf
from fastshuffle.job.tasks import Outcome
from fastshuffle.shuffle.budget import Budget
from fastshuffle.shuffle.workspace import Layout


class History(NamedTuple):
    """How a job went. `outcomes` are those of the accepted attempts, without what they made."""

    config: Config
    budget: Budget
    slots: int
    partitions: int
    start: float
    end: float
    outcomes: Sequence[Outcome]
    layout: Layout
    combines: bool  # Whether it had a combiner or a named reducer.
    input_bytes: int | None
    on_cluster: bool


class Result:
    """The records of a finished job. Iterate it any number of times.

    Its files are freed when it is closed or dropped. With `output=`, iterating reads that back.
    """

    def __init__(
        self,
        parts: Sequence[ResultPart],
        shelf: Shelf,
        output: Output | None,
        counters: Counter[str],
        history: History,
        classes: list[type],
        closers: Sequence[Callable[[], None]],
        column_types: tuple[Any, Any],
    ) -> None:
        self._parts: Sequence[ResultPart] | None = parts
        self._output = output
        self._closers = list(closers)
        self.shelf = shelf
        self.counters = counters
        self.history = history
        self.classes = classes
        self.column_types = column_types

    @property
    def parts(self) -> Sequence[ResultPart]:
        if self._parts is None:
            raise ClosedError("this result is closed")
        return self._parts

    @property
    def files(self) -> Files | None:
        """The job's output as a source, if it had one."""
        return self._output.read() if self._output else None

    def __iter__(self) -> Iterator[Any]:
        if (files := self.files) is not None:
            return iter(files)
        return Flat(self.batches())

    def batches(self) -> Iterator[list[Any]]:
        """Give the stored records a list at a time."""
        return self._batches(self.parts)

    def columns(self) -> tuple[Any, Any]:
        """Return the keys and the values as NumPy arrays; tuples of arrays if they are tuples.

        Raises RecordError where one does not fit its array.
        """
        from fastshuffle.job.result_columns import columns_of

        return columns_of(self)

    def summary(self) -> str:
        """Return a few lines on how the job went."""
        from fastshuffle.job.report import summary_text

        return summary_text(self.history, self.counters)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page on how the job went, and what to tune."""
        from fastshuffle.job.report import write_report

        write_report(self.history, self.counters, path)

    def _repr_html_(self) -> str:
        from fastshuffle.job.report import summary_html

        return summary_html(self.history, self.counters, repr(self))

    def close(self) -> None:
        self._parts = None
        while self._closers:
            self._closers.pop()()

    def __enter__(self) -> "Result":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Result cannot be pickled: use it as a source, or make a list of it")

    def __repr__(self) -> str:
        if self._output:
            return f"<Result written to {os.fspath(self._output.target)}>"
        if self._parts is None:
            return "<Result, closed>"
        return f"<Result of {sum(part.records for part in self._parts):,} records>"

    def _batches(self, parts: Sequence[ResultPart]) -> Iterator[list[Any]]:
        for part in parts:
            for batch in self.shelf.batches(part.open()):
                yield batch
                self.parts  # noqa: B018 (raises once closed)
