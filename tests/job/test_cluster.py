"""Jobs on a real Dask cluster that stays healthy."""

import gc
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from cluster_jobs import LINES, grouped, held_at, hold, listed, parse, write_lines
from dask_cluster import ROOT, WITH_HELPERS, DaskCluster, wait_until

import fastshuffle as fs

pytest.importorskip("distributed")
SHAPE = {"split_size": 2000, "partitions": 16}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.start_worker("--nthreads=2")
        cluster.grow_to(2)
        yield cluster


@pytest.fixture
def cluster(running):
    yield running
    assert not running.scratch_files()


@pytest.fixture
def lines(tmp_path):
    return write_lines(tmp_path / "lines.txt")


@pytest.mark.parametrize(
    "options",
    [
        {"reducer": listed, "partitions": 16, "split_size": 300},
        {"reducer": listed, "sort": True},
        {"reducer": listed, "order": lambda number: -number},
        {"reducer": "mean", "partitions": 5, "partitioner": lambda key, count: len(key) % count},
        {"partitions": 16, "shuffle_buffer_percent": 0, "merge_factor": 2, "codec": "lz4"},
    ],
    ids=["groups", "sorted", "order", "partitioner", "disk"],
)
def test_gives_the_local_result(cluster, lines, options):
    local = list(fs.mapreduce(fs.read(lines), parse, workers=0, **options))
    options = {"client": cluster.client, "split_size": 2000, **options}
    with fs.mapreduce(fs.read(lines), parse, **options) as result:
        assert list(result) == list(result) == local
        assert result.counters["MAP_INPUT_RECORDS"] == LINES
        assert result.counters["FAILED_ATTEMPTS"] == result.counters["FAILED_SHUFFLE"] == 0
        assert str(os.getpid()) not in {
            each.worker.split("/")[1] for each in result.history.outcomes
        }
        assert not [path for path in cluster.scratch_files() if "/map-" in path]


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz", "out/"])
def test_output_is_written_by_workers(cluster, lines, tmp_path, name):
    options = {"output": f"{tmp_path}/{name}", **SHAPE}
    if name.endswith("/"):
        options["output_format"] = "jsonl"
    result = fs.mapreduce(fs.read(lines), parse, listed, client=cluster.client, **options)
    assert not cluster.scratch_files()
    assert sorted(map(tuple, result)) == grouped(lines)
    assert sorted(os.listdir(tmp_path)) == ["lines.txt", name.rstrip("/")]


def test_records_pass_neither_scheduler_nor_client(cluster, tmp_path, monkeypatch):
    """The scheduler holds every task's arguments, and the client loads every event."""
    from fastshuffle.job.cluster import executor

    sizes = []
    dumps, loads = executor.dumps, executor.loads
    monkeypatch.setattr(executor, "dumps", lambda it: sizes.append(len(dumps(it))) or dumps(it))
    monkeypatch.setattr(executor, "loads", lambda data: sizes.append(len(data)) or loads(data))
    options = {"client": cluster.client, "partitions": 4}
    with (
        fs.mapreduce(range(40), lambda n: [(n, os.urandom(200_000))], **options) as first,
        fs.mapreduce(first, lambda pair: [(0, len(pair[1]))], "sum", **options) as second,
    ):
        assert first.counters["REDUCE_SHUFFLE_BYTES"] > 8_000_000
        assert list(second) == [(0, 8_000_000)]
    assert sum(sizes) < 400_000


def test_results_feed_jobs_here_and_there(cluster, lines):
    def both(key, left, right):
        yield key, (sum(left), sum(right))

    here = fs.mapreduce(fs.read(lines), parse, "count", workers=0)
    expected = [(key, (len(values), sum(values))) for key, values in grouped(lines)]
    with fs.mapreduce(fs.read(lines), parse, "sum", client=cluster.client, **SHAPE) as there:
        for client in (cluster.client, None):
            with fs.mapreduce([(here, None), (there, None)], reducer=both, client=client) as joined:
                assert sorted(joined) == expected


