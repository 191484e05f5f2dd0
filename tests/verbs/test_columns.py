"""The way of arrays against the way of objects."""

import itertools
import operator
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fastshuffle as fs
from fastshuffle.arrays.arrow_column import ArrowColumn
from fastshuffle.arrays.numpy_column import NumpyColumn

NUMBERS = ["?", "i1", "u1", "i2", ">u2", "i4", "u4", "i8", ">i8", "u8", "f2", "f4", ">f8", "f8"]
TIMES = ["M8[Y]", "M8[D]", "M8[h]", ">M8[s]", "M8[us]", "M8[ns]", "m8[D]", "m8[ms]", "m8[ns]"]
STRINGS = ["U1", "U5", ">U3", "S1", "S9"]
SPILLING = {"sort_buffer": 1024, "workers": 2}


@st.composite
def columns(draw, dtypes, size):
    """Few distinct cells, so that keys repeat. Some are strided."""
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    if dtype.kind in "mM":
        counts = st.integers(-2000, 2000) | st.integers(-(10**9), 10**9) | st.just(-(2**63))
        cells = np.array(draw(st.lists(counts, min_size=6, max_size=6))).astype(dtype)
    else:
        cells = draw(arrays.arrays(dtype, 6, fill=st.nothing()))
    picks = draw(st.lists(st.integers(0, 5), min_size=size, max_size=size))
    return np.repeat(cells[picks], 2)[::-2] if draw(st.booleans()) else cells[picks]


@st.composite
def tables(draw, value_types=NUMBERS + TIMES + STRINGS):
    size = draw(st.integers(0, 60))
    key = columns(NUMBERS + TIMES + STRINGS, size)
    return draw(key | st.tuples(key, key)), draw(columns(value_types, size))


def assert_same_arrays(found, expected):
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same_arrays(*pair)
    else:
        assert found.dtype == expected.dtype.newbyteorder("=")
        np.testing.assert_array_equal(found, expected)


def pick(side, order):
    return tuple(each[order] for each in side) if isinstance(side, tuple) else side[order]


@pytest.fixture
def no_objects(monkeypatch):
    def refuse(self):
        raise AssertionError("an array was turned into objects")

    monkeypatch.setattr(NumpyColumn, "objects", refuse)
    monkeypatch.setattr(ArrowColumn, "objects", refuse)


@settings(max_examples=200)
@given(table=tables(), reverse=st.booleans(), given=st.sampled_from([{}, SPILLING]))
def test_sort_agrees_with_objects_and_keeps_types(table, reverse, given):
    pairs = list(fs.Columns(*table))
    order = [at for at, _ in fs.sort(enumerate(pairs), lambda item: item[1][0], reverse)]
    with fs.sort(fs.Columns(*table), reverse=reverse, **given) as result:
        assert repr(list(result)) == repr([pairs[at] for at in order])
        assert_same_arrays(result.columns(), tuple(pick(side, order) for side in table))


@settings(max_examples=200)
@given(table=tables(), op=st.sampled_from(["min", "max", "first", "last", "count"]))
def test_reduce_agrees_with_objects(table, op):
    expected = list(fs.reduce(list(fs.Columns(*table)), op))
    with fs.reduce(fs.Columns(*table), op, **SPILLING) as result:
        assert repr(list(result)) == repr(expected)
        assert repr(list(fs.Columns(*result.columns()))) == repr(expected)


@settings(max_examples=150)
@given(table=tables(NUMBERS), op=st.sampled_from(["sum", "mean"]))
def test_sums_agree_with_objects(table, op):
    expected = list(fs.reduce(list(fs.Columns(*table)), op))
    with fs.reduce(fs.Columns(*table), op) as result:
        assert repr(list(result)) == repr(expected)
        limits = np.iinfo("u8" if table[1].dtype.kind == "u" else "i8")
        if all(type(n) is float or limits.min <= n <= limits.max for _, n in expected):
            assert repr(list(fs.Columns(*result.columns()))) == repr(expected)
        else:
            with pytest.raises(fs.RecordError, match="does not fit"):
                result.columns()


