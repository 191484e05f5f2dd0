"""Encoded keys order as under `sorted`, group as in a `dict`, and come back as first seen."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, Flag
from fractions import Fraction
from itertools import pairwise, permutations
from pathlib import Path
from uuid import UUID

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from key_strategies import (
    EDGES,
    FAMILIES,
    Colour,
    Letter,
    Level,
    Point,
    Version,
    hashable_keys,
    neighbours,
)
from stages import groups_of, pairs_of, sorted_source

from fastshuffle import RecordError, desc
from fastshuffle._core.encoder import Encoder
from fastshuffle._core.keys import encode_key


def assert_like_python(keys):
    for low, high in pairwise(sorted(keys)):
        assert encode_key(low) <= encode_key(high), (low, high)
        assert (encode_key(low) == encode_key(high)) == (low == high), (low, high)


def assert_rising(keys):
    for low, high in pairwise(keys):
        assert encode_key(low) < encode_key(high), (low, high)
        assert encode_key((low, desc(None))) < encode_key((high, None)), (low, high)
        assert encode_key(desc(low)) > encode_key(desc(high)), (low, high)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=25)
@given(data=st.data())
def test_order_and_equality_are_pythons(family, data):
    keys = data.draw(st.lists(FAMILIES[family], min_size=4, max_size=12))
    assert_like_python(keys)
    pairs = [(key, place) for place, key in enumerate(keys)]
    assert repr(pairs_of(sorted_source(pairs))) == repr(sorted(pairs, key=lambda pair: pair[0]))


@given(st.floats(-1e308, 1e308) | st.fractions() | st.integers())
def test_numbers_that_barely_differ(number):
    assert_like_python(neighbours(number))
    assert_like_python([(each, "x") for each in neighbours(number)])
    assert_like_python([desc(each) for each in neighbours(number)])


def test_numbers_at_each_change_of_width():
    edges = [*EDGES, 5e-324, -5e-324, 0.1, Fraction(1, 3), 1 - 2**-53]
    assert_like_python([each for edge in edges for each in neighbours(edge)])


@settings(max_examples=60)
@given(st.lists(hashable_keys, max_size=12))
def test_keys_of_mixed_types_group_as_in_a_dict(keys):
    pairs = [(key, place) for place, key in enumerate(keys + keys[::-1])]
    expected = {}
    for key, place in pairs:
        expected.setdefault(key, []).append(place)

    groups = groups_of(sorted_source(pairs))
    assert len(groups) == len(expected)
    assert dict(groups) == expected
    assert all(type(key) is type(keys[places[0]]) for key, places in groups)


@pytest.mark.parametrize(
    "spellings",
    [
        [1, 1.0, True, np.int8(1), np.float32(1), np.True_, Decimal("1.00"), Level.LOW],
        [0, -0.0, 0.0, False, Decimal("-0"), Decimal("0e999999")],
        [0.5, Fraction(1, 2), Decimal("0.5"), np.float16(0.5), np.longdouble(0.5)],
        [2**63, 2.0**63, np.uint64(2**63)],
        [2**100, 2.0**100],
        [math.inf, Decimal("inf"), np.float32("inf")],
        [math.nan, -math.nan, Decimal("nan"), Decimal("snan"), np.float32("nan")],
        ["a", Letter.FIRST, np.str_("a")],
        [b"a", np.bytes_(b"a")],
        [(1, 2), Point(1, 2), (True, 2.0)],
        [[1, [2]], [1.0, [2]]],
        [frozenset({1, 9}), frozenset({9.0, True})],
        [Version(1, "a", remark=1), Version(1.0, "a", remark=2)],
        [desc(1), desc(1.0)],
        [date(2024, 2, 1), np.datetime64("2024-02-01"), np.datetime64("2024-02")],
        [
            datetime(1969, 1, 1, 5),
            datetime(1969, 1, 1, 5, fold=1),
            np.datetime64("1969-01-01T05"),
            np.datetime64("1969-01-01T05", "ns"),
        ],
        [datetime(2024, 1, 1, tzinfo=UTC), datetime.fromisoformat("2024-01-01T02:00+02:00")],
        [time(1, tzinfo=UTC), time(3, tzinfo=timezone(timedelta(hours=2)))],
        [timedelta(days=-7), np.timedelta64(-1, "W"), np.timedelta64(-168, "h")],
        [None, np.datetime64("NaT", "s")],
    ],
    ids=lambda spellings: repr(spellings[0]),
)
@pytest.mark.parametrize("fold", [None, "first"])
def test_equal_keys_are_one_and_come_back_as_first_seen(spellings, fold):
    for first, second in permutations(spellings, 2):
        ((key, values),) = groups_of(sorted_source([(first, 1), (second, 2)], fold=fold))
        assert (type(key), repr(key), values[0]) == (type(first), repr(first), 1)


def test_unlike_types_have_a_fixed_order():
    assert_rising(
        [
            *[None, -math.inf, -(10**400), 0, 10**400, math.inf, math.nan, "", "z", b"", b"z"],
            *[(), (9,), [], [9], date.min, date.max, datetime.min, datetime.max],
            *[datetime(1, 1, 1, tzinfo=UTC), time.max, time(0, tzinfo=UTC), timedelta.min],
            *[UUID(int=0), frozenset(), Colour.RED, Version(0, ""), desc(None)],
        ]
    )


def test_frozensets_order_by_their_sorted_members():
    assert_rising([frozenset(each) for each in [[], [None, 5], [1], [9, 1], [1.5], [2], ["a"]]])


def test_enums_order_by_class_and_name():
    Access = Flag("Access", "READ WRITE")
    Shade = Enum("Shade", "RED")
    assert_rising([Colour.BLUE, Colour.GREEN, Colour.RED])
    assert_rising([Access(0), Access.READ, Access.READ | Access.WRITE, Access.WRITE, Shade.RED])
    assert encode_key(Shade.RED) != encode_key(Colour.RED)


def test_times_finer_than_a_microsecond_keep_their_order():
    nanoseconds = [np.datetime64(count, "ns") for count in (-1001, -1000, -1, 0, 1, 999)]
    assert_rising([*nanoseconds, np.datetime64(999_001, "ps"), datetime(1970, 1, 1, 0, 0, 0, 1)])


@dataclass
class Mutable:
    x: int


@dataclass(frozen=True, eq=False)
class ByIdentity:
    x: int


class Caseless(str):
    def __eq__(self, other):
        return self.lower() == other.lower()


@pytest.mark.parametrize(
    "key",
    [{}, set(), bytearray(), 1j, object(), Path(), np.ones(2), np.complex64(1), len, range(3),
     Mutable(1), ByIdentity(1), Caseless("A")],
    ids=lambda key: type(key).__name__,
)  # fmt: skip
def test_other_types_are_refused_by_name(key):
    for holder in (key, (1, [key]), desc(key), Version(key, "")):
        with pytest.raises(TypeError, match=re.escape(type(key).__name__)):
            encode_key(holder)


def test_keys_past_a_limit_are_refused():
    endless = []
    endless += [endless, endless]
    with pytest.raises(RecordError, match="contains itself"):
        encode_key(endless)
    with pytest.raises(RecordError, match="exponent"):
        encode_key(Decimal("1e999999999"))


def test_the_deepest_key_comes_back():
    for key in (1, True):
        for _ in range(100):
            key = (key,)
        assert repr(pairs_of(sorted_source([(key, 0)]))) == repr([(key, 0)])


def test_the_examples_of_the_format_page_hold():
    page = (Path(__file__).parents[2] / "docs/format.md").read_text()
    examples = re.findall(r"^\| `(.+)` \| `(\w\w.*)` \| `(\w\w.*)` \|$", page, re.MULTILINE)
    assert examples
    for code, as_key, as_value in examples:
        assert encode_key(eval(code)) == bytes.fromhex(as_key)
        assert Encoder([]).encode(eval(code)) == bytes.fromhex(as_value)


def test_a_byte_that_needs_an_escape_is_found_at_any_place():
    for length in range(1, 131):
        assert encode_key("a" * length) == b"\x19" + b"a" * length + b"\0"
        for place in range(length):
            before, after = b"a" * place, b"a" * (length - place - 1)
            expected = b"\x19" + before + b"\1\2" + after + b"\0"
            assert encode_key((before + b"\1" + after).decode()) == expected
