"""Each stage of the shuffle alone: `pytest bench/micro [--records N] [-k sort]`."""

from collections import deque
from itertools import pairwise

import pytest

from fastshuffle import Config
from fastshuffle._core.collector import Collector
from fastshuffle._core.decoder import Decoder
from fastshuffle._core.encoder import Encoder
from fastshuffle._core.keys import encode_key
from fastshuffle._core.kvbuffer import KVBuffer, Spill
from fastshuffle._core.reading import Records
from fastshuffle._core.sources import Merge
from fastshuffle.shuffle import budget
from fastshuffle.shuffle.scratch import Scratch
from fastshuffle.shuffle.workspace import Layout, Workspace

ROUNDS = 5
ROOM_PER_RECORD_BYTES = 256


def collected(pairs, partitions=1, fold=None):
    size_bytes = (1 << 20) + ROOM_PER_RECORD_BYTES * len(pairs)
    buffer = KVBuffer(size_bytes, partitions=partitions, fold=fold)
    collector = Collector(buffer, Encoder([]), fold=fold)
    collector.map(pairs)
    collector.flush()
    return buffer.seal(last=True)


def sort(region):
    Spill(region).wait()
    return region


def spill(region, codec="none", scratch=None):
    """Write a run: to `scratch`, or else to memory."""
    config = Config(codec=codec)
    workspace = Workspace(config, budget.share(config, 0), scratch or Scratch(), Layout())
    with workspace.new_run("spill", memory_bytes=0 if scratch else 1 << 40) as writer:
        writer.blocks.write(region.source(0, len(region)))
        return writer.finish().whole()


@pytest.mark.benchmark(group="encode")
@pytest.mark.parametrize("part", ["keys", "values"])
def test_encode(benchmark, pairs, part):
    # One list is one call, so no bytes object is made for each record.
    items = [pair[part == "values"] for pair in pairs]
    encode = encode_key if part == "keys" else Encoder([]).encode
    assert len(benchmark.pedantic(encode, [items], rounds=ROUNDS)) > len(pairs)


@pytest.mark.benchmark(group="collect")
@pytest.mark.parametrize(("partitions", "fold"), [(1, None), (64, None), (64, "count")])
def test_collect(benchmark, pairs, partitions, fold):
    region = benchmark.pedantic(collected, [pairs, partitions, fold], rounds=ROUNDS)
    assert len(dict(pairs)) <= len(region) <= len(pairs)


@pytest.mark.benchmark(group="sort")
@pytest.mark.parametrize("partitions", [1, 64])
def test_sort(benchmark, pairs, partitions):
    def fresh_region():
        return [collected(pairs, partitions)], {}

    assert len(benchmark.pedantic(sort, setup=fresh_region, rounds=ROUNDS)) == len(pairs)


@pytest.mark.benchmark(group="spill")
@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
def test_spill(benchmark, pairs, codec, tmp_path):
    arguments = [sort(collected(pairs)), codec, Scratch([str(tmp_path)])]
    assert benchmark.pedantic(spill, arguments, rounds=ROUNDS).records == len(pairs)


@pytest.mark.benchmark(group="merge")
@pytest.mark.parametrize("width", [2, 10, 100])
def test_merge(benchmark, pairs, width):
    edges = [len(pairs) * number // width for number in range(width + 1)]
    runs = [spill(sort(collected(pairs[begin:end]))) for begin, end in pairwise(edges)]

    def merge():
        return Merge(run.open() for run in runs).drain()

    assert benchmark.pedantic(merge, rounds=ROUNDS) == len(pairs)


@pytest.mark.benchmark(group="decode")
def test_decode(benchmark, pairs):
    run = spill(sort(collected(pairs)))

    def decode():
        source = run.open()
        deque(iter(Records(source, Decoder(), False, "pairs").take, []), maxlen=0)
        return source.records

    assert benchmark.pedantic(decode, rounds=ROUNDS) == len(pairs)
