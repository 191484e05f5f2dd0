"""Runs a scenario under shim.c, once for each call that is to be spoiled, each in a fork.

Reads requests as JSON lines, and answers each with a list of what became of its trials.
"""

import ctypes
import gc
import json
import mmap
import os
import random
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path

import psutil
from scenarios import SCENARIOS, CommandFailed, prepare

import fastshuffle as fs

KINDS = {"write": 1, "read": 2, "allocate": 4, "run": 8}
ACTIONS = ["fail once", "fail from then on", "signal caller", "signal worker", "flip", "cut"]
PATIENCE_SECONDS = 60
PR_SET_CHILD_SUBREAPER = 36
libc = ctypes.CDLL(None)


class Plan(ctypes.Structure):
    _numbers = "calls", "strikes", "kinds", "nth", "action", "detail", "caller"
    _fields_ = (*((name, ctypes.c_long) for name in _numbers), ("folder", ctypes.c_char * 512))


def holdings():
    gc.collect()
    return {
        "descriptors": len(os.listdir("/proc/self/fd")),
        "threads": threading.active_count(),
        "blocks of memory": ctypes.c_long.in_dll(libc, "blocks_held").value,
        "processes": len(psutil.Process().children()),
    }


def attempt(run, folder, tmp, kinds):
    before, found = holdings(), {}
    signal.alarm(PATIENCE_SECONDS)
    plan.caller, plan.kinds = os.getpid(), kinds
    try:
        try:
            verdict = run(folder, tmp)
        finally:
            plan.kinds = 0
        found["end"] = "right" if (verdict() if callable(verdict) else verdict) else "wrong"
    except BaseException as error:
        is_clear = isinstance(error, fs.ShuffleError | MemoryError | CommandFailed)
        found["end"] = "error" if is_clear else type(error).__name__
        found["message"] = f"{type(error).__name__}: {error}"
        found["traceback"] = traceback.format_exc()
    for _ in range(100):  # A thread that was told to stop may take a moment.
        if not (leaks := [name for name, count in holdings().items() if count > before[name]]):
            break
        time.sleep(0.01)
    return {**found, "leaks": leaks}


def orphans_end():
    """Wait for what a trial left running, which has become our own. Say whether it all ends."""
    deadline = time.monotonic() + PATIENCE_SECONDS / 3
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.01)
        for child in psutil.Process().children(recursive=True):
            child.kill()
        return False
    return True


def trial(request, folder, nth, rng):
    tmp = [str(folder / name) for name in request["tmp"]]
    plan.calls, plan.strikes, plan.nth = 0, 0, nth
    plan.action = ACTIONS.index(request["action"])
    plan.detail = rng.randrange(1 << 16) if request["detail"] is None else request["detail"]
    plan.folder = os.fsencode(folder / request["under"])
    answer, printed = folder.with_name("answer"), folder.with_name("printed")
    answer.write_text("{}")
    if not (child := os.fork()):
        try:
            os.dup2(os.open(printed, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
            kinds = sum(KINDS[kind] for kind in request["kinds"])
            found = attempt(SCENARIOS[request["scenario"]], folder, tmp, kinds)
            answer.write_text(json.dumps(found))
        finally:
            os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    found = {"nth": nth, "leaks": [], **json.loads(answer.read_text())}
    if status:
        found["end"] = signal.Signals(-status).name if status < 0 else f"status {status}"
    if not orphans_end():
        found["leaks"].append("orphans")
    plan.kinds = 0
    if found["end"] == "SIGKILL":
        with closing(fs.Scratch(tmp)) as next_run:
            next_run.new_path("spill")
    found.update(calls=plan.calls, strikes=plan.strikes, printed=printed.read_text())
    found["litter"] = [path.name for path in (*folder.glob("tmp*/*"), *folder.glob("out/.*"))]
    found["published"] = [path.name for path in folder.glob("out/[!.]*")]
    for path in *folder.glob("tmp*"), folder / "out":
        shutil.rmtree(path)
    (folder / "out").mkdir()
    return found


def serve(request, folder, warmed):
    if (name := request["scenario"]) not in warmed:  # Imports are done once, and not spoiled.
        warmed.add(name)
        handler = signal.getsignal(signal.SIGTERM)
        SCENARIOS[name](folder, [str(folder / "tmp")])
        signal.signal(signal.SIGTERM, handler)
        shutil.rmtree(folder / "out")
        (folder / "out").mkdir()
        gc.collect()
        gc.freeze()
    rng = random.Random(json.dumps(request))
    clean = trial(request, folder, 1 << 40, rng)
    calls = range(clean["calls"])
    chosen = sorted(rng.sample(calls, min(request["most"], len(calls))))
    return [clean, *(trial(request, folder, nth, rng) for nth in chosen * request["repeats"])]


if __name__ == "__main__":
    with open(os.environ["FAULT_PLAN"], "r+b") as file:
        plan = Plan.from_buffer(mmap.mmap(file.fileno(), 0))
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    (folder := Path(sys.argv[1], "job").resolve()).mkdir()
    prepare(folder)
    warmed = set()
    for line in sys.stdin:
        print(json.dumps(serve(json.loads(line), folder, warmed)), flush=True)
