"""Integers that are summed straight from their arrays, against the way of objects."""

import numpy as np
import pyarrow as pa
import pytest

import fastshuffle as fs

ROWS = 300_000
TOP = 2**63 - 1
UNSPREAD = np.uint64(pow(0x9E3779B97F4A7C15, -1, 2**64))


def numbers(low, high, dtype="i8"):
    return np.random.default_rng(1).integers(low, high, ROWS, endpoint=True).astype(dtype)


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
    "scattered": (numbers(-TOP, TOP)[numbers(0, 50_000)], SMALL),
    "with one hash after another": ((numbers(0, 50_000, "u8") * UNSPREAD).view("i8"), SMALL),
    "an overflow": (numbers(0, 5000), numbers(0, TOP // 20)),
    "a missing key": (pa.array(numbers(0, 5000), mask=np.arange(ROWS) == 200_000), SMALL),
    "tuples": ((numbers(0, 5000),), SMALL),
}
COUNTERS = ["MAP_INPUT_RECORDS", "MAP_OUTPUT_RECORDS", "MAP_OUTPUT_BYTES", "REDUCE_INPUT_GROUPS"]


@pytest.mark.parametrize("settings", [{"workers": 0}, {"workers": 2, "sort_buffer": "512KB"}])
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


@pytest.mark.parametrize("floats_first", [True, False])
def test_a_writer_keeps_the_first_spelling_of_a_key(tmp_path, floats_first):
    with fs.Writer(tmp_path / "map", 3, combiner="sum") as writer:
        writer.extend([(1.0, 0)] * floats_first)
        for _ in range(2):
            writer.extend(fs.Columns(np.arange(ROWS) % 3, 1))
            writer.add(2.0, 0.5)
    pairs = [pair for number in range(3) for pair in fs.Reader([writer.output], number)]
    expected = [(0, 200_000), (1.0 if floats_first else 1, 200_000), (2, 200_001.0)]
    assert repr(sorted(pairs)) == repr(expected)
