"""Spoils the calls of a small job one at a time, through every interface.

A default run tries a seeded sample of the calls, and a long one tries them all, or as many
as FASTSHUFFLE_TRIALS says.
"""

import errno
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from dask_cluster import WITH_HELPERS, DaskCluster
from promises.engines import ENGINES, cluster, spark
from promises.scenarios import SCENARIOS

HERE = Path(__file__).parent
WITH_WORKERS = [
    "job_in_workers",
    "iterable_in_workers",
    "list_in_workers",
    "mrjob_command",
    *ENGINES,
]
# The others end with a Result, a Writer or an engine that has no second attempt.
REPAIRED = ["job_in_workers", "spark"]
REPAIRED += [name for name in (*SCENARIOS, *ENGINES) if "_to_a_" in name or "command" in name]


def through(names, *slow):
    marks = dict.fromkeys(["cluster", "cluster_to_a_folder", *slow], pytest.mark.long)
    cases = [pytest.param(name, marks=marks.get(name, ())) for name in names]
    return pytest.mark.parametrize("scenario", cases)


every_interface = through([*SCENARIOS, *ENGINES])


@pytest.fixture(scope="module")
def runner(require, tmp_path_factory):
    """Give a function that returns the process that runs the trials of an engine, or of none."""
    name, version = platform.libc_ver()
    is_recent = name == "glibc" and tuple(map(int, version.split("."))) >= (2, 35)
    require(is_recent and shutil.which("cc"), "glibc 2.35 and a C compiler")
    if "LD_PRELOAD" in os.environ:
        pytest.skip("the shim cannot share malloc with a sanitizer")
    shim = tmp_path_factory.mktemp("shim") / "shim.so"
    build = ["cc", "-O1", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", HERE / "shim.c", "-o", shim]
    subprocess.run(build, check=True)

    @cache
    def start(engine):
        require(engine is not spark or shutil.which("java"), "java")
        folder = tmp_path_factory.mktemp("trials")
        (folder / "plan").write_bytes(bytes(4096))
        shimmed = ["env", f"LD_PRELOAD={shim}", f"FAULT_PLAN={folder}/plan"]
        if engine is cluster:
            started = stack.enter_context(DaskCluster(folder))
            for _ in range(2):
                started.start_worker("--nanny", inside=shimmed)
            stack.callback(started.client.retire_workers, close_workers=True)
        command = [*shimmed, sys.executable, "-m", "promises.trials", folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return stack.enter_context(subprocess.Popen(command, env=WITH_HELPERS, **pipes))

    with ExitStack() as stack:
        yield start


@pytest.fixture(params=["sample", pytest.param("all", marks=pytest.mark.long)])
def trials(request, runner):
    """Give a function that runs the trials of one fault, and checks that none leaves anything."""

    def run(scenario, kinds, action, detail=None, *, ends, under="", tmp=("tmp",), repeats=1):
        most = 1 if scenario in WITH_WORKERS else 2
        if request.param == "all":
            most = int(os.environ.get("FASTSHUFFLE_TRIALS", 1 << 30))
        else:
            repeats = 1
        asked = {"scenario": scenario, "kinds": kinds, "action": action, "detail": detail}
        asked.update(under=under, tmp=tmp, most=most, repeats=repeats)
        process = runner(ENGINES.get(scenario))
        print(json.dumps(asked), file=process.stdin, flush=True)
        clean, *spoiled = json.loads(process.stdout.readline())
        assert clean["end"] == "right" and clean["calls"], clean
        faults = [
            each
            for each in (clean, *spoiled)
            if each["end"] not in (ends if each["strikes"] else ["right"])
            or (each["leaks"] or each["litter"] or each["printed"])
            or (each["end"] == "error" and each["published"])
        ]
        assert not faults, describe(faults)
        return spoiled

    return run


def describe(faults):
    lines = [str({**each, "traceback": ""}) for each in faults[:20]]
    return "\n".join([f"{len(faults)} trials went wrong", *lines, faults[0].get("traceback", "")])


@every_interface
def test_a_failed_write_gives_the_answer_or_a_clear_error(trials, scenario):
    trials(scenario, ["write"], "fail once", errno.EIO, ends=["right", "error"])


@every_interface
def test_a_failed_read_gives_the_answer_or_a_clear_error(trials, scenario):
    trials(scenario, ["read"], "fail once", errno.EIO, ends=["right", "error"])


@every_interface
def test_a_failed_allocation_gives_the_answer_or_a_clear_error(trials, scenario):
    trials(scenario, ["allocate"], "fail once", errno.ENOMEM, ends=["right", "error"])


@every_interface
def test_a_full_disk_names_the_folder_and_the_setting(trials, scenario):
    full = scenario, ["write"], "fail from then on", errno.ENOSPC
    for trial in trials(*full, under="tmp", ends=["right", "error"]):
        if trial["end"] == "error":
            assert "/job/tmp" in trial["message"] and "`tmp`" in trial["message"], trial
            assert "/job/out" not in trial["message"], trial


@every_interface
def test_a_job_goes_on_in_the_folders_that_have_room(trials, scenario):
    full = scenario, ["write"], "fail from then on", errno.ENOSPC
    trials(*full, tmp=["tmp-full", "tmp-spare"], under="tmp-full", ends=["right"])


@pytest.mark.parametrize("harm", ["flip", "cut"])
@every_interface
def test_damage_is_repaired_or_reported(trials, scenario, harm):
    ends = ["right"] if scenario in REPAIRED else ["right", "error"]
    for trial in trials(scenario, ["run"], harm, ends=ends, repeats=5):
        assert trial["end"] == "right" or "lost or damaged" in trial["message"], trial


def test_mrjob_names_its_own_folder_when_that_is_full(trials):
    full = "mrjob_command", ["write"], "fail from then on", errno.ENOSPC
    for trial in trials(*full, under="mrjob", ends=["right", "error"]):
        if trial["end"] == "error":
            assert "/job/mrjob" in trial["message"] and "--local-tmp-dir" in trial["message"], trial


@through(WITH_WORKERS)
def test_a_worker_killed_at_any_moment_changes_nothing(trials, scenario):
    trials(scenario, ["write", "read"], "signal worker", signal.SIGKILL, ends=["right"])


@every_interface
def test_ctrl_c_at_any_moment_leaves_nothing(trials, scenario):
    end = "SIGINT" if scenario.endswith("command") else "KeyboardInterrupt"
    trials(scenario, ["write", "read"], "signal caller", signal.SIGINT, ends=[end])


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
@through([*SCENARIOS, *ENGINES], "spark")  # Each trial starts a JVM.
def test_a_caller_killed_at_any_moment_leaves_nothing(trials, scenario, name):
    """After SIGKILL, it is the next run that sweeps."""
    trials(scenario, ["write", "read"], "signal caller", signal.Signals[name], ends=[name])
