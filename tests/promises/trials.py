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
from contextlib import closing, nullcontext, suppress
from functools import partial
from multiprocessing import Pipe
from pathlib import Path

import psutil
from promises.engines import ENGINES
from promises.scenarios import SCENARIOS, CommandFailed, prepare

import fastshuffle as fs

KINDS = {"write": 1, "read": 2, "allocate": 4, "run": 8}
ACTIONS = ["fail once", "fail from then on", "signal caller", "signal worker", "flip", "cut"]
PATIENCE_SECONDS = 60
PR_SET_CHILD_SUBREAPER = 36
HAS_ENDED = os.WEXITED | os.WNOHANG | os.WNOWAIT
libc = ctypes.CDLL(None)


class Plan(ctypes.Structure):
    _numbers = "calls", "strikes", "kinds", "nth", "action", "detail", "caller"
    _fields_ = (*((name, ctypes.c_long) for name in _numbers), ("folder", ctypes.c_char * 512))


def holdings(on_engine):
    gc.collect()
    if on_engine:  # Its client opens connections and threads as it likes.
        return {}
    return {
        "descriptors": len(os.listdir("/proc/self/fd")),
        "threads": threading.active_count(),
        "blocks of memory": ctypes.c_long.in_dll(libc, "blocks_held").value,
        "processes": len(psutil.Process().children()),
    }


def attempt(run, folder, tmp, kinds, on_engine):
    before, found = holdings(on_engine), {}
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
        after = holdings(on_engine)
        if not (leaks := [name for name in after if after[name] > before[name]]):
            break
        time.sleep(0.01)
    signal.alarm(0)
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


class Caller:
    """A fork that makes one attempt, or with an engine as many as it lives through."""

    def __init__(self, engine, folder):
        self._printed = folder.with_name("printed")
        self._pipe, far_end = Pipe()
        self.process = os.fork()
        if not self.process:
            try:
                self._pipe.close()
                self._serve(far_end, engine, folder)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        far_end.close()

    def ask(self, name, tmp, kinds):
        self._printed.write_text("")
        found = {}
        self._pipe.send((name, tmp, kinds))
        # Its children may keep the pipe open.
        while not found and not os.waitid(os.P_PID, self.process, HAS_ENDED):
            with suppress(EOFError):
                found = self._pipe.recv() if self._pipe.poll(0.05) else {}
        if not found or name not in ENGINES:
            found = {**found, **self.end()}
        return found

    def end(self):
        self._pipe.close()
        status = os.waitstatus_to_exitcode(os.waitpid(self.process, 0)[1])
        self.process = None
        how = signal.Signals(-status).name if status < 0 else f"status {status}"
        return {"end": how} if status else {}

    def _serve(self, pipe, engine, folder):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        with engine(folder) if engine else nullcontext() as on_engine, suppress(EOFError):
            os.dup2(os.open(self._printed, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
            while True:
                name, tmp, kinds = pipe.recv()
                run = partial(on_engine, name) if engine else SCENARIOS[name]
                pipe.send(attempt(run, folder, tmp, kinds, bool(engine)))


def litter_in(folder):
    return [path.name for path in (*folder.glob("tmp*/*"), *folder.glob("out/.*"))]


def sweep(tmp):
    with closing(fs.Scratch(tmp)) as next_run:
        next_run.new_path("spill")


def settle(folder, tmp, sweeps):
    """Wait for an engine's workers to let go of a job's files. Return those still open."""
    deadline = time.monotonic() + PATIENCE_SECONDS / 3
    while True:
        if sweeps:
            sweep(tmp)
        held = []
        for process in psutil.Process().parent().children(recursive=True):
            with suppress(OSError):
                links = map(os.readlink, Path(f"/proc/{process.pid}/fd").iterdir())
                held += (link for link in links if link.startswith(f"{folder}/"))
        if not (held or litter_in(folder)) or time.monotonic() > deadline:
            return held
        time.sleep(0.05)


def trial(request, folder, nth, rng):
    global caller
    name, tmp = request["scenario"], [str(folder / name) for name in request["tmp"]]
    plan.calls, plan.strikes, plan.nth = 0, 0, nth
    plan.action = ACTIONS.index(request["action"])
    plan.detail = rng.randrange(1 << 16) if request["detail"] is None else request["detail"]
    plan.folder = os.fsencode(folder / request["under"])
    if not (caller and caller.process):
        caller = Caller(ENGINES.get(name), folder)
    kinds = sum(KINDS[kind] for kind in request["kinds"])
    found = {"nth": nth, "end": "no answer", "leaks": [], **caller.ask(name, tmp, kinds)}
    if not caller.process and not orphans_end():
        found["leaks"].append("orphans")
    plan.kinds = 0
    if name in ENGINES:
        # Spark kills the workers of a job that is cancelled.
        killed = request["action"] in ("signal worker", "signal caller" if name == "spark" else "")
        found["leaks"] += settle(folder, tmp, killed or found["end"] == "SIGKILL")
    elif found["end"] == "SIGKILL":
        sweep(tmp)
    found.update(calls=plan.calls, strikes=plan.strikes, litter=litter_in(folder))
    found["printed"] = folder.with_name("printed").read_text()
    found["published"] = [path.name for path in folder.glob("out/[!.]*")]
    for path in *folder.glob("tmp*"), *folder.glob("mrjob"), folder / "out":
        shutil.rmtree(path)
    (folder / "out").mkdir()
    return found


def serve(request, folder, warmed):
    name = "job" if request["scenario"] in ENGINES else request["scenario"]
    if name not in warmed:  # Imports are done once, and not spoiled.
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
    (folder := Path(sys.argv[1], "job").resolve()).mkdir()
    prepare(folder)
    warmed, caller = set(), None
    for line in sys.stdin:
        print(json.dumps(serve(json.loads(line), folder, warmed)), flush=True)
    if caller and caller.process:
        caller.end()
        orphans_end()
