"""Where attempts run. This module has the calling thread, and threads beside it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from fastshuffle._core.interrupts import stop_when
from fastshuffle.config import Config
from fastshuffle.io.sink import Output, Part
from fastshuffle.job.job import Job, Site
from fastshuffle.job.link import STOP, Event, Link
from fastshuffle.job.progress import Progress
from fastshuffle.job.tasks import Task
from fastshuffle.shuffle.budget import Budget
from fastshuffle.shuffle.remote import HttpRemote, Remote
from fastshuffle.shuffle.scratch import Scratch

POLL_SECONDS = 0.05


class Executor:
    """Order: `open`; any of `submit`, `post` and `wait`; `finish`; `commit`; `close`.

    Each attempt that is submitted ends in exactly one event. `release` frees the results.
    """

    def __init__(self, config: Config, budget: Budget, slots: int, progress: Progress) -> None:
        self.config, self.budget, self.slots = config, budget, slots
        self.work = Scratch.of(config)
        self.results = Scratch.of(config)
        self.result_remote: Remote | None = None
        self._progress = progress
        self._events: SimpleQueue[Event] = SimpleQueue()
        self._server: Any = None
        self._running: dict[int, Any] = {}
        self._site: Site | None = None

    def open(self, job: Job) -> None:
        results = self.work if job.output else self.results
        self._site = site = Site(job, self.config, self.budget, self.work, results)
        if self.config.transport == "http":
            from fastshuffle.shuffle.server import serve

            self._server = serve()
            for folder in self.work.folders:
                self._server.register(folder)
            site.url = self._server.url
            site.remote = HttpRemote(self._server.secret, self.config.copy_backoff)

    def can_send_job(self) -> bool:
        return True

    def has_room(self) -> bool:
        return len(self._running) < self.slots

    def submit(self, attempt_id: int, task: Task) -> None:
        self._running[attempt_id] = link = self._link(task)
        if task.in_caller:
            self._events.put(self._attempt(attempt_id, task, link, Exception))
        else:
            self._launch(attempt_id, task)

    def post(self, attempt_id: int, message: Any) -> None:
        self._running[attempt_id].post(message)

    def wait(self) -> Event | None:
        """Return the next event, or None after a short while without one."""
        try:
            event = self._events.get(timeout=POLL_SECONDS)
        except Empty:
            return None
        self._running.pop(event.attempt_id, None)
        return event

    def finish(self) -> None:
        """End the attempts that still run."""

    def commit(self, output: Output, parts: list[Part], part_count: int) -> Output:
        output.commit(parts, part_count)
        return output

    def close(self, keep_work: bool = False) -> None:
        self.finish()
        if self._site and self._site.remote:
            self._site.remote.close()
        self._site = None
        if self._server:
            self._server.close()
        if not keep_work:
            self.work.close()

    def release(self) -> None:
        self.work.close()
        self.results.close()

    def _link(self, task: Task) -> Link:
        report = partial(self._progress.update, task.phase, task.number)
        return Link(report if self._progress.enabled else None)

    def _attempt(self, attempt_id: int, task: Task, link: Link, caught: Any) -> Event:
        try:
            assert self._site
            return Event(attempt_id, "done", task.run(self._site, link))
        except caught as error:
            return Event(attempt_id, "failed", error)

    def _launch(self, attempt_id: int, task: Task) -> None:
        raise NotImplementedError


class Threads(Executor):
    """For jobs that run no Python per record."""

    def __init__(self, config: Config, budget: Budget, slots: int, progress: Progress) -> None:
        super().__init__(config, budget, slots, progress)
        self._threads: list[threading.Thread] = []

    def _launch(self, attempt_id: int, task: Task) -> None:
        link = self._running[attempt_id]

        def work() -> None:
            stop_when(link.stop)
            self._events.put(self._attempt(attempt_id, task, link, BaseException))

        self._threads = [thread for thread in self._threads if thread.is_alive()]
        names = {f"fastshuffle-{n}" for n in range(len(self._threads) + 1)}
        name = min(names - {thread.name for thread in self._threads})
        self._threads.append(threading.Thread(target=work, name=name, daemon=True))
        self._threads[-1].start()

    def finish(self) -> None:
        for link in self._running.values():
            link.post(STOP)
        while self._threads:
            with suppress(RuntimeError):  # A signal cut its start short, and it stops by itself.
                self._threads.pop().join()


def in_threads(work: Callable[[Any], None], items: list[Any], count: int) -> None:
    """Call `work` on each item, on up to `count` threads. An error or Ctrl-C stops them all."""
    if count < 2 or len(items) < 2:
        for item in items:
            work(item)
        return
    from concurrent.futures import ThreadPoolExecutor

    stop = threading.Event()
    with ThreadPoolExecutor(count, initializer=stop_when, initargs=(stop,)) as pool:
        try:
            for _ in pool.map(work, items):
                pass
        finally:
            stop.set()
