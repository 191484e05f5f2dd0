"""The native sort and merge against `sorted`. Each value is its record's place in the input."""

import random
import shutil
import subprocess
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stages import pairs_of, sorted_source

from fastshuffle._core.kvbuffer import sort_portably
from fastshuffle._core.sources import Merge


def randoms(count, size, letters=None):
    rng = random.Random(size)
    return [bytes(rng.choices(letters or range(256), k=size)) for _ in range(count)]


RISING = [number.to_bytes(4) for number in range(3000)]
SHAPES = {
    "empty": [],
    "one": [b"a"],
    "empty keys": [b""] * 100,
    "equal": [b"the same long key"] * 3000,
    "ordered": RISING,
    "reversed": RISING[::-1],
    "reversed with ties": [key[:3] for key in RISING[::-1]],
    "ordered but one": [*RISING, b""],
    "organ pipe": RISING + RISING[::-1],
    "sawtooth": RISING[:17] * 200,
    "random": randoms(5000, 10),
    "two letters": randoms(3000, 20, b"\0\xff"),
    "all ones": [b"\xff" * (n % 20) for n in range(1000)] + [b"\xff" * 8] * 2000,
    "zeros": [b"\0" * (n * 7 % 300) for n in range(900)],
    "staircase": [b"a" * (n * 37 % 600) + b"b" for n in range(1200)],
    **{f"{count} keys": randoms(count, 3) for count in (2, 3, 15, 16, 17, 31, 32, 33, 63, 64, 65)},
    **{
        f"{shared} bytes shared": [
            b"k" * shared + tail[: n % 4] for n, tail in enumerate(randoms(500, 3, b"\0\1\xff"))
        ]
        for shared in (5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 127, 253, 254, 255, 256, 1000)
    },
}
alike_keys = st.lists(
    st.builds(
        lambda shared, tail: b"\0" * shared + bytes(tail),
        st.sampled_from([0, 5, 6, 7, 8, 9, 11, 12, 16, 254, 255, 256]),
        st.lists(st.sampled_from(b"\0\1\xff"), max_size=3),
    )
)


@pytest.fixture(autouse=True, scope="module", params=["vectors", "portable"])
def instructions(request):
    sort_portably(request.param == "portable")
    yield
    sort_portably(False)


def numbered(keys):
    return [(key, b"%d" % place) for place, key in enumerate(keys)]


def scatter(key, partitions):
    return sum(key) * 40503 % partitions


def merged(pairs, run_count, **options):
    edges = [len(pairs) * number // run_count for number in range(run_count + 1)]
    runs = [sorted_source(pairs[begin:end], raw=True, **options) for begin, end in pairwise(edges)]
    return pairs_of(Merge(runs), raw=True)


# The partition takes 0 to 3 bytes of the cached word.
@pytest.mark.parametrize("partitions", [1, 256, 257, 1 << 20])
@pytest.mark.parametrize("shape", SHAPES)
def test_sort_and_merge_are_stable_by_partition_and_key(shape, partitions):
    pairs = numbered(SHAPES[shape])
    options = {"partitions": partitions, "partitioner": scatter}
    expected = sorted(pairs, key=lambda pair: (scatter(pair[0], partitions), pair[0]))

    assert pairs_of(sorted_source(pairs, raw=True, **options), raw=True) == expected
    assert merged(pairs, 5, **options) == expected


@given(alike_keys, st.integers(1, 9))
def test_keys_that_differ_only_in_length_or_late(keys, run_count):
    pairs = numbered(keys)
    assert merged(pairs, run_count) == sorted(pairs, key=itemgetter(0))


@pytest.mark.parametrize("run_count", [2, 3, 8, 33])
@pytest.mark.parametrize("shape", ["equal", "ordered", "reversed", "sawtooth", "random"])
def test_ties_go_to_the_earlier_run(shape, run_count):
    pairs = numbered(SHAPES[shape])
    assert merged(pairs, run_count) == sorted(pairs, key=itemgetter(0))


def test_keys_that_share_more_than_a_merge_code_can_say():
    tails = randoms(150, 2, b"\0k\xff")
    pairs = numbered(b"k" * (49_130 + n * 7 % 30) + tail for n, tail in enumerate(tails))
    assert merged(pairs, 7) == sorted(pairs, key=itemgetter(0))


@pytest.mark.parametrize("odd", [b"k" * 9, b"k" * 12 + b"a" * 40, b"k" * 39, b"k" * 30 + b"z"])
def test_one_odd_key_in_a_tie_that_is_only_sampled(odd):
    keys = [b"k" * 40 + tail for tail in randoms(1000, 2)]
    for place in (0, 1, 2, 501, 999, 1000):
        pairs = numbered([*keys[:place], odd, *keys[place:]])
        assert merged(pairs, 1) == sorted(pairs, key=itemgetter(0))


def test_a_merge_of_nothing_is_empty():
    assert pairs_of(Merge([])) == []


def test_heapsort_takes_over_when_every_pivot_is_poor(tmp_path, require):
    require(shutil.which("cc"), "a C compiler")
    here, program = Path(__file__).parent, tmp_path / "adversary"
    csrc = here.parents[1] / "csrc"
    flags = ["-std=c11", "-finstrument-functions", "-I", csrc, "-o", program]
    files = [here / "quicksort_adversary.c", csrc / "quicksort_avx512.c"]
    subprocess.run(["cc", *flags, *files], check=True)
    assert int(subprocess.check_output([program])) > 0
