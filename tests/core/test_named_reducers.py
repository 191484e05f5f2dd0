"""Named reducers give one answer however the values are divided among runs."""

import math
from datetime import date, timedelta
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from key_strategies import EDGES, numbers, strings
from stages import pairs_of, sorted_source

from fastshuffle import desc
from fastshuffle._core.encoder import Encoder
from fastshuffle._core.sources import Fold, Merge

INF = math.inf


def folded(name, source):
    return Fold(source, name, False, Encoder([]))


def answers(name, values):
    """Yield the result for each way to cut `values` into up to three runs."""
    for cuts in (each for n in range(3) for each in combinations(range(1, len(values)), n)):
        runs = [
            folded(name, sorted_source([("key", value) for value in values[begin:end]], fold=name))
            for begin, end in pairwise([0, *cuts, len(values)])
        ]
        ((_, answer),) = pairs_of(folded(name, Merge(runs)))
        yield answer


def assert_always(name, values, expected):
    assert set(map(repr, answers(name, values))) == {repr(expected)}


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*EDGES, 2**127 - 1, -(2**127), 2**126]), min_size=1, max_size=5))
def test_integer_sums_never_wrap(values):
    assert_always("sum", values, sum(values))
    assert_always("mean", values, sum(values) / len(values))
    assert_always("count", values, len(values))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2**63 - 1, 1, -1], 2**63 - 1),
        ([2**127 - 1, 2**127 - 1, 2], 2**128),
        ([1e16, 1, -1e16], 1.0),
        ([1e16, 1.0, -1e16], 1.0),
        ([1, 1e100, 1, -1e100], 2.0),
        ([2**60 + 1, -(2.0**60)], 1.0),
        ([0.1] * 10, 1.0),
        ([INF, 1, 1.5], INF),
        ([1, -INF, 1e16], -INF),
        ([INF, 1, -INF], math.nan),
        ([1e308, 1e308, 1], INF),
        ([1, math.nan], math.nan),
        ([True], 1),
        ([True, True, False], 2),
        ([np.int8(100)] * 3, 300),
        ([np.uint64(2**64 - 1), np.int64(1)], 2**64),
        ([np.float32(0.5), 1], 1.5),
        ([Decimal("0.10"), 1, Decimal("0.2")], Decimal("1.30")),
        ([Fraction(1, 3), 1, Fraction(1, 6)], Fraction(3, 2)),
        ([1j, 1, 0.5], 1.5 + 1j),
        ([timedelta(1), timedelta(hours=1)], timedelta(1, 3600)),
        ([np.array([1, 2]), np.array([3, 4]), 1], np.array([5, 7])),
    ],
    ids=repr,
)
def test_sums(values, expected):
    assert_always("sum", values, expected)


def test_decimal_sums_are_exact_whatever_the_context():
    with localcontext(prec=3):
        assert_always(
            "sum", [Decimal("1e30"), Decimal("1.2345"), Decimal("-1e30")], Decimal("1.2345")
        )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2], 1.5),
        ([1e16, 3, -1e16], 1.0),
        ([Decimal(1), Decimal(2), 3], Decimal(2)),
        ([timedelta(1), timedelta(2)], timedelta(1.5)),
    ],
    ids=repr,
)
def test_means(values, expected):
    assert_always("mean", values, expected)


@pytest.mark.parametrize("value", ["1", b"1", None, {}])
def test_what_is_not_a_number_is_not_summed(value):
    with pytest.raises(TypeError, match=type(value).__name__):
        sorted_source([("key", value)], fold="sum")


@settings(max_examples=60)
@given(
    st.one_of(
        st.lists(each, min_size=1, max_size=4)
        for each in (numbers, strings, st.tuples(st.booleans(), numbers.map(desc)))
    )
)
def test_picking_one_value_is_as_in_python(values):
    for name, expected in zip(
        ("min", "max", "first", "last"),
        (min(values), max(values), values[0], values[-1]),
        strict=True,
    ):
        assert_always(name, values, expected)


@pytest.mark.parametrize(
    ("values", "least", "greatest"),
    [
        ([1.0, 1, True], 1.0, 1.0),
        ([2, math.nan, 1], 1, math.nan),
        ([1, None, date.min, "a"], None, date.min),
        ([2.0**53, 2**53 + 1], 2.0**53, 2**53 + 1),
        (["b", "a" * 300, "c" * 70_000], "a" * 300, "c" * 70_000),
    ],
    ids=["ties", "nan", "types", "past floats", "long"],
)
def test_min_and_max_use_key_order(values, least, greatest):
    assert_always("min", values, least)
    assert_always("max", values, greatest)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("min", [300, -5, 7], -5),
        ("max", ["a", "c", "b"], "c"),
        ("max", [1.0, None, 1], 1.0),
        ("sum", [1e16, 1.0, -1e16], 1.0),
        ("sum", [np.int8(100)] * 3, 300),
    ],
)
def test_values_that_were_stored_with_no_reducer_in_mind(name, values, expected):
    source = sorted_source([("key", value) for value in values])
    assert repr(pairs_of(folded(name, source))) == repr([("key", expected)])


@pytest.mark.parametrize("distinct", [10, 5000, 60_000])
def test_many_keys_fold_whether_or_not_the_hash_table_helps(distinct):
    pairs = [(f"key {n * 7919 % distinct}", n) for n in range(70_000)]
    expected = {}
    for key, value in pairs:
        expected[key] = expected.get(key, 0) + value
    assert pairs_of(folded("sum", sorted_source(pairs, fold="sum"))) == sorted(expected.items())
    assert dict(pairs_of(folded("last", sorted_source(pairs, fold="last")))) == dict(pairs)
