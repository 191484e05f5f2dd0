"""Slices of Arrow arrays start anywhere in their buffers, even within a byte of validity bits."""

import pyarrow as pa
import pytest

import fastshuffle as fs
from fastshuffle.arrays.arrow_column import converted

WORDS = [None if n % 3 == 0 else "é" * (n % 5) for n in range(40)]
PAIRS = [(pa.string(), pa.large_string()), (pa.binary(), pa.large_binary())]


@pytest.mark.parametrize(("old", "new"), [*PAIRS, *(pair[::-1] for pair in PAIRS)], ids=str)
def test_offsets_change_their_width_as_in_a_cast(old, new):
    for words in WORDS, ["full"] * 40, [None] * 40:
        whole = pa.array(words, old)
        for start in range(20):
            for count in 0, 1, 9, 40:
                made = converted(part := whole.slice(start, count), new)
                made.validate(full=True)
                assert made == part.cast(new)


@pytest.mark.parametrize("start", [0, 3, 8, 13])
def test_missing_cells_stay_in_their_rows(start):
    numbers = [None if n % 7 == 0 else n for n in range(40)]
    values = pa.array(WORDS)[start:], pa.array(numbers)[start:]
    result = fs.sort(fs.Columns(pa.array(range(start, 40)), values))
    assert [value for _, value in result] == list(zip(WORDS, numbers, strict=True))[start:]
