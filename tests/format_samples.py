"""What the map outputs in limits/version1 hold. Their pickles name this module's classes.

`write` made those files. Never make them again: they stand for files that users have kept.
"""

import enum
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from math import inf, nan
from types import SimpleNamespace
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

import fastshuffle as fs
from fastshuffle._core.rows import Row

CODECS = ["none", "lz4", "zstd", "zlib", "gzip", "bzip2", "lzma", "lzo"]


class Suit(enum.Enum):
    CLUBS = 1


@dataclass(frozen=True)
class Card:
    rank: int


class Point(NamedTuple):
    x: int
    y: str


NOON = datetime(2001, 2, 3, 12, 0, 0, 7)
# In key order.
KEYS = [
    *(None, -inf, -(1 << 70), *(-(1 << 8 * size) for size in range(8, 0, -1)), -1.5, -1, 0),
    *(Decimal("0.1"), Fraction(1, 3), True, 1.5, *(1 << 8 * size for size in range(1, 9))),
    *(inf, nan, "", "a\0\1é\ud800", b"\0\1\xff", (1, "a"), [None], NOON.date(), NOON),
    *(NOON.replace(tzinfo=UTC), time(1, 2), time(1, 2, tzinfo=UTC), timedelta(-1, 2, 3)),
    *(UUID(int=5), frozenset([2, 1]), Suit.CLUBS, Card(7), fs.desc("z")),
]
VALUES = [
    *(0, *(-(1 << 8 * size - 1) for size in range(1, 10)), None, False, True, -0.0),
    *("", "ascii", "é", b"\0", (1, ("a",)), [[]], {"a": 1, 2: None}, Row(a="1"), fs.desc(1)),
    *(date(1, 1, 1), NOON, timedelta.max, Decimal("1.10"), Point(1, "a"), 1 + 2j),
]
NANOSECONDS = [np.datetime64(5, "ns"), np.timedelta64(-5, "ns")]
TEXT = [(b"\0key", b"again and " * 30), (b"\xff", b"")]

# For each file: the Writer's arguments, what was added, and what must be read.
_KEYED = [(key, number) for number, key in enumerate(KEYS)]
_VALUED = list(enumerate(VALUES))
_OBJECTS = [(1, SimpleNamespace(name="a", inner=SimpleNamespace(sizes=[1, 2.5])))]
_ZONES = timezone(timedelta(hours=-2)), ZoneInfo("Europe/Paris")
_ATOMS = list(enumerate([*(NOON.replace(tzinfo=zone) for zone in _ZONES), UUID(int=5), Suit.CLUBS]))
_ATOMS += [(4, np.int16(-3)), (5, np.float32(0.1)), (6, np.True_)]

SAMPLES = {
    "keys": ({}, _KEYED[::-1], _KEYED),
    "values": ({}, _VALUED, _VALUED),
    "objects": ({}, _OBJECTS, _OBJECTS),
    "atoms": ({}, _ATOMS, _ATOMS),
    "partitions": ({"partitions": 70}, _VALUED[:12], _VALUED[:12]),
    "order": (
        {"order": lambda value: -value},
        [("a", 1), ("k" * 300, 2), ("a", 3)],
        [("a", 3), ("a", 1), ("k" * 300, 2)],
    ),
    "sum": ({"combiner": "sum"}, [(1, 1e16), (1, 1), (1, -1e16), (2, 3)], [(1, 1.0), (2, 3)]),
    "min": ({"combiner": "min"}, [(1, "b"), (1, "a"), (2, 3.0)], [(1, "a"), (2, 3.0)]),
    "columns": (
        {},
        fs.Columns(np.array([1]), tuple(np.array([each]) for each in NANOSECONDS)),
        [(1, tuple(NANOSECONDS))],
    ),
    **{f"raw-{codec}": ({"raw": True, "codec": codec}, TEXT, TEXT) for codec in CODECS},
}


def write(name, path):
    arguments, pairs, _ = SAMPLES[name]
    with fs.Writer(path, memory="1MB", **arguments) as writer:
        writer.extend(pairs)


def write_classes(path):
    class Local:  # It has no methods, whose code only one version of Python could load.
        unit = "metres"

    value = Local()
    value.length = 3
    with fs.Writer(path) as writer:
        writer.add("local", value)
