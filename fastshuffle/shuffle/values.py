"""The values of a group that is too large for memory."""

import os
import weakref
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from operator import eq, itemgetter
from typing import Any

from fastshuffle._core.decoder import Decoder
from fastshuffle._core.flat import Flat
from fastshuffle._core.reading import Records
from fastshuffle._core.streamed import Streamed
from fastshuffle.errors import ClosedError, LostOutputError
from fastshuffle.shuffle.runs import StoredRun, StoredSegment
from fastshuffle.shuffle.scratch import remove_file

# Enough that a loop over a few moving indexes reads each block once. Shared by all groups, so that
# keeping many costs no memory.
_CACHED = 4


class Values(Streamed):
    """Reads like a list, from scratch space. It lasts as long as the job or result it is from."""

    def __init__(self, run: StoredRun, space: object, owns_file: bool) -> None:
        self.run = run
        self._space = space  # Dropping a result must not free what these values still need.
        weakref.finalize(self, _clear_caches)  # They would keep a run that is in memory alive.
        if owns_file:
            weakref.finalize(self, _remove, os.getpid(), run.output.path)

    def batches(self) -> Iterator[list[Any]]:
        self._check_kept()
        try:
            yield from _decoded(self.run.whole())
        except LostOutputError:
            self._check_kept()
            raise

    def __len__(self) -> int:
        return self.run.records

    def __iter__(self) -> Iterator[Any]:
        return Flat(self.batches())

    def __reversed__(self) -> Iterator[Any]:
        self._check_kept()
        numbers = reversed(range(len(_edges(self.run)) - 1))
        return Flat(self._stretch(number)[::-1] for number in numbers)

    def __getitem__(self, place: Any) -> Any:
        self._check_kept()
        edges = _edges(self.run)
        try:
            wanted = range(len(self))[place]
        except IndexError:
            raise IndexError(f"index {place} is out of range for {len(self)} values") from None
        if isinstance(wanted, int):
            number = bisect_right(edges, wanted, key=itemgetter(0)) - 1
            return _read_stretch(self.run, number)[wanted - edges[number][0]]
        found: list[Any] = []
        while rest := wanted[len(found) :]:
            number = bisect_right(edges, rest[0], key=itemgetter(0)) - 1
            found += self._stretch(number)[rest[0] - edges[number][0] :: rest.step][: len(rest)]
        return found

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | Values):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        places: Sequence[int] = range(len(self))[start:stop]
        for place, item in zip(
            places, islice(self, places[0] if places else 0, None), strict=False
        ):
            if item is value or item == value:
                return place
        raise ValueError(f"{value!r} is not among the values")

    def __add__(self, other: Any) -> list[Any]:
        return [*self, *other] if isinstance(other, list | Values) else NotImplemented

    def __radd__(self, other: Any) -> list[Any]:
        return [*other, *self] if isinstance(other, list) else NotImplemented

    def __getattr__(self, name: str) -> Any:
        advice = ": this group is too large for a list, so use sorted(values) or list(values)"
        raise AttributeError(f"values has no attribute {name!r}{advice * hasattr(list, name)}")

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)

    def __repr__(self) -> str:
        return f"<{len(self)} values in scratch space>"

    def _stretch(self, number: int) -> list[Any]:
        self._check_kept()
        return _read_stretch(self.run, number)

    def _check_kept(self) -> None:
        if isinstance(self.run.place, str) and not os.path.exists(self.run.place):
            raise ClosedError(
                "these values were in scratch space, which their job or result has freed"
            ) from None


def _decoded(segment: StoredSegment) -> Iterator[list[Any]]:
    records = Records(segment.open(), Decoder(segment.output.raw), False, "values")
    while batch := records.take():
        yield batch


@lru_cache(_CACHED)
def _edges(run: StoredRun) -> list[tuple[int, int]]:
    """Return the records before each mark of the index, and its offset."""
    return [(totals[0], offset) for _, offset, totals in run.marks()]


@lru_cache(_CACHED)
def _read_stretch(run: StoredRun, number: int) -> list[Any]:
    """Return the values between two marks."""
    (before, begin), (after, end) = _edges(run)[number : number + 2]
    segment = replace(run.whole(), begin=begin, end=end, records=after - before)
    return list(chain.from_iterable(_decoded(segment)))


def _clear_caches() -> None:
    _edges.cache_clear()
    _read_stretch.cache_clear()


def _remove(owner: int, path: str) -> None:
    if os.getpid() == owner:
        remove_file(path)
