"""The driver's view of the workers, and its calls to them."""

import asyncio
import logging
import os
from collections.abc import Callable, Collection
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field
from inspect import isawaitable
from typing import Any

from distributed import KilledWorker

from fastshuffle.config import Config
from fastshuffle.errors import ConfigError
from fastshuffle.job.cluster.host import Grant
from fastshuffle.job.footprint import Footprint, least_task_bytes
from fastshuffle.shuffle.budget import MIB, MIN_WORKER_BYTES

# Dask pauses a worker at 80% of its limit. Its own code and the user's objects need room too.
_LIMIT_SHARE = 0.5
_PAUSE_SHARE = 0.8
_WORKER_OWN_BYTES = 200 * MIB
_UNLIMITED_THREAD_BYTES = 256 * MIB


@dataclass(eq=False)
class Member:
    address: str
    threads: int
    thread_bytes: int  # What one attempt may use of the worker's memory limit.
    footprint: Footprint = Footprint(0, 0)  # noqa: RUF009
    key: str = ""
    lease: Any = None  # Its Dask future.
    grant: Grant | None = None
    attempts: set[int] = field(default_factory=set)
    unsent: list[tuple[int, Any]] = field(default_factory=list)
    exchanging: bool = False

    def share_bytes(self, config: Config, slots: int) -> int:
        return min(self.thread_bytes, int(config.memory or 1 << 62) // slots)

    def attempt_bytes(self, config: Config, slots: int) -> int:
        """Return what is left of an attempt's share for its buffers."""
        share_bytes, tasks = self.share_bytes(config, slots), min(self.threads, slots)
        left_bytes = self.footprint.left_for_each(share_bytes * tasks, tasks)
        return max(left_bytes, least_task_bytes(config, share_bytes))

    def bearing(self, footprint: Footprint) -> "Member":
        """Return it with only the threads that its memory can feed, beside `footprint`."""
        usable_bytes, threads = self.thread_bytes * self.threads, self.threads
        while threads > 1 and footprint.starves(usable_bytes, threads):
            threads -= 1
        return Member(self.address, threads, usable_bytes // threads, footprint)


def member_of(address: str, facts: dict[str, Any], config: Config) -> Member:
    """Make a member from what the scheduler says of a worker."""
    threads, limit = facts["nthreads"], facts["memory_limit"]
    if not limit:
        return Member(address, threads, max(_UNLIMITED_THREAD_BYTES, int(config.sort_buffer or 0)))
    usable = int(min(limit * _LIMIT_SHARE, limit * _PAUSE_SHARE - _WORKER_OWN_BYTES))
    thread_bytes = max(usable // threads, MIN_WORKER_BYTES // 4)
    if int(config.sort_buffer or 0) > thread_bytes:
        raise ConfigError(
            f"sort_buffer ({config.sort_buffer} bytes) is more than the {thread_bytes} bytes that "
            f"each thread of the worker {address} can spare from its memory limit"
        )
    return Member(address, threads, thread_bytes)


def first_members(client: Any, config: Config) -> list[Member]:
    """Wait until the cluster has a worker."""
    while not (workers := client.scheduler_info(n_workers=-1)["workers"]):
        ask_for_workers(client).result()
    return [member_of(address, facts, config) for address, facts in workers.items()]


def died_running(client: Any, address: str, sent: Collection[str]) -> Collection[str]:
    """Return the keys of the tasks that a departed worker had, unless it was asked to leave.

    A scheduler may keep no log. Then all that were `sent` to the worker are suspects.
    """
    for _, event in reversed(client.get_events(address)):
        if isinstance(event, dict) and event.get("action") == "remove-worker":
            return () if event.get("expected") else event.get("processing-tasks", sent)
    return sent


def ask_for_workers(client: Any) -> Any:
    """Submit a task that any worker may run, which makes an adaptive cluster grow."""
    logging.getLogger("fastshuffle").warning("The Dask cluster has no workers: waiting for one")
    return client.submit(os.getpid, pure=False)


def slots_for(members: Collection[Member], config: Config) -> int:
    limits = [sum(member.threads for member in members), config.workers or 1 << 30]
    if config.memory:
        taken_bytes = max((member.footprint.taken_bytes(1) for member in members), default=0)
        task_bytes = int(config.sort_buffer or MIN_WORKER_BYTES) + taken_bytes
        limits.append(int(config.memory) // task_bytes)
    return max(1, min(limits))


def in_background(client: Any, call: Callable[[], Any]) -> Future[Any]:
    """Run `call` on the client's event loop, where the client's methods give awaitables."""

    async def run() -> Any:
        answer = call()
        return await answer if isawaitable(answer) else answer

    return asyncio.run_coroutine_threadsafe(run(), client.loop.asyncio_loop)


def result_of(client: Any, task: Any) -> Future[Any]:
    """Give the result of a Dask future, or None if Dask dropped its task."""

    async def result() -> Any:
        with suppress(KilledWorker, CancelledError):
            return await task

    return in_background(client, result)


def on_worker(client: Any, member: Member, function: Any, *arguments: Any) -> Future[Any]:
    """Call a function of `host` for this member's lease, without waiting for a free thread."""

    async def run() -> Any:
        answers = await client.run(function, member.key, *arguments, workers=[member.address])
        return answers[member.address]

    return in_background(client, run)
