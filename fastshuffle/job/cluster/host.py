"""The worker's side: one shuffle server, and a lease for each job that has files here.

A lease is the result of a Dask task. The scheduler releases it when the client drops it or dies,
and the job's files on this worker go with it.
"""

import asyncio
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import dask.config
from distributed import WorkerPlugin, get_worker
from distributed.utils import parse_ports

from fastshuffle._core.interrupts import Stopped, stop_when
from fastshuffle.config import Config
from fastshuffle.errors import ConfigError
from fastshuffle.io.sink import Output, Part
from fastshuffle.job.job import Job, Site
from fastshuffle.job.link import STOP, Link
from fastshuffle.job.shipping import run_attempt
from fastshuffle.shuffle import budget
from fastshuffle.shuffle.remote import HttpRemote
from fastshuffle.shuffle.runs import read_place
from fastshuffle.shuffle.scratch import Scratch
from fastshuffle.shuffle.server import Server, serve

PLUGIN = "fastshuffle"


@dataclass(frozen=True)
class Grant:
    """Names a lease. `token` tells it from one that Dask made anew after a worker's restart."""

    key: str
    token: bytes
    url: str


class Commit(NamedTuple):
    """Stands in for a task, so that joining parts moves no data through the client."""

    output: Output
    parts: list[Part]
    part_count: int
    phase: str = "commit"
    number: int = 0

    def run(self, site: Site, link: Link) -> Output:
        self.output.commit_repeatably(self.parts, self.part_count)
        return self.output


class Host(WorkerPlugin):  # type: ignore[misc]
    name = PLUGIN
    idempotent = True

    def setup(self, worker: Any) -> None:
        self.worker = worker
        self.leases: dict[str, _Lease] = {}
        self.secure = worker.address.startswith(("tls:", "wss:"))
        self._server: Server | None = None
        self._starting = threading.Lock()

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish in ("released", "forgotten") and (lease := self.leases.pop(key, None)):
            self.worker.loop.add_callback(self._let_go, lease)

    async def _let_go(self, lease: "_Lease") -> None:
        """A lease also ends when its worker is dropped from a job, which then needs its parts."""
        await asyncio.to_thread(lease.close)
        if not lease.job_is_over:
            with suppress(OSError):
                states = await self.worker.scheduler.get_task_status(keys=[lease.job_key])
                if states[lease.job_key] is None:
                    lease.job_is_over = True
                    await asyncio.to_thread(lease.clear_staging)

    def teardown(self, worker: Any) -> None:
        while self.leases:
            self.leases.popitem()[1].close()
        if self._server:
            self._server.close()

    def server(self) -> Server:
        with self._starting:
            self._server = self._server or self._serve()
            return self._server

    def client_options(self) -> dict[str, Any]:
        return tls_options(self.worker.security if self.secure else None, "worker")

    def _serve(self) -> Server:
        worker = self.worker
        host = "127.0.0.1" if worker.address.startswith("inproc:") else worker.ip
        context = worker.security.get_listen_args("worker")["ssl_context"] if self.secure else None
        start = partial(serve, host=host, ssl_context=context)
        *others, last = parse_ports(dask.config.get("fastshuffle.ports", 0))
        for port in others:
            try:
                return start(port=port)
            except ConfigError:
                continue
        return start(port=last or 0)


def job_key(name: str) -> str:
    return f"fastshuffle-job-{name}"


def tls_options(security: Any, role: str) -> dict[str, Any]:
    return {"ssl_context": security.get_connection_args(role)["ssl_context"]} if security else {}


