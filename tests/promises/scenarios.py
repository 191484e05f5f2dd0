"""One small spilling job for each interface. Each returns whether its answer is right.

They read `folder/input`, spill to `tmp`, and write what they publish in `folder/out`.
"""

import operator
import random
from collections import defaultdict
from contextlib import redirect_stderr
from io import BytesIO, TextIOWrapper

import numpy as np

import fastshuffle as fs
from fastshuffle.cli.main import main

_rng = random.Random(0)
# One key has enough to make a large group.
PAIRS = [(f"k{_rng.randrange(300):03}", f"{n:05}{'x' * 60}") for n in range(2500)]
HOT_PAIRS = PAIRS[:500] + [("hot", f"{n:05}{'y' * 10_000}") for n in range(120)]
LINES = [f"{key}\t{value}" for key, value in PAIRS]
BY_KEY = sorted(PAIRS, key=operator.itemgetter(0))
SORTED_TEXT = "".join(f"{key}\t{value}\n" for key, value in BY_KEY)
TIGHT = {"sort_buffer": "64KB", "merge_factor": 2}
SCENARIOS = {}
MRJOB = """
from mrjob.job import MRJob
from mrjob.protocol import TextProtocol

class Job(MRJob):
    INPUT_PROTOCOL = OUTPUT_PROTOCOL = TextProtocol

    def combiner(self, key, values):
        return ((key, value) for value in values)

    reducer = combiner

Job.run()
"""


class CommandFailed(Exception):
    pass


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def prepare(folder):
    (folder / "input").mkdir()
    (folder / "out").mkdir()
    (folder / "input/lines.txt").write_text("".join(f"{line}\n" for line in LINES))
    for number in range(3):
        lines = SORTED_TEXT.splitlines(keepends=True)[number::3]
        (folder / f"input/sorted-{number}").write_text("".join(lines))
    folder.with_name("mr_job.py").write_text(MRJOB)
    (folder / "input/job.py").write_text("mapper = lambda line: [line.split('\\t')]\n")


