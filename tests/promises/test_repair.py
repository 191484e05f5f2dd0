"""A job whose input can be read again outlives damage to its files. Any other says what it lost."""

import gzip
import os
import random
import subprocess
import threading
from collections import Counter, deque, namedtuple

import numpy as np
import pytest
from programs import run_within

import fastshuffle as fs
from fastshuffle.cli.main import main
from fastshuffle.io.sink import Output
from fastshuffle.shuffle.workspace import RunWriter

PAIRS = [(n * 7919 % 3000, n) for n in range(9000)]
Row = namedtuple("Row", "key number")


@pytest.fixture
def harm(monkeypatch):
    """Give a function that has the next `count` files of a kind damaged as they are finished."""
    finish, harmed = RunWriter.finish, []

    def arm(kind="spill", count=1, at=0.5):
        def finish_and_harm(writer, *arguments):
            run = finish(writer, *arguments)
            if len(harmed) < count and run.output.name.startswith(kind):
                harmed.append(run.output)
                with open(run.output, "r+b") as file:
                    file.seek(int(run.output.blocks_end * at))
                    file.write(b"damage")
            return run

        monkeypatch.setattr(RunWriter, "finish", finish_and_harm)
        return harmed

    return arm


def counts(pairs):
    return sorted(Counter(key for key, _ in pairs).items())


SOURCES = {
    "list": lambda: PAIRS,
    "tuple": lambda: tuple(PAIRS),
    "deque": lambda: deque(PAIRS),
    "lists in a list": lambda: list(map(list, PAIRS)),
    "arrays": lambda: fs.Columns(*np.array(PAIRS).T),
    "columns of lists": lambda: fs.Columns(*np.array(PAIRS).T.tolist()),
}


# With a narrow merge it is the map that meets the damage, and otherwise a reducer.
@pytest.mark.parametrize("merge_factor", [2, None])
@pytest.mark.parametrize("source", SOURCES)
def test_input_in_memory_is_read_again(harm, scratch, tmp_path, source, merge_factor):
    harmed, output = harm(), tmp_path / "out.txt"
    settings = {"sort_buffer": "32KB", "merge_factor": merge_factor, "workers": 2, "tmp": scratch}
    result = fs.group(SOURCES[source](), output=tmp_path / "groups.jsonl", **settings)
    assert harmed and result.counters["FAILED_ATTEMPTS"]
    groups = {key: [] for key in range(3000)}
    for key, number in PAIRS:
        groups[key].append(number)
    assert list(result) == list(map(list, groups.items()))

    harmed.clear()
    fs.mapreduce(
        SOURCES[source](),
        None,
        "count",
        sort=True,
        output=output,
        tmp=scratch,
        sort_buffer="32KB",
        merge_factor=merge_factor,
    )
    assert harmed and output.read_text() == "".join(f"{key}\t3\n" for key in range(3000))


@pytest.mark.parametrize("items", [range(9000), [Row(str(n), (n, None)) for n in range(9000)]])
def test_a_function_may_see_immutable_items_twice(harm, scratch, items):
    harm("map")
    attempts = set()

    def mapper(item):
        attempts.add(fs.task().attempt)
        yield item, 1

    with fs.mapreduce(items, mapper, "sum", workers=0, tmp=scratch) as result:
        assert list(result) == [(item, 1) for item in sorted(items)]
    assert attempts == {0, 1}


def test_items_on_their_way_to_a_worker_are_written_again(harm, scratch):
    harmed, rows = harm("items"), [{"key": key} for key, _ in PAIRS]
    with fs.mapreduce(rows, lambda row: [(row.pop("key"), 1)], "sum", workers=1, tmp=scratch) as r:
        assert harmed and list(r) == counts(PAIRS)


def test_what_may_have_changed_is_not_read_again(harm, scratch):
    shrinking = list(range(9000))
    for items, key in [
        (iter(PAIRS), 0),
        ([[key, key + 1] for key, _ in PAIRS], list.pop),
        ([(0, [key, key + 1]) for key, _ in PAIRS], lambda item: item[1].pop()),
        (shrinking, lambda item: shrinking.pop()),
    ]:
        harm().clear()
        with pytest.raises(fs.LostOutputError, match="lost or damaged"):
            fs.reduce(items, "count", key=key, sort_buffer="32KB", tmp=scratch)


def test_damage_that_keeps_coming_ends_the_job(harm, scratch):
    harm(count=1 << 30)
    with pytest.raises(fs.LostOutputError) as caught:
        fs.reduce(PAIRS, "count", sort_buffer="32KB", max_attempts=3, tmp=scratch)
    assert "the job was started 3 times" in caught.value.__notes__


