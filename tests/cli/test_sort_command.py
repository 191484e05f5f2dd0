"""The sort command as a program: its flags, pipes, files, signals and exit status."""

import bz2
import gzip
import lzma
import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest

import fastshuffle as fs
from fastshuffle._core.line_order import LineOrder
from fastshuffle.cli.sort import main
from fastshuffle.text.feed import input_files
from fastshuffle.text.sorting import sort_lines

COMMAND = [sys.executable, "-m", "fastshuffle", "sort"]
RNG = random.Random(5)
LINES = [b"%d %x\n" % (RNG.randrange(10), RNG.getrandbits(160)) for _ in range(80_000)]
TEXT, SORTED = b"".join(LINES), b"".join(sorted(LINES))


@pytest.fixture(autouse=True)
def folder(tmp_path, scratch, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(fs.__path__[0]))
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_bytes(TEXT)
    yield tmp_path
    assert not list(tmp_path.glob(".fastshuffle*"))


def run(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([*COMMAND, *words], timeout=120, **options)


def start(*words):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *words], **pipes)


@pytest.mark.parametrize("memory", ["2M", "100M"])
def test_pipe_to_pipe_is_stable(memory):
    done = run("-sk1,1", "--parallel=3", "-S", memory, input=TEXT)
    assert done.stdout == b"".join(sorted(LINES, key=lambda line: line[0]))


def test_files_and_standard_input_count_in_the_order_given(folder):
    (folder / "z").write_bytes(b"1 z")
    (folder / "-[a]").write_bytes(b"1 a\n")
    done = run("--stable", "--key", "1,1", "--", "z", "-", "-[a]", "z", "-", input=b"1 piped")
    assert done.stdout == b"1 z\n1 piped\n1 a\n1 z\n"


@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_redirected_files_are_used_from_where_they_stand(folder, mode):
    with open("in", "rb", buffering=0) as source, open("out", mode, buffering=0) as sink:
        sink.write(source.read(len(LINES[0])))
        run("--parallel=2", stdin=source, stdout=sink)
        sink.write(b"end")
    assert (folder / "out").read_bytes() == LINES[0] + b"".join(sorted(LINES[1:])) + b"end"


@pytest.mark.parametrize("action", [[], ["-m"]])
def test_output_may_be_an_input(folder, action):
    (folder / "a.csv").write_bytes(b'a"\nc\n')
    (folder / "b").write_bytes(b"b\n")
    os.chmod("a.csv", 0o640)
    os.symlink("a.csv", "link")
    assert main([*action, "a.csv", "b", "-o", "link"]) == 0
    assert (folder / "a.csv").read_bytes() == b'a"\nb\nc\n'
    assert os.stat("link").st_mode & 0o777 == 0o640


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "lz4"])
@pytest.mark.parametrize("count", [0, 15_000])
def test_compression_goes_by_name(folder, suffix, count):
    lines = LINES[:count]
    (folder / "in.gz").write_bytes(
        gzip.compress(b"".join(lines[:9])) + gzip.compress(b"".join(lines[9:]), 1)
    )
    main(["in.gz", "--parallel=2", "-o", f"out.{suffix}"])
    if module := {"gz": gzip, "bz2": bz2, "xz": lzma}.get(suffix):
        assert module.decompress((folder / f"out.{suffix}").read_bytes()) == b"".join(sorted(lines))
    main(["-r", f"out.{suffix}", "--parallel=2", "-o", "back"])
    assert (folder / "back").read_bytes() == b"".join(sorted(lines, reverse=True))


def test_urls(folder):
    main(["in", "-o", "memory://sort-command/out.gz"])
    main(["-m", "memory://sort-command/out.gz", "-o", "back"])
    assert (folder / "back").read_bytes() == SORTED


@pytest.mark.parametrize("action", [["-S2M", "--parallel=2"], ["-m"]])
def test_closed_pipe_ends_it_quietly(action):
    with start("in", *action) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == -signal.SIGPIPE


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("stalled", ["input", "output"])
def test_signal_ends_it_while_a_pipe_stalls(scratch, number, stalled):
    with start("-S2M", "--parallel=2") as process:
        process.stdin.write(TEXT)
        if stalled == "output":
            process.stdin.close()
            process.stdout.readline()
        while not any(scratch.iterdir()):
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(60) == -number
        assert process.stderr.read() == b""


