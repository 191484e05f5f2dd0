"""Seeded records for the backends' tests. Workers import this module."""

import dataclasses
import datetime
import enum
import math
from collections import namedtuple
from decimal import Decimal

Point = namedtuple("Point", "x y")


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


@dataclasses.dataclass(frozen=True, order=True)
class Tag:
    number: int


class Odd:
    """Has no encoding, shares its hash with other keys, and sorts backwards."""

    def __init__(self, number):
        self.number = number

    def __eq__(self, other):
        return isinstance(other, Odd) and self.number == other.number

    def __lt__(self, other):
        return self.number > other.number

    def __hash__(self):
        return self.number // 3

    def __repr__(self):
        return f"Odd({self.number})"


ORDERED_KEYS = {
    "int": lambda n: (n - 50) * 7919,
    "str": lambda n: f"ké\0{n}",
    "tuple": lambda n: (f"{n % 7}", (n, b"x"))[: 1 + bool(n % 5)],
    "number": lambda n: n / 4 if n % 4 else n << 62,
    "date": lambda n: datetime.date.fromordinal(n + 1),
    "tag": Tag,
    "odd": Odd,
}
MIXED = [
    *ORDERED_KEYS.values(),
    lambda n: None,
    lambda n: (None, -n),
    lambda n: Point(n, "p"),
    lambda n: complex(n, 1),
    lambda n: range(n + 2),
    lambda n: Decimal(n) + Decimal("0.1"),
    lambda n: Colour(1 + n % 2),
    lambda n: -math.inf,
]
KEYS = {**ORDERED_KEYS, "mixed": lambda n: MIXED[n % len(MIXED)](n)}
VALUES = [lambda n: n, str, lambda n: (n, [None, 1.5]), lambda n: {"n": n}, Tag]


def random_pairs(rng, kind, count):
    """Few keys, many keys, or many with a hot one."""
    spread, hot = rng.choice([(3, 0), (count + 1, 0), (count // 4 + 1, 0.5)])
    key, value = KEYS[kind], rng.choice(VALUES)
    return [
        (key(0 if rng.random() < hot else rng.randrange(spread)), value(number))
        for number in range(count)
    ]


def last_digits(pair):
    return len(repr(pair[1])) % 5, pair[0]


def concatenated(left, right):
    return left + right