class _Lease:
    def __init__(
        self, host: Host, key: str, job_key: str, secret: str, config: Config, job: bytes
    ) -> None:
        self.job_key = job_key  # The scheduler knows it for as long as the driver lives.
        self._server = host.server()
        self.grant = Grant(key, os.urandom(8), self._server.url)
        self._secret, self._config, self._pickled_job = secret, config, job
        self._threads = host.worker.state.nthreads
        parents: Any = config.tmp or [host.worker.local_directory]
        self._work, self._results = Scratch(parents), Scratch(parents)
        self._remote = HttpRemote(secret, config.copy_backoff, host.client_options)
        self._lock = threading.Lock()
        self._loading = threading.Lock()
        self._job: Job | None = None
        self._served: dict[Scratch, list[str]] = {}
        self._links: dict[int, Link] = {}
        self._ended: set[int] = set()
        self._progress: dict[int, int] = {}
        self._stopped = False
        self.job_is_over = False

    def attempt(self, attempt_id: int, memory_bytes: int, load: Callable[[], Any]) -> bytes | None:
        """Return the pickled event, or None if the lease ended meanwhile."""
        if (link := self._link(attempt_id)) is None:
            return None
        stop_when(link.stop)
        try:
            event = run_attempt(attempt_id, partial(self._run, memory_bytes, load, link))
        finally:
            stop_when(None)
            with self._lock:
                self._ended.add(attempt_id)
                del self._links[attempt_id]
                self._progress.pop(attempt_id, None)
        self.clear_staging()
        return None if self._stopped else event

    def clear_staging(self) -> None:
        """Remove what stragglers staged after the driver had cleared up, or had died."""
        if self.job_is_over and self._job and self._job.output:
            self._job.output.abort()

    def exchange(self, messages: Sequence[tuple[int, Any]]) -> dict[int, int]:
        for attempt_id, message in messages:
            if link := self._link(attempt_id):
                link.post(message)
        return self._progress.copy()

    def read(self, path: str, offset: int, length: int) -> bytes:
        if os.path.dirname(path) not in self._served.get(self._results, ()):
            raise FileNotFoundError(path)
        return read_place(path, offset, length)

    def close(self, keep_results: bool = False) -> None:
        with self._lock:
            self._stopped = True
            for link in self._links.values():
                link.post(STOP)
            spaces = [self._work] if keep_results else [self._work, self._results]
            for space in spaces:
                for folder in self._served.pop(space, ()):
                    self._server.unregister(folder)
        for space in spaces:
            space.close()
        self._remote.close()

    def _link(self, attempt_id: int) -> Link | None:
        """A message may come before its attempt starts, or after it has ended."""
        with self._lock:
            if self._stopped or attempt_id in self._ended:
                return None
            report = partial(self._progress.__setitem__, attempt_id)
            return self._links.setdefault(attempt_id, Link(report))

    def _run(self, memory_bytes: int, load: Callable[[], Any], link: Link) -> Any:
        job = self._load_job()
        results = self._work if job.output else self._results
        with self._lock:
            if self._stopped:
                raise Stopped
            for space in {self._work, results} - self._served.keys():
                self._served[space] = list(space.folders)
                for folder in space.folders:
                    self._server.register(folder, self._secret)
        share = budget.share(self._config, memory_bytes, self._threads)
        url = self.grant.url
        site = Site(job, self._config, share, self._work, results, url, self._remote, True)
        return load().run(site, link)

    def _load_job(self) -> Job:
        with self._loading:
            try:
                self._job = self._job or pickle.loads(self._pickled_job)
            except ImportError as error:
                error.add_note(
                    f"on the Dask worker {get_worker().address}: install the module there, "
                    "or send it with client.upload_file"
                )
                raise
            return self._job


# Dask runs the next two as tasks, and the others beside its tasks.


def take_lease(job_name: str, secret: str, config: Config, job: bytes) -> Grant | None:
    if (host := get_worker().plugins.get(PLUGIN)) is None:
        return None
    key = get_worker().get_current_task()
    host.leases[key] = lease = _Lease(host, key, job_key(job_name), secret, config, job)
    return lease.grant


def attempt(
    grant: Grant, attempt_id: int, memory_bytes: int, task: bytes, shared_runs: bytes | None
) -> bytes | None:
    """A reducer's own `runs` are the changes to `shared_runs`."""

    def load() -> Any:
        loaded = pickle.loads(task)
        if shared_runs is not None:
            changes = loaded.runs
            loaded.runs = [changes.get(n, run) for n, run in enumerate(pickle.loads(shared_runs))]
        return loaded

    lease = _find(get_worker(), grant.key)
    return lease.attempt(attempt_id, memory_bytes, load) if lease and lease.grant == grant else None


async def exchange(key: str, messages: bytes, dask_worker: Any) -> dict[int, int]:
    """Deliver messages to attempts. Return how far each has got."""
    lease = _find(dask_worker, key)
    return await asyncio.to_thread(lambda: lease.exchange(pickle.loads(messages))) if lease else {}


async def end(key: str, keep_results: bool, dask_worker: Any) -> None:
    if lease := _find(dask_worker, key):
        lease.job_is_over = True
        await asyncio.to_thread(lease.close, keep_results)


async def read(key: str, path: str, offset: int, length: int, dask_worker: Any) -> bytes | None:
    try:
        lease = _find(dask_worker, key)
        return await asyncio.to_thread(lease.read, path, offset, length) if lease else None
    except FileNotFoundError:
        return None


def _find(worker: Any, key: str) -> _Lease | None:
    host: Host | None = worker.plugins.get(PLUGIN)
    return host.leases.get(key) if host else None
