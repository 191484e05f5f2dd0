"""The driver's side: follows workers as they come and go, and pins each attempt to one.

Dask's own retries would not bring back a dead worker's files, so the driver does all retrying.
Calls to the cluster run in the background, and their answers are handled in `wait`.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pickle import loads
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from distributed import Client

from fastshuffle._core.classes import dumps
from fastshuffle.config import Config
from fastshuffle.errors import ConfigError, TaskError
from fastshuffle.io.paths import is_per_process
from fastshuffle.io.sink import Output, Part
from fastshuffle.job.cluster import host
from fastshuffle.job.cluster.members import (
    Member,
    ask_for_workers,
    died_running,
    first_members,
    in_background,
    member_of,
    on_worker,
    result_of,
    slots_for,
)
from fastshuffle.job.cluster.results import ResultRemote
from fastshuffle.job.executor import POLL_SECONDS, Executor
from fastshuffle.job.footprint import Footprint
from fastshuffle.job.job import Job
from fastshuffle.job.link import Event
from fastshuffle.job.progress import Progress
from fastshuffle.job.tasks import ReduceTask, Task
from fastshuffle.shuffle import budget
from fastshuffle.shuffle.auth import new_secret

WIRE_CODEC = "zstd"  # As fast as lz4 in `python -m bench.codec_sizes`, and a third smaller.
_ROLL_CALL_SECONDS = 0.25
_FEW_RUNS = 64  # Up to this many travel with each reducer.
_CLEANUP_SECONDS = 10


class _Attempt(NamedTuple):
    member: Member
    phase: str
    number: int
    future: Any


class Cluster(Executor):
    def __init__(
        self, config: Config, progress: Progress, client: Any, measure: Callable[[int], Footprint]
    ) -> None:
        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise ConfigError(f"client must be an open, blocking distributed.Client: {client!r}")
        if config.workers == 0:
            raise ConfigError("workers=0 runs a job in this process, so it takes no client")
        self.config = config = replace(config, codec=config.codec or WIRE_CODEC)
        self._client = client
        self._name = os.urandom(8).hex()
        self._serials = count()
        first = first_members(client, config)
        slots = slots_for(first, config)
        self._footprint = measure(min(each.share_bytes(config, slots) for each in first))
        first = [each.bearing(self._footprint) for each in first]
        slots = slots_for(first, config)
        share = budget.share(config, min(each.attempt_bytes(config, slots) for each in first))
        super().__init__(config, share, slots, progress)
        self._secret = new_secret()
        self.result_remote = self._remote = ResultRemote(client, self._secret, config.copy_backoff)
        self._members = {member.address: member for member in first}
        self._free: deque[Member] = deque()  # A member once for each of its idle threads.
        self._posted: set[Member] = set()
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._awaited: set[futures.Future[Any]] = set()
        self._next_roll_call = 0.0
        self._demand: Any = None
        self._sign_of_life: Any = None
        self._shared_runs: tuple[Sequence[Any], Any] = (), None
        self._job = b""
        self._output: Output | None = None

    def open(self, job: Job) -> None:
        try:
            self._job = dumps(job)
        except Exception as error:
            raise ConfigError(
                f"the job's functions cannot be sent to workers ({error}): "
                "make what they use inside them"
            ) from error
        self._output = job.output
        self._client.register_plugin(host.Host())
        if job.output:
            self._sign_of_life = self._client.submit(bool, key=host.job_key(self._name), priority=2)
        for member in self._members.values():
            self._ask_for_lease(member)

    def has_room(self) -> bool:
        return bool(self._free) and len(self._running) < self.slots

    def submit(self, attempt_id: int, task: Task) -> None:
        if task.in_caller:
            raise ConfigError(f"{task} can only run in this process, so it takes no client")
        self._submit(attempt_id, task)

    def post(self, attempt_id: int, message: Any) -> None:
        if attempt := self._running.get(attempt_id):
            attempt.member.unsent.append((attempt_id, message))
            self._posted.add(attempt.member)

    def wait(self) -> Event | None:
        if self._events.empty():
            if self._client.status != "running":
                raise TaskError("the Dask client closed, or lost its scheduler, during the job")
            if time.monotonic() >= self._next_roll_call:
                self._next_roll_call = float("inf")
                self._when(in_background(self._client, self._client.nthreads), Cluster._roll_call)
            self._send_posts()
            with suppress(Empty):
                answer, handle, arguments = self._answers.get(timeout=POLL_SECONDS)
                self._awaited.discard(answer)
                handle(self, answer, *arguments)
        return None if self._events.empty() else self._events.get()

    def commit(self, output: Output, parts: list[Part], part_count: int) -> Output:
        if is_per_process(output.target):
            return super().commit(output, parts, part_count)
        # Even in a store a second try is safe: it first checks that the parts are as staged.
        for attempt_id in range(-self.config.max_attempts, 0):
            while not self.has_room():
                self.wait()
            self._submit(attempt_id, host.Commit(output, parts, part_count))
            while not (event := self.wait()) or event.attempt_id != attempt_id:
                pass
            if event.kind == "done":
                return event.detail  # type: ignore[no-any-return]
            if event.kind == "failed":
                raise event.detail
        raise TaskError(f"{output.target} could not be committed: {event.detail}")  # type: ignore[union-attr]

    def close(self, keep_work: bool = False) -> None:
        try:
            self._end(keep_results=True)
            if self._output:
                self._output.abort()  # A disowned reducer may have staged a part since the commit.
        finally:
            while self._awaited:
                self._awaited.pop().cancel()
            self._running.clear()
            self._shared_runs, self._demand, self._sign_of_life = ((), None), None, None
            super().close(keep_work)

    def release(self) -> None:
        try:
            self._end(keep_results=False)
        finally:
            while self._members:
                self._members.popitem()[1].lease = None
            self._remote.close()
            super().release()

    def _key(self, kind: str) -> str:
        # Dask's dashboard groups tasks by what comes before the hexadecimal part.
        return f"fastshuffle-{kind}-{self._name}{next(self._serials):016x}"

    def _when(self, answer: futures.Future[Any], handle: Callable[..., None], *rest: Any) -> None:
        """Have `wait` call the method `handle`. Unbound, so that a dropped Result frees us."""
        answers = self._answers

        def pass_on(done: futures.Future[Any]) -> None:
            if not done.cancelled():
                answers.put((done, handle, rest))

        self._awaited.add(answer)
        answer.add_done_callback(pass_on)

    def _pin(self, member: Member, key: str, priority: int, *call: Any) -> Any:
        return self._client.submit(*call, key=key, workers=[member.address], priority=priority)

    def _ask_for_lease(self, member: Member) -> None:
        member.key = key = self._key("lease")
        call = host.take_lease, self._name, self._secret, self.config, self._job
        member.lease = self._pin(member, key, 2, *call)
        self._when(result_of(self._client, member.lease), Cluster._granted, member)

    def _granted(self, answer: futures.Future[Any], member: Member) -> None:
        if self._members.get(member.address) is not member:
            return
        if (grant := answer.result()) is None:
            self._drop(member)
            return
        member.grant = grant
        self._remote.members[grant.url] = member
        self._free.extend([member] * member.threads)

    def _roll_call(self, answer: futures.Future[Any]) -> None:
        self._next_roll_call = time.monotonic() + max(_ROLL_CALL_SECONDS, len(self._members) / 500)
        try:
            present = answer.result()
        except Exception as error:
            raise TaskError(f"lost the Dask scheduler during the job: {error}") from error
        for address in self._members.keys() - present.keys():
            member = self._members[address]
            sent = [self._running[attempt_id].future.key for attempt_id in member.attempts]
            self._drop(member, died_running(self._client, address, sent))
        if present.keys() - self._members.keys():
            for address, facts in self._client.scheduler_info(n_workers=-1)["workers"].items():
                if address not in self._members:
                    member = member_of(address, facts, self.config).bearing(self._footprint)
                    self._members[address] = member
                    self._ask_for_lease(member)
        self.slots = slots_for(self._members.values(), self.config)
        if self._members:
            self._demand = None
        elif self._demand is None:
            self._demand = ask_for_workers(self._client)
        elif self._demand.status == "error":
            self._demand.result()
        if self._progress.enabled:
            self._posted.update(member for member in self._members.values() if member.attempts)

    def _drop(self, member: Member, suspects: Collection[str] = ()) -> None:
        """Give up a worker's files and attempts. If it is still there, it joins anew.

        Only the attempts with a key in `suspects` count as failures: others may never have begun.
        """
        del self._members[member.address]
        member.lease = None
        self._free = deque(each for each in self._free if each is not member)
        self._posted.discard(member)
        if member.grant:
            self._events.put(Event(0, "site lost", member.grant.url))
        while member.attempts:
            attempt = self._running.pop(attempt_id := member.attempts.pop())
            kind = "died" if attempt.future.key in suspects else "displaced"
            self._events.put(Event(attempt_id, kind, f"its worker {member.address} was lost"))

    def _submit(self, attempt_id: int, task: Any) -> None:
        member, shared = self._free.popleft(), None
        if isinstance(task, ReduceTask) and len(task.runs) > _FEW_RUNS:
            changes, shared = self._share(task.runs, member)
            task = replace(task, runs=changes)
        memory_bytes = member.attempt_bytes(self.config, self.slots)
        call = host.attempt, member.grant, attempt_id, memory_bytes, dumps(task), shared
        # Maps go first: a reducer may hold its thread until they are done.
        future = self._pin(member, self._key(task.phase), int(task.phase == "map"), *call)
        self._running[attempt_id] = _Attempt(member, task.phase, task.number, future)
        member.attempts.add(attempt_id)
        self._when(result_of(self._client, future), Cluster._ended, attempt_id)

    def _share(self, runs: Sequence[Any], member: Member) -> tuple[Any, Any]:
        """Return how `runs` differ from a copy that workers pass to each other, and that copy."""
        base, future = self._shared_runs
        pairs = () if runs is base else enumerate(zip(runs, base, strict=False))
        changes = {number: run for number, (run, old) in pairs if run is not old}
        if future is None or len(changes) > len(runs) // 8:
            key, place = self._key("index"), [member.address]
            future = self._client.submit(
                bytes, dumps(runs), key=key, workers=place, allow_other_workers=True, priority=2
            )
            self._shared_runs, changes = (runs, future), {}
        return changes, future

    def _ended(self, answer: futures.Future[Any], attempt_id: int) -> None:
        if (attempt := self._running.get(attempt_id)) is None:
            return
        member = attempt.member
        if (event := answer.result()) is None:
            self._drop(member, () if attempt.future.status == "finished" else [attempt.future.key])
            return
        del self._running[attempt_id]
        member.attempts.remove(attempt_id)
        self._free.append(member)
        self._events.put(loads(event))

    def _send_posts(self) -> None:
        """Send each member's messages together, one call at a time so that they stay in order."""
        for member in [member for member in self._posted if not member.exchanging]:
            self._posted.remove(member)
            messages, member.unsent, member.exchanging = member.unsent, [], True
            answer = on_worker(self._client, member, host.exchange, dumps(messages))
            self._when(answer, Cluster._exchanged, member, messages)

    def _exchanged(self, answer: futures.Future[Any], member: Member, messages: Any) -> None:
        member.exchanging = False
        if self._members.get(member.address) is not member:
            return
        try:
            progress = answer.result()
        except OSError:  # Try until the roll call misses it.
            member.unsent[:0] = messages
            self._posted.add(member)
            return
        for attempt_id, done in progress.items():
            if attempt := self._running.get(attempt_id):
                self._progress.update(attempt.phase, attempt.number, done)

    def _end(self, keep_results: bool) -> None:
        """Free files now. A worker that does not answer frees them when its lease goes."""
        if self._client.status != "running" or not self._members:
            return
        with suppress(OSError):
            present = in_background(self._client, self._client.nthreads).result(_CLEANUP_SECONDS)
            members = [member for member in self._members.values() if member.address in present]
            calls = [on_worker(self._client, each, host.end, keep_results) for each in members]
            futures.wait(calls, _CLEANUP_SECONDS)
