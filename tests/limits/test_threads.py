"""Work that runs on several threads with no GIL. `make sanitize` runs it under ThreadSanitizer."""

import random
from collections import Counter

import numpy as np
import pytest

import fastshuffle as fs
from fastshuffle.cli.main import main


@pytest.mark.parametrize("combiner", [None, "sum"])
@pytest.mark.parametrize("codec", ["none", "zlib"])
def test_the_spill_thread_works_beside_the_writer(tmp_path, scratch, combiner, codec):
    keys = random.Random(1).choices(range(20_000), k=60_000)
    settings = {"sort_buffer": "256KB", "spill_percent": 0.5, "codec": codec, "tmp": scratch}
    with fs.Writer(tmp_path / "map", combiner=combiner, **settings) as writer:
        writer.extend((f"key {key}", 1) for key in keys)
    assert writer.counters["SPILLS"] > 4
    with fs.Reader([writer.output]) as reader:
        assert {int(key[4:]): sum(values) for key, values in reader.groups()} == Counter(keys)


def test_a_spill_under_way_is_cancelled(tmp_path, scratch):
    for count in range(5_000, 15_000, 1_000):
        writer = fs.Writer(tmp_path / "map", sort_buffer="256KB", spill_percent=0.5, tmp=scratch)
        writer.extend((number, number) for number in range(count))
        writer.abort()
    assert list(tmp_path.iterdir()) == [scratch]


@pytest.mark.parametrize("memory", ["2MB", "64MB"])
def test_columns_on_threads(scratch, memory):
    keys = np.random.default_rng(2).integers(0, 100_000, 300_000)
    settings = {"workers": 3, "memory": memory, "tmp": scratch}
    with fs.sort(fs.Columns(keys), **settings) as result:
        assert np.array_equal(result.columns()[0], np.sort(keys))
    with fs.reduce(fs.Columns(keys, 1), "sum", **settings) as result:
        assert np.array_equal(result.columns(), np.unique(keys, return_counts=True))


@pytest.mark.parametrize("flags", [[], ["-u", "-k1,1n"]])
def test_the_sort_command_on_threads(tmp_path, scratch, flags):
    lines = [b"%07d\n" % number for number in range(200_000)]
    (tmp_path / "in").write_bytes(b"".join(random.Random(3).sample(lines, len(lines))))
    files = [str(tmp_path / "in"), "-o", str(tmp_path / "out"), "-T", str(scratch)]
    assert main(["sort", "--parallel=3", "-S2M", *flags, *files]) == 0
    assert (tmp_path / "out").read_bytes() == b"".join(lines)


def test_fetchers_on_threads(scratch):
    settings = {"workers": 0, "transport": "http", "memory": "1MB", "split_size": "50KB"}
    first = fs.mapreduce(((n, "x" * 99) for n in range(20_000)), tmp=scratch, workers=0)
    with first, fs.mapreduce(first, tmp=scratch, **settings) as second:
        assert sorted(second) == sorted(first)
        assert second.counters["PEAK_PARALLEL_COPIES"] > 1