def test_local_classes_and_large_groups_come_back(cluster):
    @dataclass
    class Point:
        x: int

    def points(number):
        yield "all", Point(number)
        yield "large", bytes(100_000)

    with fs.mapreduce(
        range(200), points, lambda key, values: [(key, values)], client=cluster.client
    ) as result:
        found = dict(result)
        assert list(found["all"]) == [Point(number) for number in range(200)]
        assert sum(map(len, found["large"])) == 20_000_000


def test_the_verbs(cluster, lines):
    options = {"client": cluster.client, "split_size": 2000}
    with fs.sort(fs.read(lines), **options) as result:
        assert list(result) == sorted(lines.read_text().splitlines())
    pairs = [pair for line in fs.read(lines) for pair in parse(line)]
    with fs.group(pairs, **options) as result:
        assert list(result) == grouped(lines)
    numbers = np.arange(1000)
    with fs.reduce(fs.Columns(numbers % 3, numbers), "max", **options) as result:
        assert list(result) == [(0, 999), (1, 997), (2, 998)]


def test_empty_input(cluster):
    with fs.mapreduce([], None, "sum", client=cluster.client) as result:
        assert list(result) == []


def test_dropping_a_result_frees_the_workers(cluster, lines):
    gc.disable()
    try:
        result = fs.mapreduce(fs.read(lines), parse, listed, client=cluster.client, **SHAPE)
        assert cluster.scratch_files()
        del result
        wait_until(lambda: not cluster.scratch_files())
    finally:
        gc.enable()
    tasks = cluster.client.run_on_scheduler
    wait_until(lambda: not tasks(lambda dask_scheduler: len(dask_scheduler.tasks)))


def test_a_result_ends_with_its_client(cluster):
    from distributed import Client

    with Client(cluster.address, set_as_default=False) as client:
        result = fs.mapreduce([(1, 1)], client=client)
    wait_until(lambda: not cluster.scratch_files())
    with pytest.raises(fs.LostOutputError, match="while its Dask client is open"):
        list(result)


def test_ctrl_c_leaves_nothing(cluster, lines, tmp_path):
    gate = tmp_path / "gate"
    script = f"""
import fastshuffle as fs, cluster_jobs, distributed, sys
try:
    fs.mapreduce(fs.read({str(lines)!r}), cluster_jobs.parse,
                 lambda key, _: cluster_jobs.hold({str(gate)!r}) or [key],
                 output={f"{tmp_path}/out/"!r}, client=distributed.Client({cluster.address!r}))
except KeyboardInterrupt:
    sys.exit(7)
"""
    with subprocess.Popen([sys.executable, "-c", script], env=WITH_HELPERS) as process:
        held_at(gate)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 7
    assert not cluster.scratch_files()
    gate.touch()
    run = cluster.client.run
    wait_until(lambda: not any(run(lambda dask_worker: len(dask_worker.active_threads)).values()))
    assert sorted(os.listdir(tmp_path)) == ["gate", "gate.reached", "lines.txt"]


def test_a_killed_client_leaves_nothing(cluster, lines, tmp_path):
    script = f"""
import fastshuffle as fs, cluster_jobs, distributed
client = distributed.Client({cluster.address!r})
fs.mapreduce(fs.read({str(lines)!r}), cluster_jobs.parse,
             lambda *_: cluster_jobs.hold({str(tmp_path / "gate")!r}) or (), client=client)
"""
    with subprocess.Popen([sys.executable, "-c", script], env=WITH_HELPERS) as process:
        try:
            held_at(tmp_path / "gate")
            assert cluster.scratch_files()
        finally:
            process.kill()
    wait_until(lambda: not cluster.scratch_files())
    (tmp_path / "gate").touch()


def test_a_callbacks_error_keeps_its_type_and_place(cluster, lines, tmp_path):
    def fragile(line):
        yield 1 / (int(line.split()[1]) - 2900), line

    with pytest.raises(ZeroDivisionError) as caught:
        fs.mapreduce(
            fs.read(lines), fragile, client=cluster.client, output=f"{tmp_path}/out/", **SHAPE
        )
    assert "lines.txt" in "".join(caught.value.__notes__)
    assert "fragile" in [entry.name for entry in caught.traceback]
    assert os.listdir(tmp_path) == ["lines.txt"]


