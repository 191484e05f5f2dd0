"""`fastshuffle run`."""

import fcntl
import os
import pty
import signal
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import pytest
from programs import ROOT, run_python

WORDCOUNT = ROOT / "examples/wordcount.py"
COUNTS = "be\t2\nnot\t1\nor\t1\nto\t2\n"
COMMAND = "-m", "fastshuffle", "run"


@pytest.fixture(autouse=True)
def book(tmp_path, scratch, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(scratch))
    Path("book.txt").write_text("to be or\nnot to be\n")


def run(*arguments, **options):
    return run_python(*COMMAND, *arguments, **options)


def job(code):
    Path("job.py").write_text(dedent(code))
    return "job.py"


def test_records_go_to_standard_output():
    done = run(WORDCOUNT, "book.txt")
    assert (done.stdout, done.stderr) == (COUNTS, "")


@pytest.mark.parametrize("workers", [0, 1])
def test_standard_input_and_json(workers):
    options = "--output-format", "jsonl", "--workers", workers
    assert run(WORDCOUNT, "-", *options, input="é é\n").stdout == '["é",2]\n'


def test_an_output_is_written_once_unless_overwritten():
    run(WORDCOUNT, "book.txt", "-o", "counts.txt")
    assert "exists" in run(WORDCOUNT, "book.txt", "-o", "counts.txt", status=1).stderr
    assert Path("counts.txt").read_text() == COUNTS
    run(WORDCOUNT, "book.txt", "-o", "parts/", "--partitions", 2, "--sort")
    assert "".join(Path(f"parts/part-0000{n}").read_text() for n in (0, 1)) == COUNTS
    run(WORDCOUNT, "parts", "-o", "counts.txt", "--overwrite")
    assert Path("counts.txt").read_text().startswith("1\t2\n2\t2\n")


def test_a_job_with_its_own_classes_and_modules_runs_in_workers():
    Path("helper.py").write_text("def words(line):\n    return line.split()\n")
    code = """
        from dataclasses import dataclass
        import helper

        @dataclass
        class Seen:
            times: int

        def mapper(line):
            return [(word, Seen(1)) for word in helper.words(line)]

        def combiner(word, seen):
            yield word, Seen(sum(each.times for each in seen))

        def reducer(word, seen):
            yield word, sum(each.times for each in seen if isinstance(each, Seen))

        if __name__ == "__main__":
            raise SystemExit("not a script here")
    """
    assert run(job(code), "book.txt", "--workers", 2, "--set", "split_size=4").stdout == COUNTS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py", "book.txt"], "cannot read the job absent.py"),
        ([os.devnull, "book.txt"], "defines no `mapper`"),
        ([WORDCOUNT, "absent.txt"], "absent.txt"),
        ([WORDCOUNT, "book.txt", "--set", "sort_bufer=1MB"], "did you mean 'sort_buffer'"),
        ([WORDCOUNT, "book.txt", "--set", "sort=true"], "unknown setting 'sort'"),
        ([WORDCOUNT, "book.txt", "--set", "mapper=x"], "unknown setting 'mapper'"),
        ([WORDCOUNT, "book.txt", "--encoding", "absent"], "absent"),
    ],
    ids=["job", "mapper", "input", "setting", "option as setting", "callback", "encoding"],
)
def test_a_mistake_gets_one_line(arguments, message):
    (line,) = run(*arguments, "-o", "out", status=1).stderr.splitlines()
    assert message in line
    assert not os.path.exists("out")


def test_the_jobs_own_exception_shows_its_code_and_the_input_line():
    path = job("def mapper(line):\n    yield 1 / line.count('or'), 1\n")
    stderr = run(path, "book.txt", "--workers", 1, status=1).stderr
    for part in ('job.py", line 2', "ZeroDivisionError", "book.txt, line 2"):
        assert part in stderr


def test_a_closed_pipe_ends_it_quietly():
    path = job("def mapper(line):\n    return enumerate(range(100_000))\n")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *COMMAND, path, "book.txt"], **pipes) as process:
        assert process.stdout.readline() == b"0\t0\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGPIPE)


@pytest.mark.parametrize(
    ("options", "shown"),
    [(["--workers", "0"], True), (["--workers", "1"], True), (["--no-progress"], False)],
)
def test_a_terminal_gets_a_progress_bar_that_is_then_erased(options, shown):
    code = """
        import time
        def mapper(line):
            time.sleep(0.35)
            return [(word, 1) for word in line.split()]
        reducer = "sum"
    """
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = [sys.executable, *COMMAND, job(code), "book.txt", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, text=True) as process:
        os.close(terminal)
        seen = b""
        with suppress(OSError):  # Linux reports the other end's closing as an error.
            while chunk := os.read(screen, 4096):
                seen += chunk
        os.close(screen)
        assert (process.stdout.read(), process.wait()) == (COUNTS, 0)

    if shown:
        assert b"map:" in seen and b"reduce:" in seen and b"%|" in seen
        assert b"\n" not in seen
        assert seen.rstrip(b"\r").rpartition(b"\r")[2].isspace()
    else:
        assert not seen
