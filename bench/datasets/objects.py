"""Pickled pairs with keys and values of many types, and arrays of keys. Sizes are in rows."""

import pickle
from collections import OrderedDict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np

from bench.datasets.cells import join, words
from bench.inputs import Input

PICKLES = 100
EPOCH = datetime(2020, 1, 1)
# Latin, Cyrillic, Chinese and emoji take 2, 2, 3 and 4 bytes a letter.
ALPHABETS = [
    {ord("a") + letter: first + letter for letter in range(26)}
    for first in (0xE0, 0x430, 0x4E00, 0x1F600)
]

# Each makes a pair from a word and a number below 10**12.
PAIRS: dict[str, Callable[[str, int], tuple[Any, Any]]] = {
    "int": lambda word, n: (n - 10**11, word),
    "float": lambda word, n: (n / 7 - 1e10, word),
    "tuple": lambda word, n: ((n % 50, word[:2], n / 3), n),
    "datetime": lambda word, n: (EPOCH + timedelta(microseconds=100 * n), word),
    "zoned": lambda word, n: (datetime.fromtimestamp(n / 10**4, UTC), word),
    "numpy": lambda word, n: (np.int64(n), np.float32(n)),
    "non-ascii": lambda word, n: (word.translate(ALPHABETS[n % 4]), n),
    "long": lambda word, n: (f"/shelf/{n % 3}" * 60 + word, n),
    "repeated": lambda word, n: (n % 200_000, word),
    "tiny": lambda word, n: (n % 10**6, None),
    "large": lambda word, n: (n, word * (n % 5000)),
    "object": lambda word, n: (n, SimpleNamespace(name=word, sizes=[n % 9, n % 99])),
    "pickled": lambda word, n: (n, OrderedDict(name=word, sizes=[n % 9, n % 99])),
    "dict": lambda word, n: (n, {"id": n, "name": word, "note": f'{word}, "x"', "price": n / 8}),
}


def some_words(count: int, rng: np.random.Generator) -> list[str]:
    return join(words(rng.integers(4, 13, count), rng), b" ").decode().split()


def pairs(kind: str, rows: int) -> Input:
    def write(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
        for numbers in np.array_split(rng.integers(10**12, size=size), min(PICKLES, size)):
            batch = map(PAIRS[kind], some_words(len(numbers), rng), numbers.tolist())
            pickle.dump(list(batch), file, protocol=5)

    return Input(f"{kind}_pairs.pickle", write, rows)


def arrays(kind: str, rows: int) -> Input:
    """An Arrow file: the key's columns, each key about four times, and then `value`."""

    def write(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
        import pyarrow as pa

        distinct = size // 4 + 1
        picks = rng.integers(distinct, size=size)
        if kind == "string":
            keys = {"key": pa.array(some_words(distinct, rng)).take(picks)}
        elif kind == "float":
            keys = {"key": rng.normal(size=distinct)[picks]}
        else:
            keys = {"major": (picks % 1000).astype(np.int32), "minor": picks // 1000 / 8}
        table = pa.table({**keys, "value": rng.integers(10**6, size=size)})
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write(table)

    return Input(f"{kind}_keys.arrow", write, rows)
