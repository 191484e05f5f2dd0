"""Lines of exactly 100 bytes: random, or in a shape that troubles a sort."""

from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from bench.datasets.cells import chunks
from bench.datasets.text import MB
from bench.inputs import Input

LINE_BYTES = 100
FIRST, LAST = ord("0"), ord("z")

# Changes a chunk of random lines in place, given how far into the file (0 to 1) each one is.
Shape = Callable[[np.ndarray, np.ndarray], None]


def random(lines: np.ndarray, position: np.ndarray) -> None:
    """Leave the lines as they are."""


def ascending(lines: np.ndarray, position: np.ndarray) -> None:
    base = LAST - FIRST + 1
    places = base ** np.arange(6)[::-1]
    rank = (position * (base**6 - 1)).astype(np.int64)
    lines[:, :6] = FIRST + rank[:, None] // places % base


def descending(lines: np.ndarray, position: np.ndarray) -> None:
    ascending(lines, 1 - position)


def all_equal(lines: np.ndarray, position: np.ndarray) -> None:
    lines[:] = ord("m")


def hot_key(lines: np.ndarray, position: np.ndarray) -> None:
    """Make a random half of the lines equal."""
    lines[lines[:, -1] % 2 == 0] = ord("m")


def long_prefix(lines: np.ndarray, position: np.ndarray) -> None:
    lines[:, :89] = ord("m")


def records(shape: Shape, size: int) -> Input:
    def write(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
        count = max(1, size // LINE_BYTES)
        for rows in chunks(count):
            lines = rng.integers(FIRST, LAST + 1, (len(rows), LINE_BYTES), np.uint8)
            shape(lines[:, :-1], rows / count)
            lines[:, -1] = ord("\n")
            file.write(lines.data)

    return Input(f"{shape.__name__}.txt", write, size)


RANDOM = records(random, 1000 * MB)
