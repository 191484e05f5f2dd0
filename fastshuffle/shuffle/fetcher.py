"""Gathers one reducer's segments: local ones where they lie, the others by fetching."""

import mmap
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from fastshuffle._core.interrupts import Stopped, check_interrupts
from fastshuffle.errors import ConfigError, ScratchError, ShuffleError
from fastshuffle.shuffle.fetch_queue import Fetch, FetchQueue
from fastshuffle.shuffle.merge_manager import MergeManager
from fastshuffle.shuffle.new_file import ScratchFile
from fastshuffle.shuffle.remote import Arriving, Backoff, Remote
from fastshuffle.shuffle.runs import Run, Segment, Selection, StoredRun, StoredSegment
from fastshuffle.shuffle.workspace import Workspace

DEFAULT_COPIES = 5
_COPY_BYTES = 256 << 10
_POLL_SECONDS = 0.05


class Fetcher:
    """Order: `offer` each map's run, from any thread and at any time; `gather`; `close`.

    `is_remote(run)` says which runs must be fetched through `remote`.
    """

    def __init__(
        self,
        workspace: Workspace,
        selection: Selection,
        count: int,
        remote: Remote | None = None,
        is_remote: Callable[[StoredRun], bool] = lambda run: False,
        copies: int = DEFAULT_COPIES,
    ) -> None:
        self._workspace, self._selection, self._count = workspace, selection, count
        self._remote, self._is_remote = remote, is_remote
        self._copies = workspace.config.parallel_copies or copies
        self._counters = workspace.tally.counters
        self._changed = threading.Condition()
        self._manager = MergeManager(workspace, self._changed)
        self._latest: dict[int, Run] = {}
        self._local: list[int] = []
        self._waiting = FetchQueue()
        self._threads: list[threading.Thread] = []
        self._failure: BaseException | None = None
        self._closed = False
        self._segments: list[Segment] = []

    def offer(self, number: int, run: Run) -> None:
        """Say where map `number`'s output is, or where it is now. It must hold the same."""
        with self._changed:
            if waiting := number in self._waiting:
                self._waiting.remove(number)
            if waiting or number not in self._latest:
                self._enqueue(number, run)
            self._latest[number] = run

    def gather(self) -> list[Segment]:
        """Wait for all segments, merging as needed. Return them in input order."""
        while True:
            check_interrupts()
            with self._changed:
                if self._failure:
                    raise self._failure
                local = [(number, self._latest[number]) for number in self._local]
                self._local.clear()
                merge = self._manager.due_merge() if self._remote else None
                self._start_threads()
                if not local and not merge:
                    if self._manager.delivered == self._count:
                        break
                    self._changed.wait(_POLL_SECONDS)
            for number, run in local:
                self._deliver(number, run.segment(self._selection))
            if merge:
                merge()
        self._stop_threads()
        self._segments = self._manager.finish()
        return self._segments

    def close(self) -> None:
        """Remove the files that fetching and merging made."""
        self._stop_threads()
        with self._changed:
            self._manager.discard()
        while self._segments:
            self._segments.pop().discard()

    def _enqueue(self, number: int, run: Run) -> None:
        if isinstance(run, StoredRun) and self._is_remote(run):
            self._waiting.put(Fetch(number, run))
        else:
            self._local.append(number)
        self._changed.notify_all()

    def _deliver(self, number: int, segment: Segment, reserved: bool = False) -> None:
        with self._changed:
            if self._closed:
                segment.discard()
                raise Stopped
            self._counters["REDUCE_SHUFFLE_BYTES"] += segment.size_bytes
            self._manager.deliver(number, segment, reserved)

    def _start_threads(self) -> None:
        while len(self._threads) < min(self._copies, len(self._waiting)):
            self._threads.append(
                threading.Thread(target=self._work, name="fastshuffle-fetcher", daemon=True)
            )
            self._threads[-1].start()
            self._counters["PEAK_PARALLEL_COPIES"] = len(self._threads)

    def _stop_threads(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        # One that is stuck in a transfer ends by itself, when that times out.
        deadline = time.monotonic() + 4 * _POLL_SECONDS
        while self._threads:
            self._threads.pop().join(max(0, deadline - time.monotonic()))

    def _work(self) -> None:
        try:
            while True:
                batch = self._take_batch()
                try:
                    self._fetch(batch)
                except (ConfigError, ScratchError):
                    raise
                except ShuffleError as error:
                    self._retry(batch, error)
        except Stopped:
            pass
        except BaseException as error:
            with self._changed:
                self._failure = self._failure or error
                self._changed.notify_all()

    def _wait(self, seconds: float | None = None) -> None:
        if not self._closed:
            self._changed.wait(seconds)
        if self._closed:
            raise Stopped

    def _take_batch(self) -> list[Fetch]:
        with self._changed:
            while self._closed or not (
                batch := self._waiting.take(self._manager.window(), self._copies)
            ):
                self._wait(_POLL_SECONDS / 5 if self._waiting else None)
            return batch

    def _retry(self, batch: list[Fetch], error: ShuffleError) -> None:
        """Put back what was not delivered. Give up on a lone output that is out of time."""
        with self._changed:
            self._counters["FAILED_SHUFFLE"] += 1
            for fetch in batch:
                if self._latest[fetch.number] is not fetch.run:
                    self._enqueue(fetch.number, self._latest[fetch.number])
                    continue
                fetch.backoff = fetch.backoff or Backoff(self._workspace.config.copy_backoff)
                if len(batch) == 1:
                    if (pause := fetch.backoff.next_pause(error)) is None:
                        raise fetch.run.output.lost(error) from error
                    fetch.not_before = time.monotonic() + pause
                self._waiting.put(fetch)

    def _locate(self, runs: Sequence[StoredRun]) -> list[StoredSegment]:
        """Fetch the index pages of all `runs` together, but hold only one run's at a time."""
        assert self._remote
        pages = [sorted(run.pages_for(self._selection.within(run))) for run in runs]
        wanted = [(run.output, *at) for run, own in zip(runs, pages, strict=True) for at in own]
        segments = []
        with closing(self._remote.ranges(wanted)) as reply:
            for run, own in zip(runs, pages, strict=True):
                data = {offset: bytearray(length) for offset, length in own}
                for page in data.values():
                    next(reply).readinto(page)
                segments.append(run.segment(self._selection, lambda at, _: bytes(data[at])))  # noqa: B023
        return segments

    def _fetch(self, batch: list[Fetch]) -> None:
        """Deliver the batch's segments, taking each off the batch once it has arrived."""
        assert self._remote
        segments = self._locate([fetch.run for fetch in batch])
        while segments:
            in_memory = self._reserve(segments)
            wanted = segments[: len(in_memory)]
            ranges = [(each.output, each.begin, each.size_bytes) for each in wanted if each.records]
            try:
                with closing(self._remote.ranges(ranges)) as reply:
                    while in_memory:
                        segment = segments[0]
                        if segment.records:
                            segment = self._receive(segment, next(reply), in_memory[0])
                        self._deliver(batch[0].number, segment, in_memory[0])
                        del batch[0], segments[0], in_memory[0], segment
            finally:
                with self._changed:
                    for unread, reserved in zip(segments, in_memory, strict=False):
                        if reserved:
                            self._manager.unreserve(unread)

    def _reserve(self, segments: Sequence[StoredSegment]) -> list[bool]:
        """Return, for the first few segments, whether each has room in memory or goes to disk."""
        answers: list[bool] = []
        with self._changed:
            for segment in segments:
                while (answer := bool(segment.records) and self._manager.reserve(segment)) is None:
                    if answers:
                        return answers
                    self._wait(_POLL_SECONDS)
                answers.append(answer)
        return answers

    def _receive(self, segment: StoredSegment, data: Arriving, in_memory: bool) -> StoredSegment:
        if in_memory:
            buffer = _allocate(segment.size_bytes)
            data.readinto(buffer)
            copy = segment.copied_to(buffer)
            copy.blocks().check()
            return copy
        file = ScratchFile(self._workspace.scratch, "fetched")
        path = file.write(_pieces(data, segment.size_bytes))
        try:
            copy = segment.copied_to(path)
            copy.blocks().check()
        except BaseException:
            file.remove()
            raise
        with self._changed:
            self._counters["SEGMENTS_FETCHED_TO_DISK"] += 1
        return copy


def _allocate(size: int) -> memoryview:
    """Large buffers bypass malloc, which would keep them after they are freed."""
    if size < _COPY_BYTES // 4:
        return memoryview(bytearray(size))
    populate = getattr(mmap, "MAP_POPULATE", 0)
    return memoryview(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANON | populate))


def _pieces(data: Arriving, size: int) -> Iterator[memoryview]:
    buffer = memoryview(bytearray(min(size, _COPY_BYTES)))
    for start in range(0, size, _COPY_BYTES):
        data.readinto(piece := buffer[: size - start])
        yield piece
