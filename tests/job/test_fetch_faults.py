"""Whole jobs over HTTP, whose transfers fail and whose map outputs get lost."""

import os
import random
from contextlib import ExitStack

import pytest
from cluster_jobs import LINES, grouped, is_first, listed, parse, randomly, write_lines
from faulty_proxy import Fault, FaultyProxy

import fastshuffle as fs
from fastshuffle.shuffle import server

FAULTS = [Fault("refuse"), Fault("stall", 100), Fault("cut", 100), Fault("corrupt", 100)]


@pytest.fixture
def lines(tmp_path):
    return write_lines(tmp_path / "lines.txt")


@pytest.fixture
def run(lines, scratch):
    def job(mapper=parse, reducer=listed, **options):
        defaults = {"transport": "http", "workers": 0, "split_size": 4000, "partitions": 4}
        options = {**defaults, "tmp": scratch, **options}
        with fs.mapreduce(fs.read(lines), mapper, reducer, **options) as result:
            return sorted(result), result.counters

    return job


@pytest.fixture
def spoil(monkeypatch):
    """Give a function that puts a proxy with these faults before the next job's server."""
    serve, proxies = server.serve, []

    def install(faults):
        def behind_proxy():
            real = serve()
            proxies.append(stack.enter_context(FaultyProxy(real.url, faults)))
            real.url = proxies[-1].url
            return real

        monkeypatch.setattr(server, "serve", behind_proxy)
        return proxies

    with ExitStack() as stack:
        yield install


@pytest.mark.parametrize("buffer", [0.7, 0], ids=["memory", "disk"])
@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.kind)
def test_a_spoiled_transfer_is_tried_again(run, lines, spoil, fault, buffer):
    proxies = spoil([fault, None, None, None, fault])
    records, counters = run(copy_backoff=3, parallel_copies=2, shuffle_buffer_percent=buffer)
    assert records == grouped(lines)
    assert counters["FAILED_SHUFFLE"] >= len(proxies[0].struck) >= 1
    assert counters["RERUN_MAPS"] == 0


@pytest.mark.parametrize("seed", range(4))
def test_many_spoiled_transfers_under_every_merge(run, lines, spoil, seed):
    rng = random.Random(seed)

    def sometimes(_):
        kind = rng.choice(["refuse", "cut", "corrupt", *[None] * 12])
        return kind and Fault(kind, rng.randrange(300))

    spoil(sometimes)
    tight = {"memory": "1MB", "shuffle_buffer_percent": 0.1, "merge_factor": 2}
    records, counters = run(**tight, memory_merge=seed > 1, sort=seed % 2 == 1, split_size=700)
    assert records == grouped(lines)
    assert counters["FAILED_SHUFFLE"] and counters["MEMORY_TO_DISK_MERGES"]


@pytest.mark.parametrize(("patience", "reruns"), [(60, 0), (0, 1)])
def test_copy_backoff_decides_when_a_map_runs_again(run, lines, spoil, patience, reruns):
    spoil([Fault("refuse")])
    config = fs.Config.from_hadoop({"mapred.reduce.copy.backoff": patience})
    records, counters = run(config=config, parallel_copies=1)
    assert records == grouped(lines)
    assert counters["RERUN_MAPS"] == reruns


def test_an_output_that_never_arrives_is_named(run, spoil):
    spoil(lambda _: Fault("refuse"))
    with pytest.raises(fs.LostOutputError, match="/map-") as caught:
        run(copy_backoff=0, parallel_copies=1)
    assert "lines.txt" in "".join(caught.value.__notes__)


def damage(path):
    with open(path, "r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(20)
        file.write(bytes(size // 2))


@pytest.mark.parametrize("transport", ["auto", "http"])
@pytest.mark.parametrize("harm", [os.unlink, damage, lambda path: os.truncate(path, 50)])
def test_a_harmed_output_is_made_again(run, lines, scratch, harm, transport):
    def mapper(line):
        if line.endswith(f" {LINES - 1}") and fs.task().attempt == 0:
            harm(min(scratch.glob("*/map-*"), key=os.path.getmtime))
        return parse(line)

    records, counters = run(mapper, transport=transport)
    assert records == grouped(lines)
    assert counters["RERUN_MAPS"] == 1
    assert counters["MAP_INPUT_RECORDS"] == LINES


@pytest.mark.parametrize("transport", ["auto", "http"])
@pytest.mark.parametrize("output", [None, "out/"])
def test_a_random_mapper_is_rerun_after_a_reducer_has_ended(
    run, scratch, tmp_path, transport, output
):
    def reducer(key, values):
        if fs.task().partition == 1 and is_first(tmp_path / "harmed"):
            os.unlink(next(scratch.glob("*/map-*")))
        return values

    options = {"output": f"{tmp_path}/{output}", "output_format": "jsonl"} if output else {}
    records, counters = run(randomly, reducer, workers=1, transport=transport, **options)
    assert records == list(range(LINES))
    assert counters["RERUN_MAPS"] == 1
    assert counters["REDUCE_INPUT_RECORDS"] == LINES


def test_a_steady_mapper_is_rerun_without_the_reducers_that_ended(run, lines, scratch, tmp_path):
    def reducer(key, values):
        if fs.task().partition == 1 and is_first(tmp_path / "harmed"):
            os.unlink(next(scratch.glob("*/map-*")))
        yield fs.task().partition, fs.task().attempt

    records, _ = run(parse, reducer, workers=1)
    assert sorted(set(records)) == [(0, 0), (1, 0), (2, 1), (3, 0)]


@pytest.mark.parametrize("reducer", ["count", "mean", "first", "last", "sum"])
def test_named_reducers_survive_combining_on_the_reduce_side(run, reducer):
    records, counters = run(parse, reducer, merge_percent=0.001, memory="8MB", split_size=1000)
    assert counters["MEMORY_TO_DISK_MERGES"]
    assert records == run(parse, reducer, transport="auto", split_size="1MB")[0]
