"""Real jobs give the same parts and counters with the backend and without it."""

import bz2
import gzip
import random
import runpy
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from mrjob.job import MRJob
from mrjob.sim import SimMRJobRunner

from fastshuffle.backends import mrjob as backend
from fastshuffle.backends.mrjob.runner import Runner

RANDOM_JOB = Path(__file__).with_name("random_job.py")
OURS = [sys.executable, "-m", "fastshuffle", "mrjob"]
TINY = {"memory": "2MB", "sort_buffer": 512, "merge_factor": 2, "workers": 2}


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(backend.__file__).parents[3]))
    monkeypatch.setenv("MRJOB_CONF", str(tmp_path / "mrjob.conf"))
    (tmp_path / "mrjob.conf").write_text("runners: {}")
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("b a\nc a\r\n\nb é")


def write_job(body):
    head = "import os, sys, time\nfrom mrjob.job import MRJob\nfrom mrjob.protocol import *\n"
    body = textwrap.indent(textwrap.dedent(body), "    ")
    tail = "if __name__ == '__main__':\n    Job.run()\n"
    Path("job.py").write_text(f"{head}class Job(MRJob):\n{body}\n{tail}")


def parts(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def counters_in(log):
    return sorted(line for line in log.splitlines() if line.startswith(b"\t"))


def assert_same_on_the_command_line(*arguments):
    logs = []
    for output, command in ("stock", [sys.executable]), ("ours", OURS):
        job = [*command, *arguments, "--num-cores", "2", "-o", output]
        done = subprocess.run(job, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        logs.append(counters_in(done.stderr))
    assert parts("ours") == parts("stock")
    assert any(parts("ours").values())
    assert logs[0] == logs[1]


@pytest.mark.parametrize(
    "seed", [*range(24), *(pytest.param(n, marks=pytest.mark.long) for n in range(24, 400))]
)
def test_random_programs(seed, scratch, monkeypatch):
    # mrjob takes a step's parts in the file system's order, which may be that of their making.
    listed = SimMRJobRunner._input_paths_for_step
    monkeypatch.setattr(SimMRJobRunner, "_input_paths_for_step", lambda *a: sorted(listed(*a)))
    monkeypatch.syspath_prepend(RANDOM_JOB.parent)
    from random_job import RandomJob

    rng = random.Random(seed)
    files = {"a.txt": open, "b.gz": gzip.open, "c.bz2": bz2.open, "d.txt": open}
    names = rng.sample(sorted(files), rng.randint(1, 3))
    for name in names:
        lines = [b"%d\xe9\n" % rng.getrandbits(40) for _ in range(rng.choice([0, 2, 700, 700]))]
        with files[name](name, "wb") as file:
            file.write(b"".join(lines)[: rng.choice([None, -1])])
    arguments = [*names, f"--seed={seed}", f"--num-cores={rng.randint(1, 2)}"]

    def run(output):
        job = RandomJob([*arguments, "--local-tmp-dir", str(scratch), "-o", output])
        with job.make_runner() as runner:
            runner.run()
            printed = sorted(b"".join(runner.cat_output()).split(b"\n"))
            return isinstance(runner, Runner), parts(output), printed, runner.counters()

    with backend.install(**rng.choice([{}, TINY, TINY | {"codec": "lz4"}])):
        taken_over, *ours = run("ours")
    assert taken_over
    assert run("stock") == (False, *ours)


@pytest.mark.parametrize("seed", [3, 23])
def test_random_programs_against_the_local_runner(seed):
    Path("in.txt").write_text("".join(f"line {n}\n" for n in range(500)))
    job = runpy.run_path(str(RANDOM_JOB))["RandomJob"]
    seed = next(n for n in range(seed, 99) if len(job([f"--seed={n}"]).steps()) == 1)
    assert_same_on_the_command_line(RANDOM_JOB, "-r", "local", f"--seed={seed}", "in.txt")


FEATURES = {
    "files, options and jobconf": (
        """
        FILES = ["in.txt#words"]
        JOBCONF = {"my.setting": 3}
        def configure_args(self):
            super().configure_args()
            self.add_file_arg("--stop")
            self.add_passthru_arg("--memory")
        def mapper(self, _, line):
            sizes = os.path.getsize("words"), os.path.getsize(self.options.stop)
            names = "my_setting", "WHO", "map_input_file"
            yield line, [sizes, self.options.memory, *map(os.environ.get, names)]
        """,
        ["--stop", "in.txt", "--memory", "mine", "--cmdenv", "WHO=me", "--hadoop-version", "1.2"],
    ),
    "whole files": (
        """
        def mapper_raw(self, path, uri):
            yield os.path.basename(uri), os.path.getsize(path)
        def reducer(self, name, sizes):
            yield name, sum(sizes)
        """,
        ["job.py"],
    ),
    "its own loops and writes": (
        """
        def map_pairs(self, pairs, step_num=0):
            yield "lines", len(list(pairs))
        def mapper(self, _, line):
            raise AssertionError
        def reducer(self, key, values):
            self.stdout.write(b"direct\\n")
            self.stderr.write(b"reporter:counter:by,hand,2\\n")
            yield key, list(values)
        """,
        [],
    ),
    "pickles of its own classes": (
        """
        INTERNAL_PROTOCOL = PickleProtocol
        class Box: pass
        def mapper(self, _, line):
            yield len(line), self.Box()
        def reducer(self, key, boxes):
            yield key, [type(box) is self.Box for box in boxes]
        """,
        [],
    ),
    "commands": (
        """
        def mapper_cmd(self): return "tr ' ' '\\\\n'"
        def combiner_cmd(self): return "uniq"
        def reducer_pre_filter(self): return "grep -v c"
        def reducer(self, _, lines): yield "words", list(lines)
        """,
        ["-r", "local", "--setup", "export A=1"],
    ),
    "print": (
        """
        def mapper(self, _, line):
            print(len(line))
            print("reporter:counter:by,print,1", file=sys.stderr)
        """,
        ["-r", "local"],
    ),
}
for runner in "inline", "local":
    FEATURES[f"lines without tabs, {runner}"] = (
        """
        INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
        def mapper(self, _, line):
            return [(None, b"a" + end) for end in (b"\\t2", b"", b"\\x01", b"\\t1", b"\\nb")]
        def reducer(self, _, lines):
            yield None, b"|".join(lines)
        """,
        ["-r", runner],
    )


@pytest.mark.parametrize("feature", FEATURES)
def test_features(feature):
    body, arguments = FEATURES[feature]
    write_job(body)
    assert_same_on_the_command_line("job.py", "in.txt", *arguments)


def test_a_pipe_to_a_pipe():
    write_job("def mapper(self, _, line): yield line, 1\ndef reducer(self, k, v): yield k, sum(v)")
    done = subprocess.run([*OURS, "job.py"], input=b"b\na\nb", capture_output=True, check=True)
    assert sorted(done.stdout.splitlines()) == [b'"a"\t1', b'"b"\t2']


def test_every_member_of_a_gzip_file_is_read():
    write_job("def mapper(self, _, line): yield line, 1")
    Path("in.gz").write_bytes(gzip.compress(b"a\n") + gzip.compress(b"b\n"))
    assert subprocess.check_output([*OURS, "job.py", "-q", "in.gz"]) == b'"a"\t1\n"b"\t1\n'


@pytest.mark.parametrize(
    ("runner", "statement", "told"),
    [
        ("inline", "1 / 0", "reducer 0 was reading"),
        ("inline", "return next(iter(()))", "StopIteration"),
        ("inline", "yield {1}, 1", "not JSON serializable"),
        ("inline", "raise ValueError(lambda: 0)", "ValueError"),
        ("inline", "sys.exit(3)", "SystemExit: 3"),
        ("inline", "os.kill(os.getpid(), 9)", "signal 9"),
        ("local", "1 / 0", "Step 1 of 1 failed: ZeroDivisionError"),
        ("local", "os._exit(0)", "exit status 0"),
    ],
)
def test_a_failing_task_fails_the_job(runner, statement, told):
    write_job(f"def reducer(self, key, values): {statement}")
    command = [*OURS, "job.py", "in.txt", "-r", runner, "--local-tmp-dir", "tmp"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert told in done.stderr
    assert not list(Path("tmp").glob("*/tmp*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_task_outlives_the_command(number, tmp_path):
    write_job(f"def mapper(self, *_): open('{tmp_path}/started', 'w'); time.sleep(200)")
    with subprocess.Popen(
        [*OURS, "job.py", "-q", "in.txt", "--local-tmp-dir", "tmp"],
        # A test run that a shell put in the background ignores SIGINT, and so would this.
    ) as command:
        while not Path("started").exists():
            assert command.poll() is None
            time.sleep(0.01)
        tasks = psutil.Process(command.pid).children()
        command.send_signal(number)
    assert tasks and command.returncode == -number
    for task in tasks:
        with suppress(psutil.NoSuchProcess):
            deadline = time.monotonic() + 60
            while task.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.01)


def test_memory_stays_bounded_under_one_hot_key():
    write_job("""
        def mapper(self, _, line):
            return (("hot", "x" * 1000) for _ in range(25_000))
        def reducer(self, key, values):
            yield key, sum(1 for _ in values)
        """)
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); "
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", measure, *OURS, "--memory", "8MB", "job.py", "-q", "in.txt"]
    output, peak = subprocess.check_output(command).splitlines()
    assert output == b'"hot"\t100000'
    assert int(peak) << (0 if sys.platform == "darwin" else 10) < (8 + 50) << 20


def test_installing_twice_and_uninstalling_restores_mrjob():
    stock = MRJob._runner_class
    backend.install()
    backend.install(memory="32MB")
    assert MRJob([])._runner_class().config.memory == 32 << 20
    backend.uninstall()
    assert MRJob._runner_class is stock


def test_an_unknown_mrjob_is_left_alone(monkeypatch):
    monkeypatch.delattr(SimMRJobRunner, "_run_task_func")
    with pytest.warns(RuntimeWarning, match="mrjob"), backend.install():
        assert not issubclass(MRJob([])._runner_class(), Runner)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [(["absent.py"], "absent.py"), (["--memory", "lots", RANDOM_JOB], "memory must be")],
)
def test_bad_arguments_are_named(arguments, told):
    done = subprocess.run([*OURS, *arguments], capture_output=True, text=True)
    assert done.returncode == 1
    assert told in done.stderr and "Traceback" not in done.stderr
