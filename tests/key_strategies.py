"""Hypothesis strategies for keys. Python can order any two keys from one of the FAMILIES."""

import math
from dataclasses import dataclass, field
from datetime import timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum
from fractions import Fraction
from typing import NamedTuple

from hypothesis import strategies as st

from fastshuffle import desc


class Colour(Enum):
    RED = 1
    GREEN = 2
    BLUE = 3


class Level(IntEnum):
    LOW = 1
    HIGH = 256


class Letter(StrEnum):
    SECOND = "b"
    FIRST = "a"


class Point(NamedTuple):
    x: object
    y: object


@dataclass(frozen=True, order=True)
class Version:
    number: object
    name: str
    remark: int = field(compare=False, default=0)


def neighbours(number):
    """Numbers of every type that equal `number` or only just differ from it."""
    ratio, nearest = Fraction(number), float(number)
    found = [number, ratio, nearest, Decimal(nearest), Decimal(repr(nearest)), math.floor(ratio)]
    found += [math.nextafter(nearest, side) for side in (-math.inf, math.inf)]
    return found + [ratio + Fraction(side, 10**400) for side in (-1, 1)]


EDGES = [
    sign * (2**bits + step)
    for bits in (0, 7, 8, 16, 24, 32, 40, 48, 53, 56, 63, 64, 72, 128, 1023)
    for step in (-1, 0, 1)
    for sign in (-1, 1)
]
numbers = st.one_of(
    st.integers(-2, 2),
    st.booleans(),
    st.sampled_from(EDGES),
    st.integers(),
    st.integers(-(10**400), 10**400),
    st.floats(allow_nan=False),
    st.floats(-2, 2, width=16),
    st.decimals(allow_nan=False),
    st.fractions(),
    st.sampled_from(Level),
)
strings = st.one_of(
    st.text("ab\0\1\2", max_size=10),
    st.text("a\x7f\x80\ud7ff\ud800\udfff\ue000\uffff\U00010000", max_size=3),
    st.text(),
    st.sampled_from(Letter),
)
byte_strings = st.binary() | st.lists(st.sampled_from(b"\0\1\2\xff"), max_size=10).map(bytes)
zones = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
close_numbers = st.sampled_from([-1, -0.5, 0, -0.0, 1, 1.0, True, 1.5, Decimal("1.1"), 2**64])
close_strings = st.sampled_from(["", "\0", "a", "a\0", "a\1", "ab"])

FAMILIES = {
    "numbers": numbers,
    "str": strings,
    "bytes": byte_strings,
    "dates": st.dates(),
    "datetimes": st.datetimes(),
    "aware datetimes": st.datetimes(timezones=zones),
    "times": st.times(),
    "aware times": st.times(timezones=zones),
    "timedeltas": st.timedeltas(),
    "uuids": st.uuids(),
    "tuples": st.tuples(close_numbers, close_strings) | st.builds(Point, numbers, strings),
    "ragged tuples": st.lists(st.lists(close_numbers, max_size=2).map(tuple)).map(tuple),
    "lists": st.lists(close_strings, max_size=3),
    "dataclasses": st.builds(Version, close_numbers, close_strings, st.integers()),
    "desc numbers": numbers.map(desc),
    "desc in tuples": st.tuples(close_numbers, close_strings.map(desc), close_numbers.map(desc)),
    "desc of tuples": st.lists(close_numbers, max_size=2).map(tuple).map(desc),
    "desc twice": st.tuples(close_numbers.map(desc), close_strings).map(desc),
}

hashable_keys = st.recursive(
    st.one_of(
        st.none(),
        close_numbers,
        close_strings,
        st.sampled_from(Colour),
        st.one_of([keys for name, keys in FAMILIES.items() if name != "lists"]),
    ),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3).map(tuple), st.frozensets(inner, max_size=3), inner.map(desc)
    ),
    max_leaves=4,
)