@settings(max_examples=100)
@given(table=tables())
def test_a_key_has_the_same_partition_as_its_numpy_scalar(table, tmp_path_factory):
    keys, _ = table
    scalars = list(zip(*keys, strict=True)) if isinstance(keys, tuple) else list(keys)
    folder = tmp_path_factory.mktemp("outputs")
    with fs.Writer(folder / "a", 5) as first, fs.Writer(folder / "b", 5) as second:
        first.extend(fs.Columns(keys, "array"))
        second.extend((key, "scalar") for key in scalars)
    for partition in range(5):
        for _, values in fs.Reader([first.output, second.output], partition).groups():
            assert values.count("array") == values.count("scalar")


ARROW = {
    "nulls": pa.array([3, None, -1, 3, None], pa.int16()),
    "bools": pa.array([True, None, False, True, False]),
    "halves": pa.array(np.array([1.5, 0, -2, 1.5, 7], "f2")),
    "sliced": pa.array(["x", "é", None, "", "a\0", "é", "y"])[1:6],
    "views": pa.array(["a" * 40, "b", None, "b", ""], pa.string_view()),
    "bytes": pa.array([b"\1\0", b"ab", None, b"ab", b"\0\0"], pa.binary(2)),
    "chunks": pa.chunked_array([[2.0, None], [], [0.5, 2.0, -1.0]], pa.float64()),
    "dictionary": pa.chunked_array(
        [pa.array(each).dictionary_encode() for each in (["b", "a"], ["a", None, "c"])]
    ),
    "dates": pa.array([date(2020, 1, 2), None, date(1, 1, 1), date(1969, 5, 5), None], pa.date64()),
    "times": pa.array([5, None, -7, 5, 0], pa.timestamp("ms")),
    "spans": pa.array([5, None, -7, 5, 0], pa.duration("s")),
}


@pytest.mark.parametrize("name", ARROW)
def test_arrow_arrays(name, no_objects):
    array = ARROW[name]
    expected = list(fs.sort(zip(array.to_pylist(), array.to_pylist(), strict=True)))
    with fs.sort(fs.Columns(array, array)) as result:
        assert repr(list(result)) == repr(expected)
        keys, values = result.columns()
    assert list(zip(keys.tolist(), values.tolist(), strict=True)) == expected


def test_types_that_c_cannot_hold_go_as_objects():
    cases = [
        pa.array([Decimal("2.5"), None, Decimal("-1.0")]),
        pa.array([datetime(2020, 1, 2, tzinfo=UTC), None, datetime(2019, 1, 1, tzinfo=UTC)]),
        pa.array([[2, 1], None, [1]]),
        np.array(["b", None, "a"], object),
        np.array([1e300, -np.inf, -1e30]),
        np.array(["b\0", "b" * 1000, "b"], "T"),
    ]
    for array in cases:
        expected = list(fs.sort(array.tolist()))
        assert list(fs.sort(fs.Columns(array))) == expected
        assert fs.sort(fs.Columns(array)).columns()[0].tolist() == expected