def test_check_status():
    assert run("-c", input=b"a\na\nb").returncode == 0
    done = run("-cu", input=b"a\na\nb")
    assert (done.returncode, done.stderr) == (1, b"fastshuffle sort: -:2: disorder: a\n")
    done = run("--check=quiet", input=b"b\na\n")
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-V", "-V is not supported"),
        ("-nM", "-M is not supported"),
        ("--random-sort", "--random-sort is not supported"),
        ("--files0-from=x", "--files0-from is not supported"),
        ("-k1,1d", "'d' is not supported"),
        ("-k0", "counted from 1"),
        ("-k1.0", "counted from 1"),
        ("-k1,", "invalid key '1,'"),
        ("-k", "requires argument"),
        ("-ng", "'-gn' are incompatible"),
        ("-tab", "one byte"),
        ("-t, -t:", "both ',' and ':'"),
        ("-c -o x", "-c and -o are incompatible"),
        ("-m --stats", "-m and --stats are incompatible"),
        ("-c in", "one file"),
        ("-S lots", "-S takes a size"),
        ("--parallel=0", "--parallel takes"),
        ("absent", "no such input: absent"),
        (".", "is a folder"),
        ("-o .", "is a folder"),
    ],
)
def test_refusals(words, message):
    with pytest.raises(fs.ShuffleError, match=message):
        main(["in", *words.split()])


@pytest.mark.parametrize("action", [[], ["-m"]])
def test_damaged_input_leaves_the_output_as_it_was(folder, action):
    (folder / "cut.gz").write_bytes(gzip.compress(TEXT, 1)[:-100])
    done = run(*action, "in", "cut.gz", "-S2M", "--parallel=2", "-o", "in")
    assert done.returncode == 2
    assert done.stderr.startswith(b"fastshuffle sort: cut.gz: truncated")
    assert (folder / "in").read_bytes() == TEXT


@pytest.mark.parametrize("order", ["-r", "-u"])
def test_full_disk_leaves_the_output_as_it_was(folder, order):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    done = run(order, "in", "--parallel=2", "-o", "in", preexec_fn=limit)
    assert done.returncode == 2
    assert b"cannot write" in done.stderr
    assert (folder / "in").read_bytes() == TEXT


def test_merge_of_more_files_than_descriptors(folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))

    for number in range(200):
        (folder / str(number)).write_bytes(b"".join(sorted(LINES[number::200])))
    assert run("-m", *map(str, range(200)), preexec_fn=limit).stdout == SORTED


def test_stats_and_report(folder):
    done = run("in", "--stats", "--report=report.html", "--codec=lz4", "-S1M")
    assert done.stdout == SORTED
    assert b"80,000" in done.stderr
    assert "SPILLED_RECORDS" in (folder / "report.html").read_text()


def test_equal_lines_are_shared_among_reducers(folder, scratch):
    (folder / "in").write_bytes(text := b"the same line, again and again\n" * 200_000)
    config = fs.Config(memory="2MB", workers=2, tmp=scratch)
    result = sort_lines(input_files(["in"]), LineOrder([]), "out", config)
    assert (folder / "out").read_bytes() == text
    shares = [each.records for each in result.history.outcomes if each.phase == "reduce"]
    assert max(shares) < 200_000 / 2


@pytest.mark.parametrize("length", [511, 512, 600])
@pytest.mark.parametrize("words", [["-o", "out"], []], ids=["file", "pipe"])
def test_lines_that_agree_for_longer_than_an_index_holds(folder, length, words):
    lines = [b"m" * length + b"%d" % (n * 7919 % 1000) * (n % 3) + b"\n" for n in range(12_000)]
    (folder / "in").write_bytes(b"".join(lines))
    done = run("-S2M", "--parallel=2", "in", *words, check=True)
    assert (done.stdout or (folder / "out").read_bytes()) == b"".join(sorted(lines))
