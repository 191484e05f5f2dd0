"""Runs attempts in worker processes.

Each worker is a fresh interpreter on its own socket. So a script needs no main guard, the caller
may have threads or be a daemon, and one worker's death touches no other.
"""

import os
import pickle
import selectors
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from fastshuffle._core.classes import dumps
from fastshuffle.errors import ConfigError
from fastshuffle.job.channel import Channel
from fastshuffle.job.executor import POLL_SECONDS, Executor
from fastshuffle.job.link import Event
from fastshuffle.job.shipping import interpreter_settings, module_places
from fastshuffle.job.tasks import Task
from fastshuffle.shuffle import termination
from fastshuffle.shuffle.new_file import ScratchFile

_BOOT = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[2:]; "
    "from fastshuffle.job.worker import main; main()"
)
_EXIT_SECONDS = 5
_HURRIED_SECONDS = 0.3


class _Worker:
    def __init__(self, hash_seed: str) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            ours.setblocking(True)  # Whatever the default timeout is.
            theirs.setblocking(True)
            self.channel = Channel(ours.detach())
            flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
            path = [os.fspath(folder) for folder in sys.path]
            # In a group of its own: Ctrl-C reaches only the driver, which ends the whole group.
            self.process = subprocess.Popen(
                [sys.executable, *flags, "-c", _BOOT, str(theirs.fileno()), *path],
                env={**os.environ, "PYTHONHASHSEED": hash_seed},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        termination.register(self.kill)
        self.attempt_id: int | None = None
        self.task: Task | None = None

    def send(self, message: Any) -> None:
        with suppress(OSError):  # If it has died, `wait` will say so.
            self.channel.send(dumps(message))

    def post(self, message: Any) -> None:
        self.send(("post", message))

    def dismiss(self) -> None:
        """An idle worker exits in good order, so that files its callbacks opened get flushed."""
        if self.attempt_id is None:
            self.send(("exit", None))
        else:
            self.kill()

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def reap(self, seconds: float) -> str:
        """Return how it ended."""
        try:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(seconds)
        finally:
            self.kill()
            termination.unregister(self.kill)
            self.channel.close()
        status = self.process.wait()
        if status >= 0:
            return f"its worker exited with status {status}"
        name = {each.value: each.name for each in signal.Signals}.get(-status, f"signal {-status}")
        return f"its worker was killed by {name}"


def _with_news(workers: list[_Worker], seconds: float) -> set[_Worker]:
    with selectors.PollSelector() as selector:
        for worker in workers:
            selector.register(worker.channel, selectors.EVENT_READ, worker)
        return {key.data for key, _ in selector.select(seconds)}


class Processes(Executor):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._workers: list[_Worker] = []
        self._dismissed: list[_Worker] = []
        self._greeting: Any = None
        # One for all workers, or a partitioner that calls `hash` would split groups.
        seed = os.environ.get("PYTHONHASHSEED", "")
        self._hash_seed = seed if seed.isdigit() else str(int.from_bytes(os.urandom(4)))

    def can_send_job(self) -> bool:
        try:
            self._greeting = self._greeting or self._store_site()
        except ConfigError:
            return False
        return True

    def wait(self) -> Event | None:
        if self._events.empty():
            ready = _with_news(self._workers, POLL_SECONDS)
            for worker in list(self._workers):
                if worker in ready:
                    self._receive(worker)
                elif worker.process.poll() is not None and not _with_news([worker], 0):
                    self._bury(worker)  # A child of its own still holds the socket.
        return None if self._events.empty() else super().wait()

    def finish(self) -> None:
        for worker in self._workers:
            worker.dismiss()
            if worker.attempt_id is not None:
                worker.process.wait()
        self._dismissed += self._workers
        self._workers = []

    def close(self, keep_work: bool = False) -> None:
        # After Ctrl-C, an idle worker that a callback's thread keeps alive is not waited for.
        hurried = not isinstance(sys.exception(), Exception | None)
        deadline = time.monotonic() + (_HURRIED_SECONDS if hurried else _EXIT_SECONDS)
        try:
            super().close(keep_work)
        finally:
            while self._dismissed:
                self._dismissed[-1].reap(max(deadline - time.monotonic(), 0))
                self._dismissed.pop()

    def _launch(self, attempt_id: int, task: Task) -> None:
        self._greeting = self._greeting or self._store_site()
        worker = next((each for each in self._workers if each.attempt_id is None), None)
        if worker is None:
            self._workers.append(worker := _Worker(self._hash_seed))
            worker.send(self._greeting)
        worker.attempt_id, worker.task = attempt_id, task
        self._running[attempt_id] = worker
        worker.send(("run", (attempt_id, dumps(task))))

    def _store_site(self) -> Any:
        """Pickle the job to a file, so that a large one holds up no worker's start."""
        try:
            site = dumps(self._site)
        except OSError:
            raise
        except Exception as error:
            raise ConfigError(
                f"the job's functions cannot be sent to workers ({error}): make what they use "
                "inside them, or run them in this process with workers=0"
            ) from error
        stored = pickle.dumps((module_places(), interpreter_settings(), site))
        path = ScratchFile(self.work, "job").write([stored])
        return path, self.work.folders, sys.argv, self._progress.enabled

    def _receive(self, worker: _Worker) -> None:
        try:
            message = pickle.loads(worker.channel.receive())
        except (EOFError, OSError):
            self._bury(worker)
            return
        if isinstance(message, Event):
            worker.attempt_id = worker.task = None
            self._events.put(message)
        elif worker.task:
            self._progress.update(worker.task.phase, worker.task.number, message)

    def _bury(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        reason = worker.reap(1)
        if worker.attempt_id is not None:
            self._events.put(Event(worker.attempt_id, "died", reason))
