"""Python tuples and NumPy columns. Sizes are in rows."""

import pickle
from typing import BinaryIO

import numpy as np

from bench.datasets.cells import chunks, join, words
from bench.inputs import Input

ROWS_PER_PICKLE = 10_000


def write_rows(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    """Write (name, number, row number) tuples as a series of pickled lists."""
    names = words(rng.integers(5, 13, max(1, size // 30)), rng)
    for rows in chunks(size):
        name = join(names[rng.integers(len(names), size=len(rows))], b" ").decode().split()
        number = rng.integers(10**6, size=len(rows)).tolist()
        table = list(zip(name, number, rows.tolist(), strict=True))
        for start in range(0, len(table), ROWS_PER_PICKLE):
            pickle.dump(table[start : start + ROWS_PER_PICKLE], file, protocol=5)


def write_distinct_pairs(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    """Write a row of keys and a row of values. No keys tie, so peers need no stable sort."""
    # Multiplying by an odd number permutes the 64-bit integers.
    keys = rng.permutation(size).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    np.save(file, np.stack([keys.view(np.int64), rng.integers(10**6, size=size)]))


def write_repeated_pairs(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    """Write a row of keys, each about six times, and a row of values."""
    keys = rng.integers(max(1, size // 6), size=size)
    np.save(file, np.stack([keys, rng.integers(10**6, size=size)]))


def write_scattered_pairs(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    """The same, but with keys from all over 64 bits."""
    keys = rng.choice(rng.integers(-(2**63), 2**63, max(1, size // 6)), size)
    np.save(file, np.stack([keys, rng.integers(10**6, size=size)]))


ROWS = Input("rows.pickle", write_rows, 3_000_000)
DISTINCT_PAIRS = Input("distinct_pairs.npy", write_distinct_pairs, 30_000_000)
REPEATED_PAIRS = Input("repeated_pairs.npy", write_repeated_pairs, 30_000_000)
SCATTERED_PAIRS = Input("scattered_pairs.npy", write_scattered_pairs, 30_000_000)
