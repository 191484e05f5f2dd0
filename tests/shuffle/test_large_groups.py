"""A group too large for memory reads like a list, from scratch space."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastshuffle as fs

ITEMS = [(number, "x" * (number % 50)) for number in range(30_000)]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    with fs.Writer(tmp_path_factory.mktemp("large") / "map") as writer:
        writer.extend([(0, "before"), (2, "after"), (1.0, ITEMS[0])])
        writer.extend((True, item) for item in ITEMS[1:])
    return writer.output


@pytest.fixture(scope="module", params=["none", "zstd"])
def values(output, request):
    with fs.Reader([output], codec=request.param) as reader:
        before, (key, values), after = reader.groups()
        assert (before, repr(key), after) == ((0, ["before"]), "1.0", (2, ["after"]))
        assert not isinstance(values, list)
        yield values


def test_it_is_counted_and_looped_over_twice(values):
    assert len(values) == len(ITEMS)
    assert list(zip(values, values, strict=True)) == [(item, item) for item in ITEMS]
    assert list(reversed(values)) == ITEMS[::-1]


def test_it_is_compared_and_searched(values):
    assert values == ITEMS
    assert values != ITEMS[:-1]
    assert ITEMS[-1] in values
    assert (values.index(ITEMS[20_000], 5), values.count(ITEMS[7])) == (20_000, 1)
    with pytest.raises(ValueError, match="not among"):
        values.index(ITEMS[4], 5)


def test_a_loop_over_its_indexes_does_not_start_afresh_each_time(values):
    assert [values[at] for at in range(-1, len(values))] == [ITEMS[-1], *ITEMS]
    with pytest.raises(IndexError):
        values[len(ITEMS)]


@given(st.slices(len(ITEMS) + 5))
def test_it_is_sliced(values, place):
    assert values[place] == ITEMS[place]


def test_it_is_added_to_lists_but_not_changed(values):
    assert [0] + values + [1] == [0, *ITEMS, 1]  # noqa: RUF005
    assert len(values + values) == 2 * len(ITEMS)
    with pytest.raises(AttributeError, match=r"use sorted\(values\)"):
        values.sort()


def test_pickling_makes_a_list(values):
    copy = pickle.loads(pickle.dumps(values))
    assert (type(copy), copy) == (list, ITEMS)


def test_it_raises_once_its_space_is_freed(output, scratch):
    with fs.Reader([output], tmp=scratch) as reader:
        values = dict(reader.groups())[1]
        assert values[0] == ITEMS[0]
    for use in (list, reversed, pickle.dumps, lambda kept: kept[0]):
        with pytest.raises(fs.ClosedError, match="freed"):
            use(values)


def test_it_outlives_a_dropped_reader_and_frees_its_space_when_dropped(output, scratch):
    values = dict(fs.Reader([output], tmp=scratch).groups())[1]
    assert values[-1] == ITEMS[-1]
    del values
    assert not list(scratch.iterdir())
