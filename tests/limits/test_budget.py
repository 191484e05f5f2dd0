"""Peak memory of the whole process tree stays under `memory` plus 50 MiB a process."""

import gzip
import lzma
import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dask_cluster import DaskCluster
from programs import run_within

import fastshuffle as fs
from fastshuffle.job.cluster.members import member_of
from fastshuffle.job.footprint import allot, measure
from fastshuffle.job.job import Job

MIB = 1 << 20
ROWS = 100_000
PRELUDE = """
import os, sys, fastshuffle as fs
folder, out, tmp, mib, workers = sys.argv[1:]
os.chdir(folder)
settings = dict(memory=f"{mib}MB", workers=int(workers), tmp=tmp)
pair = lambda line: [(line[:8], line[9:])]
count = lambda result: print(result.counters["REDUCE_INPUT_RECORDS"])
def command(*words):
    from fastshuffle.cli.main import main
    assert main(words) == 0
"""


def lines(count, width, hot_share=0.0):
    """A line is a key of eight letters, a tab, and filling."""
    random = np.random.default_rng(width)
    cells = np.tile(random.integers(97, 123, width, dtype="u1"), (count, 1))
    cells[:, :8] = random.integers(97, 123, (count, 8), dtype="u1")
    cells[random.random(count) < hot_share, :8] = ord("m")
    cells[:, 8], cells[:, -1] = ord("\t"), ord("\n")
    return cells.tobytes()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Each file holds 100 to 200 MB."""
    folder = tmp_path_factory.mktemp("inputs")
    text = lines(ROWS, 1000, 0.3)
    (folder / "lines").write_bytes(text)
    (folder / "wide").write_bytes(lines(100, MIB))
    (folder / "huge").write_bytes(lines(48, 4 * MIB))
    largest_preset = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 64 * MIB}]
    (folder / "lines.xz").write_bytes(lzma.compress(text, filters=largest_preset))
    numbers = np.random.default_rng(1).integers(0, 1 << 60, (120, ROWS))
    pq.write_table(pa.table({"k": numbers[0], "v": text.splitlines()}), folder / "text.parquet")
    pq.write_table(pa.table({f"c{n}": c for n, c in enumerate(numbers)}), folder / "wide.parquet")
    yield folder
    for path in folder.iterdir():
        path.unlink()


@pytest.fixture
def within(inputs, tmp_path, scratch):
    def run(mib, workers, code, allowed_mib=0):
        arguments = inputs, tmp_path / "out", scratch, mib, workers
        return run_within(mib + allowed_mib, tmp_path, PRELUDE + code, *arguments)

    yield run
    for path in tmp_path.glob("out*"):
        if path.is_file():
            path.unlink()


JOBS = {
    "job": (16, 2, 'fs.mapreduce(fs.read("lines"), pair, lambda k, v: [len(v)], **settings)'),
    "http": (32, 0, 'fs.mapreduce(fs.read("lines"), pair, transport="http", **settings)'),
    "many maps": (16, 0, 'fs.sort(fs.read("lines"), split_size="50KB", **settings)'),
    "iterable": (16, 0, 'fs.sort(open("lines"), output=out + ".jsonl", **settings)'),
    "xz": (64, 0, 'fs.sort(fs.read("lines.xz"), **settings)'),
    "from Parquet": (64, 0, 'fs.reduce(fs.read("text.parquet"), max, "k", "v", **settings)'),
    "to Parquet": (64, 0, 'fs.sort(fs.read("lines"), output=out + ".parquet", **settings)'),
    "whole rows": (
        64,
        0,
        'fs.sort(fs.read("text.parquet"), "k", output=out + ".parquet", **settings)',
    ),
    "wide Parquet": (
        64,
        0,
        'fs.sort(fs.read("wide.parquet"), "c7", output=out + ".parquet", **settings)',
    ),
    "wide Parquet on threads": (
        192,
        2,
        'fs.sort(fs.read("wide.parquet"), "c7", output=out + ".parquet", **settings)',
    ),
}


@pytest.mark.parametrize("name", JOBS)
def test_jobs_and_verbs(within, name):
    mib, workers, call = JOBS[name]
    assert within(mib, workers, f"count({call})") == f"{ROWS}\n"


def test_columns(within):
    code = """import numpy as np
