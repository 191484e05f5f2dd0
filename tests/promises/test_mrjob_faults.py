"""What the mrjob command does about tasks that die or fail."""

import os
from pathlib import Path

import pytest
from programs import run_python

JOB = """
import os, signal
from mrjob.job import MRJob

class Job(MRJob):
    def mapper(self, _, line):
        yield line, 1

    def reducer(self, key, values):
        self.increment_counter("keys", "reduced")
        if key == "z":
            {fault}
        yield key, sum(values)

Job.run()
"""


@pytest.fixture
def run(tmp_path, scratch, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("a\nb\nc\nz\n")

    def command(fault, *options, status=0):
        Path("job.py").write_text(JOB.format(fault=fault))
        ours = "mrjob", "--workers=1", "--tmp", scratch, "--set=max_attempts=3"
        its = "in.txt", "--no-conf", "--num-cores=2", "--local-tmp-dir=mrjob", "-o", "out"
        return run_python("-m", "fastshuffle", *ours, "job.py", *its, *options, status=status)

    return command


@pytest.mark.parametrize("runner", ["inline", "local"])
def test_a_task_that_keeps_dying_is_named_with_its_signal(run, tmp_path, runner):
    die = f"open('{tmp_path}/tries', 'a').write('x'); os.kill(os.getpid(), signal.SIGKILL)"
    done = run(die, "-r", runner, status=1)
    assert Path("tries").read_text() == "xxx"
    assert "step 1, reducer 3 failed 3 times; the last time, it ended with signal 9" in done.stderr
    assert sorted(os.listdir()) == ["in.txt", "job.py", "mrjob", "scratch", "tries"]


def test_a_task_that_dies_once_counts_once(run, tmp_path):
    mark = tmp_path / "died"
    done = run(f"os.path.exists('{mark}') or (open('{mark}', 'w'), os._exit(3))")
    assert "reduced=4\n" in done.stderr
    assert [path.read_text() for path in sorted(Path("out").iterdir())] == [
        f'"{key}"\t1\n' for key in "abcz"
    ]


def test_an_output_folder_keeps_what_it_had_until_a_job_succeeds(run):
    Path("out").mkdir()
    for name in "notes", "part-00000":
        Path("out", name).write_text("old")
    run("raise ValueError", status=1)
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {
        "notes": "old",
        "part-00000": "old",
    }
    run("pass")
    assert sorted(os.listdir("out")) == ["notes", *(f"part-0000{n}" for n in range(4))]
    assert Path("out/part-00000").read_text() == '"a"\t1\n'


def test_a_file_that_a_task_puts_in_the_output_folder_stays(run):
    side = "open(os.environ['mapreduce_task_output_dir'] + '/side', 'w')"
    run(side, "-o", os.path.abspath("out"))
    assert sorted(os.listdir("out")) == [*(f"part-0000{n}" for n in range(4)), "side"]