@pytest.fixture
def lines(tmp_path):
    rng = random.Random(0)
    lines = [b"%08d %b\n" % (rng.randrange(10**8), b"x" * 50) for _ in range(50_000)]
    (tmp_path / "input").write_bytes(b"".join(lines))
    return lines


@pytest.fixture
def sort(scratch, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    options = "-T", scratch, "--set", "sort_buffer=1MB", "--parallel=2"
    return lambda *arguments: main(["sort", *map(str, (*options, *arguments))])


@pytest.mark.parametrize("name", ["out", "out.gz", "input"])
def test_the_sort_command_writes_its_file_again(harm, sort, lines, tmp_path, name):
    harmed = harm(at=0.9)
    assert sort(tmp_path / "input", "-o", tmp_path / name) == 0
    written = (tmp_path / name).read_bytes()
    assert harmed
    assert (gzip.decompress(written) if ".gz" in name else written) == b"".join(sorted(lines))


@pytest.mark.parametrize("flags", [[], ["-u"]], ids=["at offsets", "in turn"])
def test_the_sort_command_goes_on_with_standard_output(
    harm, sort, lines, tmp_path, capfdbinary, flags
):
    harmed = harm(at=0.9)
    os.write(1, b"before\n")
    assert sort(*flags, tmp_path / "input") == 0
    expected = sorted(set(lines) if flags else lines)
    assert harmed and capfdbinary.readouterr() == (b"".join([b"before\n", *expected]), b"")


def through_a_pipe(sort, tmp_path, name):
    os.mkfifo(pipe := tmp_path / name)
    pieces = []
    (reader := threading.Thread(target=lambda: pieces.append(pipe.read_bytes()))).start()
    status = sort(tmp_path / "input", "-o", pipe)
    reader.join()
    return status, pieces[0]


def test_a_pipe_gets_no_line_twice(harm, sort, lines, tmp_path):
    harmed = harm(at=0.9)
    assert through_a_pipe(sort, tmp_path, "pipe") == (0, b"".join(sorted(lines)))
    assert harmed


def test_a_compressed_pipe_cannot_be_gone_on_with(harm, sort, lines, tmp_path, capfd):
    harm(at=0.9)
    assert through_a_pipe(sort, tmp_path, "pipe.gz")[0] == 2
    assert "lost or damaged" in capfd.readouterr().err


def test_a_file_that_has_changed_is_not_sorted_again(
    harm, sort, lines, tmp_path, capfd, monkeypatch
):
    harm()
    finish = RunWriter.finish
    monkeypatch.setattr(
        RunWriter, "finish", lambda *given: os.utime(tmp_path / "input", (0, 0)) or finish(*given)
    )
    assert sort(tmp_path / "input", "-o", tmp_path / "out") == 2
    assert "lost or damaged" in capfd.readouterr().err and not (tmp_path / "out").exists()


def test_a_pipe_is_not_sorted_again(harm, sort, lines, tmp_path, capfd):
    harm()
    with subprocess.Popen(["cat", tmp_path / "input"], stdout=subprocess.PIPE) as cat:
        assert sort(f"/dev/fd/{cat.stdout.fileno()}", "-o", tmp_path / "out") == 2
    assert "lost or damaged" in capfd.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out/"])
def test_a_commit_on_a_cluster_can_be_made_again(tmp_path, monkeypatch, name, has_links):
    if not has_links:
        monkeypatch.setattr(os, "link", lambda *_: os.stat(""))
    output = Output(f"{tmp_path}/{name}", "jsonl" if name == "out/" else None)
    rows, parts = [{"letter": letter} for letter in "abc"], []
    for number, row in enumerate(rows):
        writer = output.open_part(number, "0")
        writer.write([row])
        parts.append(writer.close())
    for _ in range(2):
        output.commit_repeatably(parts, 3)
        assert list(output.read()) == rows
    output.abort()
    assert os.listdir(tmp_path) == [name.rstrip("/")]


def test_a_commit_on_a_cluster_spares_a_file_that_appeared_meanwhile(tmp_path):
    output = Output(tmp_path / "out.txt")
    (tmp_path / "out.txt").write_text("another's")
    for _ in range(2):
        with pytest.raises(fs.OutputExistsError):
            output.commit_repeatably([], 1)


def test_starting_over_keeps_to_the_budget(tmp_path, scratch):
    code = """
        import glob, os, sys, fastshuffle as fs

        def key(number):
            if number == 99_999 and not fs.task().attempt:
                os.truncate(min(glob.glob(f"{tmp}/*/spill-*"), key=os.path.getmtime), 100)
            return f"{number % 10:01000}"

        tmp, output = sys.argv[1:]
        result = fs.group(range(100_000), key, output=output, memory="80MB", tmp=tmp)
        print(result.counters["RERUN_MAPS"])
    """
    assert run_within(80, tmp_path, code, scratch, tmp_path / "out.jsonl") == "1\n"