keys = np.arange(8_000_000, dtype="u4")[::-1]
count(fs.reduce(fs.Columns(keys, 1), "sum", **settings))"""
    assert within(32, 2, code, allowed_mib=32) == "8000000\n"  # The caller's own array.


@pytest.mark.parametrize(("name", "count"), [("lines", ROWS), ("wide", 100)])
def test_writer_and_reader(within, name, count):
    code = f"""with fs.Writer(out, **settings) as writer:
    writer.extend((line[:8], line) for line in open("{name}"))
print(sum(len(values) for _, values in fs.Reader([out], **settings).groups()))"""
    assert within(16, 0, code) == f"{count}\n"


@pytest.mark.parametrize(("name", "mib"), [("lines", 16), ("wide", 16), ("lines.xz", 64)])
def test_the_sort_command(within, inputs, tmp_path, name, mib):
    within(mib, 0, f'command("sort", "{name}", "-o", out, "-T", tmp, "-S", mib + "M")')
    assert (tmp_path / "out").stat().st_size == (inputs / name.removesuffix(".xz")).stat().st_size


def test_the_stream_command(within, inputs, tmp_path):
    options = '"-input", "lines", "-output", out, "--tmp", tmp, "--memory", mib + "MB"'
    within(16, 0, f'command("stream", {options})')
    assert (tmp_path / "out/part-00000").stat().st_size >= (inputs / "lines").stat().st_size
    (tmp_path / "out/part-00000").unlink()


def test_the_dask_backend(within):
    code = """import dask.bag, fastshuffle.backends.dask
fastshuffle.backends.dask.install(memory="16MB", tmp=tmp)
groups = dask.bag.read_text("lines", blocksize="2MB").groupby(lambda line: line[:1], npartitions=1)
print(groups.map(lambda group: len(group[1])).sum().compute(scheduler="sync"))"""
    assert within(16, 0, code, allowed_mib=40) == f"{ROWS}\n"  # Dask's own imports.


def test_records_of_a_mebibyte_fit(within):
    assert within(16, 2, 'count(fs.sort(fs.read("wide"), **settings))') == "100\n"


LARGE = {
    "one map": (0, 'fs.mapreduce(fs.read("huge"), pair, split_size="1GB", **settings)'),
    "packed": (0, 'fs.mapreduce(fs.read("huge"), pair, codec="zstd", **settings)'),
    "fetched": (2, 'fs.mapreduce(fs.read("huge"), pair, transport="http", **settings)'),
    "after small ones": (
        0,
        'fs.reduce(chain(open("lines"), open("huge")), "first", lambda l: l[:8], **settings)',
    ),
}


@pytest.mark.parametrize("name", LARGE)
def test_records_of_a_sixteenth_of_a_tasks_memory_fit(within, name):
    workers, call = LARGE[name]
    code = f"""from itertools import chain
