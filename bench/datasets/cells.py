"""Builds text without a loop per line.

A column of cells is a byte matrix with one row per cell, padded with zeros that `join` drops.
"""

from collections.abc import Iterator

import numpy as np

CHUNK_ROWS = 1 << 17


def chunks(rows: int) -> Iterator[np.ndarray]:
    """Yield the row numbers below `rows`, a chunk at a time."""
    for start in range(0, rows, CHUNK_ROWS):
        yield np.arange(start, min(start + CHUNK_ROWS, rows))


def join(*columns: np.ndarray | bytes) -> bytes:
    """Concatenate the cells row by row. Bytes stand for the same cell in every row."""
    arrays = [np.frombuffer(c, np.uint8)[None] if isinstance(c, bytes) else c for c in columns]
    rows = max(map(len, arrays))
    matrix = np.hstack([np.broadcast_to(array, (rows, array.shape[1])) for array in arrays])
    return matrix.tobytes().replace(b"\0", b"")


def constants(*cells: bytes) -> np.ndarray:
    return np.array(cells).view(np.uint8).reshape(len(cells), -1)


def decimal(numbers: np.ndarray) -> np.ndarray:
    """Spell non-negative integers."""
    powers = 10 ** np.arange(len(str(numbers.max())))[::-1, None]
    leading = numbers // powers
    digits = (leading % 10 + ord("0")).astype(np.uint8)
    digits[:-1] *= leading[:-1] > 0
    return digits.T


def words(lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make lower-case words of the given lengths."""
    shape = len(lengths), lengths.max()
    letters = rng.integers(ord("a"), ord("z") + 1, shape, np.uint8)
    return letters * (np.arange(shape[1]) < lengths[:, None])


class Zipf:
    """Draws ranks below `count`, each with a chance proportional to 1 / (rank + 1)."""

    def __init__(self, count: int) -> None:
        self._cumulative = np.cumsum(1 / np.arange(1, count + 1))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])
