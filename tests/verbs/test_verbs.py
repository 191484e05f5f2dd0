"""Each verb against its in-memory model, spilled and not."""

import json
import operator
import random
from collections import namedtuple
from dataclasses import dataclass
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastshuffle as fs

SPILLING = {"sort_buffer": 512, "merge_factor": 3}
buffers = pytest.mark.parametrize("buffer", [{}, SPILLING], ids=["memory", "spilled"])
numbers = st.integers(-3, 3) | st.integers() | st.floats(allow_nan=False) | st.booleans()
words = st.text("ab\0é", max_size=10)
rows = st.lists(st.tuples(words, numbers, st.integers(0, 5)), max_size=80)
OPS = {
    "sum": sum,
    "min": min,
    "max": max,
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "count": len,
    "mean": lambda values: sum(values) / len(values),
}


def grouped(pairs):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return sorted(groups.items(), key=operator.itemgetter(0))


def same(result, expected):
    """Equal in types too, which tells 1 from 1.0 and so shows stability."""
    with result:
        assert repr(list(result)) == repr(expected)


@buffers
@settings(max_examples=60)
@given(
    items=st.lists(numbers, max_size=80) | st.lists(words, max_size=80) | rows,
    reverse=st.booleans(),
)
def test_sort_is_sorted(buffer, items, reverse):
    same(fs.sort(iter(items), reverse=reverse, **buffer), sorted(items, reverse=reverse))


@buffers
@settings(max_examples=60)
@given(items=rows, reverse=st.booleans(), fields=st.sampled_from([0, 1, 2, (2, 0), (1, 2)]))
def test_sort_by_fields_or_function(buffer, items, reverse, fields):
    key = operator.itemgetter(*fields) if isinstance(fields, tuple) else operator.itemgetter(fields)
    expected = sorted(items, key=key, reverse=reverse)
    same(fs.sort(items, fields, reverse, **buffer), expected)
    same(fs.sort(items, key, reverse, **buffer), expected)


@buffers
@settings(max_examples=40)
@given(items=rows)
def test_desc_reverses_one_part_of_a_key(buffer, items):
    expected = sorted(sorted(items, key=lambda row: row[0], reverse=True), key=lambda row: row[2])
    same(fs.sort(items, key=lambda row: (row[2], fs.desc(row[0])), **buffer), expected)


@buffers
@settings(max_examples=40)
@given(items=rows)
def test_group(buffer, items):
    pairs = [(row[1], row[0]) for row in items]
    same(fs.group(pairs, **buffer), grouped(pairs))
    same(fs.group(items, key=2, **buffer), grouped((row[2], row) for row in items))
    by_word = sorted(items, key=lambda row: row[0])
    same(fs.group(items, 2, 1, order=0, **buffer), grouped((row[2], row[1]) for row in by_word))


@buffers
@pytest.mark.parametrize("op", OPS)
@settings(max_examples=20)
@given(pairs=st.lists(st.tuples(st.integers(0, 9) | st.just(1.0), st.integers()), max_size=80))
def test_named_reducers(buffer, op, pairs):
    same(fs.reduce(pairs, op, **buffer), [(key, OPS[op](each)) for key, each in grouped(pairs)])


@buffers
@settings(max_examples=40)
@given(items=rows)
def test_a_function_that_does_not_commute_folds_in_input_order(buffer, items):
    groups = grouped((row[2], row[0]) for row in items)
    expected = [(key, reduce(operator.add, values)) for key, values in groups]
    same(fs.reduce(items, operator.add, key=2, value=0, **buffer), expected)


def test_fields_are_items_or_attributes():
    @dataclass
    class Person:
        age: int

    point = namedtuple("point", "x y")
    assert list(fs.sort([Person(3), Person(1)], "age")) == [Person(1), Person(3)]
    assert list(fs.sort([point(1, 2), point(2, 1)], "y")) == [point(2, 1), point(1, 2)]
    assert list(fs.reduce([{"k": 1, "v": 2}] * 2, "sum", "k", ("v"))) == [(1, 4)]