print(sum(len(value) > {4 * MIB - 16} for _, value in {call}))"""
    assert within(64 * max(workers, 1), workers, code) == "48\n"


def test_parquet_rows_of_several_mebibytes_fit(within, inputs, tmp_path):
    rows = (inputs / "huge").read_bytes().splitlines()
    table = pa.table({"k": [row[:8] for row in rows], "v": rows})
    pq.write_table(table, path := tmp_path / "out.given.parquet", write_batch_size=1)
    code = f'count(fs.sort(fs.read("{path}"), "k", output=out + ".parquet", **settings))'
    assert within(128, 0, code) == "48\n"


def test_the_sort_command_makes_room_for_long_lines(within, inputs, tmp_path):
    within(128, 0, 'command("sort", "huge", "-o", out, "-T", tmp, "-S128M", "--parallel=2")')
    with open(inputs / "huge", "rb") as given, open(tmp_path / "out", "rb") as made:
        assert list(made) == sorted(given)


def test_larger_records_add_a_dozen_copies_at_most(within):
    code = 'command("sort", "huge", "-o", out, "-T", tmp, "-S8M", "--parallel=1")\n'
    code += 'count(fs.sort(fs.read("huge"), **settings))'
    assert within(8, 0, code, allowed_mib=12 * 4) == "48\n"


def test_parquet_read_in_bands_of_columns_is_the_same(inputs):
    files = fs.read(inputs / "wide.parquet", batches=True)
    allot(Job(), files.members, fs.Config(memory="64MB"))
    assert pa.Table.from_batches(files) == pq.read_table(inputs / "wide.parquet")


def test_workers_that_arrow_would_starve_are_not_started(inputs):
    files = fs.read(inputs / "text.parquet").members
    assert allot(Job(), files, fs.Config(memory="128MB")).workers == 0
    assert allot(Job(), files, fs.Config(memory="128MB", workers=2)).workers == 2


def test_a_budget_that_cannot_hold_is_reported_once(tmp_path, caplog):
    fs.sort(range(9), output=tmp_path / "enough.parquet", memory="64MB")
    fs.sort(range(9), output=tmp_path / "plain.jsonl", memory="1MB")
    assert not caplog.messages
    fs.sort(range(9), output=tmp_path / "short.parquet", memory="16MB")
    (message,) = caplog.messages
    assert "may exceed memory (16 MB) by up to 39 MB" in message
    assert pq.read_table(tmp_path / "short.parquet").num_rows == 9


@pytest.mark.parametrize("name", ["bands.parquet", "packed.parquet.gz"])
def test_parquet_is_set_aside_in_the_jobs_scratch_space(tmp_path, scratch, monkeypatch, name):
    table = pa.table({f"c.{n}": np.arange(50_000) * n for n in range(1, 13)})
    pq.write_table(table, path := tmp_path / name)
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))

    def last_column(batch):
        links = [each.resolve() for each in Path("/proc/self/fd").iterdir()]
        assert any(link.is_relative_to(scratch) and "input" in link.name for link in links)
        yield 0, sum(batch["c.12"].to_pylist())

    settings = {"memory": "64MB", "workers": 0, "tmp": scratch}
    with fs.mapreduce(fs.read(path, batches=True), last_column, "sum", **settings) as result:
        assert list(result) == [(0, 12 * sum(range(50_000)))]


def test_a_cluster_sets_aside_what_parquet_takes(inputs, tmp_path):
    def peak_mib():
        with open("/proc/self/status") as file:
            return next(int(line.split()[1]) for line in file if line.startswith("VmHWM")) / 1024

    with DaskCluster(tmp_path) as cluster:
        cluster.start_worker("--nthreads=4")
        cluster.grow_to(1)
        (before,) = cluster.client.run(peak_mib).values()
        files = fs.read([inputs / "text.parquet"] * 3)
        with fs.sort(files, "k", client=cluster.client, memory="128MB") as result:
            assert result.counters["REDUCE_INPUT_RECORDS"] == 3 * ROWS
        (after,) = cluster.client.run(peak_mib).values()
    assert after - before < 128 + 50


def test_a_workers_limit_feeds_fewer_threads_with_parquet(inputs):
    config = fs.Config()
    member = member_of("worker", {"nthreads": 16, "memory_limit": 1024 * MIB}, config)
    assert member.bearing(measure(Job(), [], config, member.thread_bytes)).threads == 16
    files = fs.read(inputs / "text.parquet").members
    footprint = measure(Job(), files, config, member.thread_bytes)
    fed = member.bearing(footprint)
    assert 1 < fed.threads < 16
    buffer_bytes = fed.threads * fed.attempt_bytes(config, fed.threads)
    assert 500 * MIB < buffer_bytes + footprint.taken_bytes(fed.threads) <= 512 * MIB


@pytest.mark.long
@pytest.mark.parametrize("hot_share", [0, 0.6], ids=["uniform", "skewed"])
@pytest.mark.parametrize("mib", [64, 256])
def test_ten_gigabytes(tmp_path, scratch, mib, hot_share):
    folder = tmp_path / "copies"
    folder.mkdir()
    (folder / "0").write_bytes(lines(50_000, 4000, hot_share))
    for number in range(1, 50):
        os.link(folder / "0", folder / str(number))
    code = """sizes = lambda key, values: [sum(map(len, values))]
print(sum(fs.mapreduce(fs.read("."), pair, sizes, **settings)))"""
    printed = run_within(mib, tmp_path, PRELUDE + code, folder, "", scratch, mib, 2)
    assert int(printed) == 50 * 50_000 * 3990
