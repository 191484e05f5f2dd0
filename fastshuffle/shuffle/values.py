"""The values of a group that is too large for memory."""

import os
import weakref
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import eq, index
from typing import Any

from fastshuffle._core.decoder import Decoder
from fastshuffle._core.reading import Records
from fastshuffle._core.streamed import Streamed
from fastshuffle.errors import ClosedError, LostOutputError
from fastshuffle.shuffle.runs import StoredRun
from fastshuffle.shuffle.scratch import remove_file


class Values(Streamed):
    """Reads like a list, from scratch space. It lasts as long as the job or result it is from."""

    def __init__(self, run: StoredRun, space: object, owns_file: bool) -> None:
        self.run = run
        self._space = space  # Dropping a result must not free what these values still need.
        if owns_file:
            weakref.finalize(self, _remove, os.getpid(), run.output.path)

    def batches(self) -> Iterator[list[Any]]:
        output = self.run.output
        records = Records(self.run.whole().open(), Decoder(output.raw), False, "values")
        try:
            while batch := records.take():
                yield batch
        except LostOutputError:
            if output.url or os.path.exists(output.path):
                raise
            raise ClosedError(
                "these values were in scratch space, which their job or result has freed"
            ) from None

    def __len__(self) -> int:
        return self.run.records

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.batches())

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            wanted = range(len(self))[place]
            rising = wanted if wanted.step > 0 else wanted[::-1]
            found = list(islice(self, rising.start, rising.stop, rising.step)) if wanted else []
            return found if rising is wanted else found[::-1]
        return next(islice(self, range(len(self))[index(place)], None))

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

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)

    def __repr__(self) -> str:
        return f"<{len(self)} values in scratch space>"


def _remove(owner: int, path: str) -> None:
    if os.getpid() == owner:
        remove_file(path)
