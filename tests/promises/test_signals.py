"""Workers and callers that are interrupted or killed while user code runs."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from textwrap import dedent

import psutil
import pytest
from programs import run_code
from promises.waiting import PATIENCE_SECONDS, wait_until

import fastshuffle as fs

PRELUDE = """
    import os, re, signal, sys, time, fastshuffle as fs
    tight = dict(tmp=sys.argv[1:], sort_buffer="16KB")
    pairs = [(n % 100, "x" * 100) for n in range(1000)]

    def ready():
        os.write(1, b"ready\\n")

    def stall(*_):
        ready()
        time.sleep(600)

    def endless():
        yield from pairs
        ready()
        while True:
            yield 0, 0
"""
PHASES = {
    "mappers": "fs.mapreduce(range(2), stall, workers=2, output='out/', **tight)",
    "a combiner": "fs.mapreduce(pairs, combiner=stall, workers=0, **tight)",
    "reducers": "fs.mapreduce(pairs, None, stall, workers=2, output='out.txt', **tight)",
    "fetching": "fs.mapreduce(pairs, None, stall, workers=1, transport='http', **tight)",
    "an endless source": "fs.reduce(endless(), 'first', **tight)",
    "an open writer": "with fs.Writer('map', **tight) as writer: writer.extend(pairs); stall()",
    "an open result": "result = fs.sort(pairs, **tight); stall()",
}


@contextmanager
def started(code, folder, *tmp):
    """Give a script that is ready, and its workers. They must all have ended by the block's end."""
    command = [sys.executable, "-c", dedent(PRELUDE) + dedent(code), *tmp]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, start_new_session=True, **options) as script:
        family = [psutil.Process(script.pid)]
        try:
            assert script.stdout.readline() == "ready\n", script.stderr.read()
            family += family[0].children()
            yield script, family[1:]
            wait_until(lambda: not any(map(is_alive, family)))
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
@pytest.mark.parametrize("phase", PHASES)
def test_a_signal_ends_a_script_in_any_phase(tmp_path, scratch, phase, number):
    with started(PHASES[phase], tmp_path, scratch) as (script, _):
        assert any(scratch.iterdir()) or phase == "an endless source"
        os.killpg(script.pid, number)  # As a terminal does.
        errors = script.communicate(timeout=PATIENCE_SECONDS)[1]
    assert script.returncode == -number
    assert errors.count("Traceback") == (number == signal.SIGINT), errors
    assert os.listdir(tmp_path) == ["scratch"]


def test_sigterm_is_handled_only_while_there_is_something_to_clean_up(scratch):
    code = """
        import signal, sys, fastshuffle as fs
        for own in signal.SIG_DFL, signal.SIG_IGN, print:
            signal.signal(signal.SIGTERM, own)
            with fs.mapreduce([(1, 1)], tmp=sys.argv[1]):
                during = signal.getsignal(signal.SIGTERM)
            print(during is own, signal.getsignal(signal.SIGTERM) is own)
    """
    assert run_code(code, scratch) == "False True\nTrue True\nTrue True\n"


def test_a_killed_callers_workers_exit_and_sweep_every_folder(tmp_path, scratch):
    with started(PHASES["reducers"], tmp_path, scratch, tmp_path / "more") as (script, workers):
        assert workers
        script.kill()
    assert sorted(os.listdir(tmp_path)) == ["more", "scratch"]
    assert not os.listdir(tmp_path / "more")


@pytest.mark.parametrize(
    "code",
    [
        "fs.mapreduce([0], lambda _: ready() or re.match('(a+)+b', 'a' * 99), workers=1, **tight)",
        """
        def source():
            yield 0
            if not os.fork():
                time.sleep(600)
        fs.mapreduce(source(), lambda _: time.sleep(0.2) or stall(), workers=1, **tight)
        """,
    ],
    ids=["it keeps the GIL", "the caller has forked"],
)
def test_a_worker_that_cannot_hear_of_its_callers_death_exits_too(tmp_path, code):
    with started(code, tmp_path, tmp_path) as (script, children):
        forks = [each for each in children if each.cmdline() == each.parent().cmdline()]
        (worker,) = set(children) - set(forks)
        script.kill()
        wait_until(lambda: not is_alive(worker))
        for fork in forks:
            fork.kill()


def test_the_next_run_sweeps_a_dead_jobs_files_and_no_live_ones(tmp_path, scratch):
    with fs.sort(range(5000), sort_buffer="16KB", tmp=scratch) as own:
        with started(PHASES["an open result"], tmp_path, scratch) as (live, _):
            kept = set(scratch.rglob("*"))
            with started(PHASES["an open writer"], tmp_path, scratch) as (dead, _):
                dead.kill()
            assert set(scratch.rglob("*")) > kept
            fs.mapreduce([(1, 1)], tmp=scratch).close()
            assert set(scratch.rglob("*")) == kept
            live.terminate()
        assert list(own) == list(range(5000))


def test_a_mapper_that_kills_its_worker_is_tried_again_and_then_named(tmp_path, scratch):
    def mapper(item):
        if item == "second":
            (tmp_path / f"attempt-{fs.task().attempt}").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return [(item, 1)]

    with pytest.raises(fs.TaskError, match=r"items 2 to 2\) failed 3 times.*SIGKILL"):
        fs.mapreduce(["first", "second", "third"], mapper, workers=2, max_attempts=3, tmp=scratch)
    assert len(list(tmp_path.glob("attempt-*"))) == 3


def test_scratch_space_is_private_whatever_the_umask(scratch):
    code = """
        import glob, os, sys, fastshuffle as fs
        os.umask(0)

        def reducer(key, values):
            paths = glob.glob(f"{tmp}/**/*", recursive=True)
            return {os.stat(path).st_mode & 0o777 for path in paths}

        tmp = sys.argv[1]
        print(*map(oct, sorted(fs.mapreduce([(1, 1)], None, reducer, workers=1, tmp=tmp))))
    """
    assert run_code(code, scratch) == "0o600 0o700\n"