def test_large_arrays_use_threads_and_no_objects(tmp_path, scratch, no_objects):
    chance = np.random.default_rng(3)
    ids = np.lib.format.open_memmap(tmp_path / "ids.npy", "w+", "i4", (600_000,))
    ids[:] = chance.integers(-50_000, 50_000, len(ids))
    amounts = np.ma.array(chance.integers(0, 99, len(ids)), mask=chance.random(len(ids)) < 0.1)
    names = ids.astype("T")
    for memory in ("8MB", "1GB"):
        given = {"memory": memory, "workers": 2, "tmp": scratch}
        with fs.reduce(fs.Columns(ids, amounts.data), "sum", **given) as result:
            keys, totals = result.columns()
            assert result.counters["MAP_TASKS"] == 2
            assert result.counters["MAP_INPUT_RECORDS"] == len(ids)
            assert (result.counters["SPILLS"] > 0) == (memory == "8MB")
        assert (keys == np.unique(ids)).all()
        assert (totals == np.bincount(ids + 50_000, amounts.data)[keys + 50_000]).all()
        with fs.sort(fs.Columns(ids, amounts), **given) as result:
            values = result.columns()[1]
        assert values.tolist() == amounts[np.argsort(ids, kind="stable")].tolist()
    with fs.reduce(fs.Columns(names), "count") as result:
        assert dict(result)["7"] == (ids == 7).sum()


def test_lists_constants_and_callbacks():
    pairs = fs.Columns(["b", "a", "b"], np.array([1, 2, 4]))
    assert list(fs.group(pairs)) == [("a", [2]), ("b", [1, 4])]
    assert list(fs.group(pairs, order=lambda pair: -pair[1])) == [("a", [2]), ("b", [4, 1])]
    assert list(fs.sort(pairs, key=1, reverse=True)) == [("b", 4), ("a", 2), ("b", 1)]
    assert list(fs.reduce(fs.Columns(np.array([7, 7]), (1, "x")), "last")) == [(7, (1, "x"))]
    ids = np.arange(1000) % 3
    for workers in (0, 2):
        flags = fs.reduce(fs.Columns(ids, 1 << ids), operator.or_, workers=workers)
        assert_same_arrays(flags.columns(), (np.arange(3), np.array([1, 2, 4])))
        counts = fs.mapreduce(fs.Columns(ids, 1), reducer="sum", workers=workers)
        assert dict(counts) == {0: 334, 1: 333, 2: 333}


def test_a_mapper_yields_columns(tmp_path):
    def words(lines):
        yield fs.Columns(" ".join(lines).split(), 1)
        yield "batches", 0

    (tmp_path / "text").write_text("a b\nb c b\n")
    counts = fs.mapreduce(fs.read(tmp_path / "text", batches=True), words, "sum")
    assert dict(counts) == {"a": 1, "b": 3, "c": 1, "batches": 0}


def test_columns_of_results_that_came_from_objects():
    keys, values = fs.reduce([((1, "a"), 1), ((2, "b"), 2.5), ((3, "c"), None)], "first").columns()
    assert_same_arrays(keys, (np.array([1, 2, 3]), np.array(["a", "b", "c"], object)))
    assert values.tolist() == [1.0, 2.5, None]
    assert_same_arrays(fs.sort([2**63, 1]).columns()[0], np.array([1, 2**63], "u8"))
    assert [len(side) for side in fs.reduce([], "sum").columns()] == [0, 0]
    for values in ([1, "x"], [2**64, 1], [0.5, 2**53 + 1], [-1, 2**63]):
        with pytest.raises(fs.RecordError, match="does not fit"):
            fs.reduce(enumerate(values), "first").columns()
    with pytest.raises(fs.RecordError, match="pairs"):
        fs.sort([{"a": 1}], "a").columns()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((np.arange(3), np.arange(4)), fs.RecordError, r"\[3, 4\]"),
        ((np.zeros((2, 2)),), TypeError, "one-dimensional"),
        (("abc",), TypeError, "keys must be an array"),
        (((np.arange(2), 1),), TypeError, "only arrays"),
        ((pa.table({"a": [1]}),), TypeError, "not a table"),
        ((np.array([1j]), 1), TypeError, "complex"),
        ((np.arange(2), pa.array([1, None])), TypeError, "(?s)cannot sum.*rows 1 to 2"),
    ],
)
def test_bad_columns(arguments, error, message):
    with pytest.raises(error, match=message):
        fs.reduce(fs.Columns(*arguments), "sum")