@pytest.mark.parametrize(
    "call",
    [
        lambda items, **given: fs.sort(items, **given),
        lambda items, **given: fs.group(items, **given),
        lambda items, **given: fs.reduce(items, "sum", **given),
        lambda items, **given: fs.reduce(items, operator.add, **given),
    ],
    ids=["sort", "group", "named", "function"],
)
def test_an_iterable_that_fits_touches_no_disk(call, tmp_path):
    # One group is far past the size at which it would otherwise go to scratch space.
    items = ((n % 2, n) for n in range(400_000))
    with call(items, tmp=tmp_path / "never") as result:
        assert sum(1 for _ in result) in (2, 400_000)
        assert result.counters["SPILLS"] == 0
    assert not (tmp_path / "never").exists()


def test_a_spilled_result_is_read_twice_and_freed(scratch):
    items = random.Random(1).choices(range(1000), k=5000)
    with fs.sort(items, tmp=scratch, **SPILLING) as result:
        assert list(result) == list(result) == sorted(items)
        assert result.counters["SPILLS"] > 100
    with pytest.raises(fs.ClosedError):
        list(result)


@pytest.mark.parametrize("workers", [0, 2])
def test_files_and_results_as_items(workers, tmp_path, scratch):
    chance = random.Random(2)
    hits = [
        {"user": f"u{chance.randrange(50)}", "ts": chance.randrange(99), "n": n}
        for n in range(3000)
    ]
    (tmp_path / "hits.jsonl").write_text("".join(f"{json.dumps(hit)}\n" for hit in hits))
    files = fs.read(tmp_path / "hits.jsonl")
    given = {"workers": workers, "split_size": 20_000, "tmp": scratch}
    by_time = sorted(hits, key=operator.itemgetter("ts"))
    sessions = grouped((hit["user"], hit) for hit in by_time)

    same(fs.group(files, key="user", order="ts", **given), sessions)
    firsts = [(user, each[0]) for user, each in grouped((hit["user"], hit) for hit in hits)]
    same(fs.reduce(files, "first", key="user", **given), firsts)
    with fs.sort(files, "ts", **given) as first:
        assert first.counters["MAP_TASKS"] > 3
        same(fs.group(first, key="user", **given), sessions)
    with fs.group(hits, "user", order="ts", tmp=scratch) as groups:
        sizes = fs.reduce(groups, "sum", key=0, value=lambda pair: len(pair[1]), **given)
        same(sizes, [(user, len(each)) for user, each in sessions])
    same(fs.sort(files, "ts", output=tmp_path / "sorted.jsonl.gz", **given), by_time)
    same(fs.sort(hits, "ts", output=f"{tmp_path}/parts/", output_format="jsonl", **given), by_time)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: fs.sort("data.txt"), TypeError, "fs.read"),
        (lambda: fs.group({"a": 1}), TypeError, "mapping"),
        (lambda: fs.sort([1], key=1.5), fs.ConfigError, "key must be"),
        (lambda: fs.sort([1], reverse="yes"), fs.ConfigError, "reverse"),
        (lambda: fs.sort([1], memroy="1GB"), fs.ConfigError, "did you mean 'memory'"),
        (lambda: fs.reduce([], "total"), fs.ConfigError, "op must be"),
        (lambda: fs.sort([1, object()]), TypeError, "(?s)type object.*item 2"),
        (lambda: fs.group([(1, 2), "ab"]), fs.RecordError, "(?s)pair.*item 2"),
        (lambda: fs.sort([{"a": 1}, {"b": 1}], "a"), fs.RecordError, "(?s)no field 'a'.*item 2"),
        (lambda: fs.reduce([(1, "2")], "sum"), TypeError, "convert it to a number"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()