def grouped(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return sorted(groups.items())


def listed(groups):
    return [(key, list(values)) for key, values in groups]


def the_job(folder, tmp, **options):
    return fs.mapreduce(
        fs.read(folder / "input/lines.txt"),
        lambda line: [line.split("\t")],
        lambda key, values: [(key, value) for value in values],
        **{"sort": True, "split_size": "90KB", "workers": 0, "tmp": tmp, **TIGHT, **options},
    )


@scenario
def job(folder, tmp):
    with the_job(folder, tmp) as result:
        return list(result) == BY_KEY


@scenario
def job_to_a_folder(folder, tmp):
    the_job(folder, tmp, output=f"{folder}/out/parts/", partitions=3, codec="lz4")
    return lambda: text_in(folder / "out/parts") == SORTED_TEXT


@scenario
def job_in_workers(folder, tmp):
    the_job(folder, tmp, output=folder / "out/all.txt", workers=2)
    return lambda: (folder / "out/all.txt").read_text() == SORTED_TEXT


@scenario
def job_over_http(folder, tmp):
    with the_job(folder, tmp, transport="http", shuffle_buffer_percent=0, copy_backoff=0) as result:
        return list(result) == BY_KEY


@scenario
def iterable_in_workers(folder, tmp):
    with fs.mapreduce(PAIRS, None, "count", sort=True, workers=1, tmp=tmp, **TIGHT) as result:
        return list(result) == [(key, len(values)) for key, values in grouped(PAIRS)]


@scenario
def list_in_workers(folder, tmp):
    with fs.mapreduce(
        LINES, lambda line: [line.split()], sort=True, workers=1, tmp=tmp, **TIGHT
    ) as result:
        return list(result) == BY_KEY


@scenario
def list_to_a_file(folder, tmp):
    fs.sort(PAIRS, key=0, output=folder / "out/all.txt", tmp=tmp, **TIGHT)
    return lambda: (folder / "out/all.txt").read_text() == SORTED_TEXT


@scenario
def columns_to_a_file(folder, tmp):
    keys, output = np.arange(12_000) * 7919 % 6000, folder / "out/all.txt"
    fs.sort(fs.Columns(keys), output=output, workers=2, tmp=tmp, **TIGHT)
    return lambda: output.read_text().split() == [str(n // 2) for n in range(12_000)]


@scenario
def sort(folder, tmp):
    with fs.sort(iter(PAIRS), key=0, tmp=tmp, **TIGHT) as result:
        return list(result) == BY_KEY


@scenario
def group(folder, tmp):
    with fs.group(iter(HOT_PAIRS), tmp=tmp, sort_buffer="400KB", codec="zstd") as result:
        return listed(result) == grouped(HOT_PAIRS)


@scenario
def reduce(folder, tmp):
    with fs.reduce(iter(PAIRS), operator.add, tmp=tmp, **TIGHT) as result:
        return list(result) == [(key, "".join(values)) for key, values in grouped(PAIRS)]


@scenario
def columns(folder, tmp):
    keys = np.arange(12_000) * 7919 % 6000
    with fs.reduce(fs.Columns(keys, keys), "sum", workers=2, tmp=tmp, **TIGHT) as result:
        keys, sums = result.columns()
    return keys.tolist() == list(range(6000)) and (sums == 2 * keys).all()


@scenario
def writer_and_reader(folder, tmp):
    outputs = []
    try:
        for number in range(3):
            with fs.Writer(folder / f"out/map-{number}", tmp=tmp, **TIGHT) as writer:
                writer.extend(PAIRS[1200 * number : 1200 * (number + 1)])
            outputs.append(writer.output)
        with fs.Reader(outputs, tmp=tmp, **TIGHT) as reader:
            return listed(reader.groups()) == grouped(PAIRS)
    finally:
        for output in outputs:
            (folder / "out" / output.name).unlink()


def _command(name, tmp, *arguments):
    options = [word for each in tmp for word in ("-T" if name == "sort" else "--tmp", each)]
    options += [word for pair in TIGHT.items() for word in ("--set", "{}={}".format(*pair))]
    _main(name, *arguments, *options)


def _main(*arguments):
    with redirect_stderr(TextIOWrapper(BytesIO(), write_through=True)) as errors:
        if main(list(map(str, arguments))):
            raise CommandFailed(errors.buffer.getvalue().decode())


def text_in(folder):
    assert (folder / "_SUCCESS").exists()
    return "".join(path.read_text() for path in sorted(folder.iterdir()))


@scenario
def run_command(folder, tmp):
    files = folder / "input/job.py", folder / "input/lines.txt", "-o", folder / "out/all.txt"
    _command("run", tmp, *files, "--sort", "--workers", 0, "--set", "split_size=90KB")
    return lambda: (folder / "out/all.txt").read_text() == SORTED_TEXT


@scenario
def sort_command(folder, tmp):
    _command("sort", tmp, folder / "input/lines.txt", "-o", folder / "out/all.txt", "--parallel=2")
    return lambda: (folder / "out/all.txt").read_text() == SORTED_TEXT


@scenario
def merge_command(folder, tmp):
    _command("sort", tmp, "-m", *folder.glob("input/sorted-*"), "-o", folder / "out/all.txt")
    return lambda: (folder / "out/all.txt").read_text() == SORTED_TEXT


@scenario
def stream_command(folder, tmp):
    files = "-input", folder / "input/lines.txt", "-output", folder / "out/parts"
    _command("stream", tmp, *files, "-mapper", "cat", "-reducer", "cat", "--workers", 2)
    return lambda: text_in(folder / "out/parts") == SORTED_TEXT


@scenario
def mrjob_command(folder, tmp):
    """mrjob's own folder, whose fate is up to its `--cleanup` options, is `folder/mrjob`."""
    arguments = ["--workers=2", *(f"--tmp={each}" for each in tmp)]
    arguments += [f"--set={name}={value}" for name, value in TIGHT.items()]
    arguments += [
        folder.with_name("mr_job.py"),
        folder / "input/lines.txt",
        "-o",
        folder / "out/parts",
    ]
    arguments += ["-q", "--no-conf", "--num-cores=1", "--local-tmp-dir", folder / "mrjob"]
    _main("mrjob", *arguments)
    parts = folder / "out/parts"
    return lambda: "".join(path.read_text() for path in sorted(parts.iterdir())) == SORTED_TEXT


@scenario
def engine_task(folder, tmp):
    """What the Dask and Spark backends do with a partition that outgrows memory."""
    from fastshuffle.backends.adapter import Task

    pairs = [(n * 7919 % 5000, n) for n in range(12_000)]
    task = Task(fs.Config(memory="1MB", tmp=tmp, **TIGHT))
    return list(task.sort(pairs, None, True, sorted)) == sorted(pairs)


@scenario
def dask_bag(folder, tmp):
    import dask.bag

    from fastshuffle.backends import dask as backend
    from fastshuffle.backends.dask_tasks import _scratch

    try:
        with backend.install(tmp=tmp, **TIGHT):
            bag = dask.bag.from_sequence(PAIRS * 2, npartitions=2).groupby(operator.itemgetter(0))
            groups = bag.compute(scheduler="sync")
    finally:
        _scratch.cache_clear()  # The backend's folder would otherwise last as long as the process.
    return sorted((key, [pair[1] for pair in pairs]) for key, pairs in groups) == grouped(PAIRS * 2)
