"""Sums by integer keys that lie close together, against the way of objects."""

import numpy as np
import pyarrow as pa
import pytest

import fastshuffle as fs

ROWS = 300_000
TOP = 2**63 - 1


def numbers(low, high, dtype="i8"):
    return np.random.default_rng(1).integers(low, high, ROWS, endpoint=True).astype(dtype)


def changed(array, row, cell):
    array[row] = cell
    return array


SMALL = numbers(-1000, 1000)[::-1]
CASES = {
    "few": (numbers(0, 9), SMALL),
    "many": (numbers(0, 140_000), SMALL),
    "either side of zero": (numbers(-5000, 5000, ">i2"), numbers(0, 255, "u1")),
    "sums of zero": (numbers(0, 5000), 0),
    "a constant": (numbers(10**12, 10**12 + 5000), -7),
    "a huge constant": (numbers(0, 5000), 2**63),
    "floats": (numbers(0, 5000), SMALL / 4),
    "ascending": (np.arange(ROWS), SMALL),
    "descending": (-np.arange(ROWS), SMALL),
    "at both ends of 64 bits": (numbers(-50, 50) + TOP, SMALL),
    "a stray key": (changed(numbers(0, 5000), 100_000, -(10**15)), SMALL),
    "an overflow": (numbers(0, 5000), numbers(0, TOP // 20)),
    "a missing key": (pa.array(numbers(0, 5000), mask=np.arange(ROWS) == 200_000), SMALL),
    "tuples": ((numbers(0, 5000),), SMALL),
}
COUNTERS = ["MAP_INPUT_RECORDS", "MAP_OUTPUT_RECORDS", "MAP_OUTPUT_BYTES", "REDUCE_INPUT_GROUPS"]


@pytest.mark.parametrize("settings", [{"workers": 0}, {"workers": 2, "sort_buffer": "64KB"}])
@pytest.mark.parametrize("op", ["sum", "count"])
@pytest.mark.parametrize("case", CASES)
def test_the_records_and_counters_are_those_of_objects(case, op, settings, scratch):
    columns = fs.Columns(*CASES[case])
    with (
        fs.reduce(iter(columns), op, tmp=scratch) as expected,
        fs.reduce(columns, op, tmp=scratch, **settings) as found,
    ):
        assert list(found) == list(expected)
        assert [found.counters[name] for name in COUNTERS] == [
            expected.counters[name] for name in COUNTERS
        ]


def test_keys_too_many_for_the_buffer_are_summed_before_it(scratch):
    columns = fs.Columns(numbers(0, 9999), SMALL)
    with fs.reduce(columns, "sum", workers=0, sort_buffer="64KB", tmp=scratch) as result:
        assert result.counters["SPILLED_RECORDS"] <= 3 * 10_000


def test_a_writer_takes_sums_between_other_records(tmp_path):
    with fs.Writer(tmp_path / "map", 3, combiner="sum") as writer:
        writer.add(1.0, 5)
        for _ in range(2):
            writer.extend(fs.Columns(np.arange(ROWS) % 3, 1))
        writer.add(2, 0.5)
    pairs = [pair for number in range(3) for pair in fs.Reader([writer.output], number)]
    assert repr(sorted(pairs)) == "[(0, 200000), (1.0, 200005), (2, 200000.5)]"
