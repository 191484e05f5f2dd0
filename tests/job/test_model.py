"""Whole jobs against a model in memory, at buffer sizes that make every stage work."""

import json
import random
from itertools import count
from operator import itemgetter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from key_strategies import close_numbers, close_strings

import fastshuffle as fs

NAMED = {
    "sum": sum,
    "min": min,
    "max": max,
    "first": itemgetter(0),
    "last": itemgetter(-1),
    "count": len,
    "mean": lambda values: sum(values) / len(values),
}


def model(sides, reducer, order=None, place=lambda key: 0):
    groups = {}
    for side, pairs in enumerate(sides):
        for key, value in sorted(pairs, key=lambda pair: order(pair[1])) if order else pairs:
            groups.setdefault(key, [[] for _ in sides])[side].append(value)
    keys = sorted(groups, key=lambda key: (place(key), key))
    return [record for key in keys for record in reducer(key, *groups[key])]


def in_python(name):
    return lambda key, values: [(key, NAMED[name](values))]


def listing(key, *sides):
    yield key, *sides


@st.composite
def pairs(draw):
    """Many records over a few keys, which may be equal without being alike."""
    family = draw(st.sampled_from([close_numbers, st.tuples(close_strings, close_numbers)]))
    padding = draw(st.sampled_from([0, 300]))
    keys = draw(st.lists(family, min_size=1, max_size=12))
    keys = [("k" * padding, key) for key in keys] if padding else keys
    rng = random.Random(draw(st.integers()))
    size = draw(st.sampled_from([150, 30, 1, 0]))
    return [(rng.choice(keys), rng.randrange(-300, 300)) for _ in range(size)]


tiny = st.fixed_dictionaries(
    {
        "workers": st.just(0),
        "sort_buffer": st.sampled_from([700, 256, 4096, 100_000]),
        "spill_percent": st.sampled_from([0.8, 0.1, 1]),
        "record_percent": st.sampled_from([None, 0.05, 0.9]),
        "merge_factor": st.sampled_from([2, 3, None]),
        "min_spills_for_combine": st.sampled_from([3, 1, 100]),
        "split_size": st.sampled_from([None, 300]),
        "codec": st.sampled_from(["none", "lz4", "zstd"]),
    }
)
orders = st.sampled_from([None, abs, lambda value: (value % 3, fs.desc(value))])
few = settings(max_examples=40)


def check(result, expected):
    with result:
        assert repr(list(result)) == repr(expected)


@few
@given(pairs(), orders, st.sampled_from([None, 1, 2, 7]), tiny)
def test_a_sorted_job(scratch, pairs, order, partitions, tiny):
    options = {"order": order, "partitions": partitions, "sort": True, "tmp": scratch, **tiny}
    check(fs.mapreduce(pairs, None, listing, **options), model([pairs], listing, order))


@few
@given(pairs(), orders, st.integers(1, 300), tiny)
def test_a_partitioner(scratch, pairs, order, partitions, tiny):
    def place(key, partitions=partitions):
        return hash(key) % partitions

    options = {"order": order, "partitions": partitions, "tmp": scratch, **tiny}
    result = fs.mapreduce(pairs, None, listing, partitioner=place, **options)
    check(result, model([pairs], listing, order, place))


@few
@given(pairs(), tiny)
def test_without_a_reducer_the_pairs_come_out(scratch, pairs, tiny):
    result = fs.mapreduce(pairs, lambda pair: [pair, list(pair)], tmp=scratch, **tiny)
    check(result, sorted((pair for pair in pairs for _ in range(2)), key=itemgetter(0)))


@settings(max_examples=70)
@given(pairs(), st.sampled_from(list(NAMED)), orders, tiny)
def test_a_named_reducer(scratch, pairs, name, order, tiny):
    result = fs.mapreduce(pairs, None, name, order=order, tmp=scratch, **tiny)
    check(result, model([pairs], in_python(name), order))


@few
@given(pairs(), st.sampled_from(list(NAMED)[:5]), st.booleans(), st.booleans(), tiny)
def test_a_combiner(scratch, pairs, name, is_named, reduces, tiny):
    function = in_python(name)
    options = {"combiner": name if is_named else function, "tmp": scratch, **tiny}
    result = fs.mapreduce(pairs, None, function if reduces else None, **options)
    check(result, model([pairs], function))


@few
@given(pairs(), tiny)
def test_a_combiner_that_gives_several_values_or_none(scratch, pairs, tiny):
    def top_three(key, values):
        return [(key, value) for value in sorted(values)[-3:] if value > 0]

    with fs.mapreduce(pairs, combiner=top_three, tmp=scratch, **tiny) as result:
        assert list(result) == model([pairs], top_three)


@few
@given(pairs(), st.integers(1, 3), orders, tiny)
def test_a_join_of_results(scratch, pairs, side_count, order, tiny):
    options = {"tmp": scratch, **tiny}
    sides = [pairs[side :: side_count * (side + 1)] for side in range(side_count)]
    sources = [
        (fs.mapreduce(enumerate(side), **options), lambda numbered: [numbered[1]]) for side in sides
    ]
    result = fs.mapreduce(sources, reducer=listing, order=order, sort=True, **options)
    check(result, model(sides, listing, order))
    for source, _ in sources:
        source.close()


NUMBERS = count()


@few
@given(
    st.lists(st.tuples(st.text("abé\n\t", max_size=2), st.integers(0, 9)), max_size=80),
    st.sampled_from([None, 1, 3]),
    st.sampled_from(["/", ".jsonl", ".jsonl.gz"]),
    tiny,
)
def test_from_files_to_an_output(tmp_path, scratch, pairs, partitions, ending, tiny):
    (folder := tmp_path / str(next(NUMBERS))).mkdir()
    for name, half in [("b.jsonl", pairs[20:]), ("a.jsonl", pairs[:20])]:
        (folder / name).write_text("".join(f"{json.dumps(pair)}\n" for pair in half))
    output = {
        "output": f"{folder}.out{ending}",
        "output_format": "jsonl" if ending == "/" else None,
    }
    options = {"partitions": partitions, "sort": True, "tmp": scratch, **output, **tiny}
    result = fs.mapreduce(fs.read(folder), None, listing, **options)
    check(result, [list(record) for record in model([pairs], listing)])


@pytest.mark.parametrize("workers", [1, 2])
def test_a_chain_of_jobs_in_workers(tmp_path, scratch, workers):
    rng = random.Random(0)
    orders = [(rng.randrange(50, 400), rng.randrange(100)) for _ in range(5000)]
    (tmp_path / "users.csv").write_text("id,name\n" + "".join(f"{n},u{n}\n" for n in range(100)))
    options = {"workers": workers, "sort_buffer": "4KB", "split_size": 500, "tmp": scratch}

    with fs.mapreduce(orders, lambda order: [order], "sum", partitions=5, **options) as totals:
        users = fs.read(tmp_path / "users.csv"), lambda user: [(float(user["id"]), user["name"])]
        joined = fs.mapreduce(
            [users, (totals, None)], reducer=lambda *group: [group], sort=True, **options
        )
    sides = [(float(n), f"u{n}") for n in range(100)], model([orders], in_python("sum"))
    check(joined, model(sides, listing))