@pytest.fixture
def orders(tmp_path):
    chance, count = np.random.default_rng(4), 5000

    def column(type, high=40):
        cells = pa.array(chance.integers(-high, high, count), mask=chance.random(count) < 0.05)
        return cells.cast(pa.int32() if type in (pa.date32(),) else cells.type).cast(type)

    table = pa.table(
        {
            "City": column(pa.string()).dictionary_encode(),
            "note": column(pa.string(), 10**6),
            "small": column(pa.int8()),
            "ratio": column(pa.float32()),
            "when": column(pa.timestamp("us", "Asia/Tokyo"), 10**12),
            "day": column(pa.date32()),
            "price": column(pa.decimal128(30, 2), 2**40),
            "paid": column(pa.bool_(), 1),
            "amount": chance.integers(0, 99, count),
        }
    )
    pq.write_table(table, tmp_path / "orders.parquet", row_group_size=500)
    return fs.read(tmp_path / "orders.parquet")


def count_objects_made(call):
    """The most that Python's allocator held, in blocks, sampled at function calls."""
    start = peak = sys.getallocatedblocks()
    events = itertools.count()

    def sample(*_):
        nonlocal peak
        if next(events) % 23 == 0:
            peak = max(peak, sys.getallocatedblocks())

    sys.setprofile(sample)
    try:
        call()
    finally:
        sys.setprofile(None)
    return peak - start


@pytest.mark.parametrize("key", ["city", "price", "when", ("paid", "ratio", "day")])
def test_sorting_parquet_by_fields_agrees_with_objects(orders, key, tmp_path):
    given = {"split_size": 100_000, "workers": 2, "reverse": key == "price"}
    expected = list(fs.sort(list(orders), key, given["reverse"]))
    assert list(fs.sort(orders, key, **given)) == expected
    assert list(fs.sort(orders, key, output=tmp_path / "out.parquet", **given)) == expected
    assert pq.read_schema(tmp_path / "out.parquet") == pq.read_schema(orders.first_path)
    assert list(fs.reduce(orders, "last", key)) == list(fs.reduce(list(orders), "last", key))


@pytest.mark.parametrize(
    ("op", "key", "value"),
    [
        ("sum", "city", "amount"),
        ("mean", ("day", "paid"), "amount"),
        ("count", "note", None),
        ("max", "small", ("ratio", "note")),
        ("min", "when", "price"),
    ],
)
def test_reducing_parquet_by_fields_agrees_with_objects(orders, op, key, value, tmp_path):
    assert list(fs.reduce(orders, op, key, value)) == list(fs.reduce(list(orders), op, key, value))
    arrays = fs.reduce(orders, op, key, value, output=tmp_path / "a.parquet", workers=2)
    objects = fs.reduce(list(orders), op, key, value, output=tmp_path / "b.parquet")
    assert list(arrays) == list(objects)


def test_parquet_by_fields_makes_no_object_for_a_row(orders, tmp_path):
    given = {"workers": 0, "output": tmp_path / "out.parquet", "overwrite": True}
    calls = [
        lambda: fs.sort(orders, ("city", "price"), **given),
        lambda: fs.reduce(orders, "sum", "note", "amount", **given),
        lambda: fs.sort(orders, lambda row: row["day"], **given),
    ]
    for call in calls:
        call()  # For the imports.
    sorting, reducing, by_function = map(count_objects_made, calls)
    assert max(sorting, reducing) < 1500 < by_function


def test_parquet_with_nested_types_or_a_wrong_name(tmp_path):
    rows = [{"id": 2, "tags": ["a"]}, {"id": 1, "tags": []}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert list(fs.sort(fs.read(tmp_path / "a.parquet"), "id")) == rows[::-1]
    with pytest.raises(fs.InputError, match=r"a.parquet: no column 'ids'"):
        fs.sort(fs.read(tmp_path / "a.parquet"), "ids")