def test_a_module_that_workers_lack_is_named(cluster, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def mapper(n):\n    yield n, n\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError, match="only_here") as caught:
        fs.mapreduce(range(3), __import__("only_here").mapper, client=cluster.client)
    assert "upload_file" in "".join(caught.value.__notes__)


def test_jobs_share_a_cluster(cluster, lines):
    def job(_):
        with fs.mapreduce(fs.read(lines), parse, listed, client=cluster.client, **SHAPE) as result:
            return sorted(result)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(job, range(3))) == [grouped(lines)] * 3


def test_a_running_map_reports_progress(cluster, tmp_path, monkeypatch):
    from fastshuffle.job.progress import Progress

    lines, gate = write_lines(tmp_path / "long.txt", 200_000), tmp_path / "gate"
    monkeypatch.setattr(Progress, "update", lambda *_: gate.touch())

    def held(line):
        return hold(gate) or () if line.endswith(" 199999") else ()

    options = {"progress": True, "split_size": "1GB"}
    fs.mapreduce(fs.read(lines), held, client=cluster.client, **options).close()
    assert gate.exists()


@pytest.mark.parametrize(
    ("settings", "slots", "mebibytes"),
    [
        ({}, 3, 256),
        ({"memory": "96MB"}, 3, 32),
        ({"memory": "32MB"}, 2, 16),
        ({"workers": 1}, 1, 256),
    ],
)
def test_budget_follows_limits_and_settings(cluster, settings, slots, mebibytes):
    with fs.mapreduce([(1, 1)], client=cluster.client, **settings) as result:
        assert result.history.slots == slots
        assert result.history.budget.memory_bytes == mebibytes << 20


def test_bad_arguments_are_refused(cluster):
    with pytest.raises(fs.ConfigError, match="memory limit"):
        fs.mapreduce([(1, 1)], client=cluster.client, sort_buffer="2GB")
    with pytest.raises(fs.ConfigError, match="workers=0"):
        fs.mapreduce([(1, 1)], client=cluster.client, workers=0)
    with pytest.raises(fs.ConfigError, match="Client"):
        fs.mapreduce([(1, 1)], client=cluster.address)


def test_a_client_that_cannot_reach_workers_reads_through_the_scheduler(
    cluster, lines, monkeypatch
):
    from fastshuffle.shuffle.client import Client, TransferError

    def unreachable(*_):
        raise TransferError("no route")

    with fs.mapreduce(fs.read(lines), parse, listed, client=cluster.client, **SHAPE) as result:
        monkeypatch.setattr(Client, "_request", unreachable)
        assert sorted(result) == grouped(lines)


def test_the_run_command(cluster, lines, tmp_path):
    job = tmp_path / "job.py"
    job.write_text("def mapper(line):\n    yield line.split()[0], 1\nreducer = 'sum'\n")
    command = [sys.executable, "-m", "fastshuffle", "run", job, lines, "--output-format=jsonl"]
    printed = subprocess.check_output([*command, "--scheduler", cluster.address], cwd=ROOT)
    counts = [[key, len(values)] for key, values in grouped(lines)]
    assert sorted(map(json.loads, printed.splitlines())) == counts


def test_the_stream_command(cluster, lines, tmp_path):
    command = [sys.executable, "-m", "fastshuffle", "stream", "--scheduler", cluster.address]
    command += ["-input", lines, "-output", tmp_path / "out", "-numReduceTasks", "3"]
    subprocess.run([*command, "-mapper", "tr ' ' '\t'", "-reducer", "cat"], cwd=ROOT, check=True)
    written = "".join(part.read_text() for part in (tmp_path / "out").glob("part-*"))
    assert sorted(written.replace("\t", " ").splitlines()) == sorted(lines.read_text().splitlines())
