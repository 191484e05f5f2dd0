"""Makes one file, or stream, of numbered parts that several threads produce at once.

Parts are numbered from 0 without gaps, and none starts before those below it have.
"""

import io
import os
import select
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from itertools import accumulate
from typing import Any

from fastshuffle._core.files import reserve
from fastshuffle._core.interrupts import check_interrupts, stop_when
from fastshuffle.io.compression import compressing
from fastshuffle.io.parts import writing

# Fills a buffer with the next bytes of a part. Returns their number, and 0 at the end.
Producer = Callable[[memoryview], int]

# Fits the processor's cache, and fills the page cache in large pieces.
BLOCK_BYTES = 256 << 10
_LEADER_BLOCKS = 4
_THREAD_WORTHY_BYTES = 4 << 20
_MAX_MOVERS = 4  # Most file systems let one thread at a time write to a file.
_POLL_SECONDS = 0.05


def write_at(descriptor: int, offset: int, size_bytes: int, produce: Producer) -> int:
    """Write a part of a known size into a file. Return how many bytes it really had."""
    reserve(descriptor, offset, size_bytes)
    block = memoryview(bytearray(min(BLOCK_BYTES, size_bytes + 1)))
    at = offset
    while count := produce(block[: BLOCK_BYTES - at % BLOCK_BYTES]):
        check_interrupts()
        data = block[:count]
        while data:
            done = os.pwrite(descriptor, data, at)
            data, at = data[done:], at + done
    return at - offset


def append_all(path: str, pieces: Sequence[tuple[str, int]]) -> None:
    """Move files, each from an offset on, to the end of the file `path`, several at a time."""
    sizes = [os.path.getsize(source) - start for source, start in pieces]

    def move(piece: tuple[str, int], size_bytes: int, offset: int) -> None:
        with open(piece[0], "rb", buffering=0) as source:
            source.seek(piece[1])
            write_at(sink.fileno(), offset, size_bytes, source.readinto)
        os.unlink(piece[0])

    with open(path, "r+b", buffering=0) as sink, ExitStack() as stack:
        each: Callable[..., Any] = map
        if sum(sizes) > _THREAD_WORTHY_BYTES:
            from concurrent.futures import ThreadPoolExecutor

            stop, count = threading.Event(), min(os.cpu_count() or 1, _MAX_MOVERS)
            pool = ThreadPoolExecutor(count, initializer=stop_when, initargs=(stop,))
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(stop.set)
            each = pool.map
        list(each(move, pieces, sizes, accumulate(sizes, initial=sink.seek(0, os.SEEK_END))))


def write_all(descriptor: int, data: Any) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def _wait(changed: threading.Condition, ready: Callable[[], Any]) -> None:
    while not changed.wait_for(ready, _POLL_SECONDS):
        check_interrupts()


class AtOffsets:
    """For parts that know their sizes: each is written straight to its place in the file."""

    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor, self._name = descriptor, name
        self._offsets = [os.lseek(descriptor, 0, os.SEEK_CUR)]
        self._changed = threading.Condition()

    def write_part(self, number: int, produce: Producer, size_bytes: int) -> None:
        with self._changed:
            _wait(self._changed, lambda: len(self._offsets) > number)
            self._offsets.append(self._offsets[number] + size_bytes)
            self._changed.notify_all()
        with writing(self._name):
            written = write_at(self._descriptor, self._offsets[number], size_bytes, produce)
        if written != size_bytes:
            raise AssertionError(f"part {number} has {written} bytes, not {size_bytes}")

    def rewind(self) -> bool:
        """Get ready for the same bytes again, in any parts. No part may be under way."""
        del self._offsets[1:]
        return True

    def finish(self) -> None:
        os.lseek(self._descriptor, self._offsets[-1], os.SEEK_SET)

    def close(self) -> None:
        pass


class InTurn:
    """For any parts: each waits in memory for its turn, and one thread writes them out.

    Once they hold `hold_bytes` between them, only the part being written goes on. Nothing waits
    for that thread after a failure, since a pipe can block it for ever.
    """

    def __init__(
        self, write: Callable[[Any], Any], name: str, hold_bytes: int, compression: str | None
    ) -> None:
        self._write, self._name, self._compression = write, name, compression
        self._room_bytes = hold_bytes
        self._queues: dict[int, deque[Any]] = defaultdict(deque)  # None ends a part.
        self._spare: list[Any] = []  # Fresh memory is dear.
        self._leader = 0
        self._given_bytes = self._written_bytes = 0  # They differ after `rewind`.
        self._failure: BaseException | None = None
        self._closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._drain, name="fastshuffle-writer", daemon=True).start()

    def write_part(self, number: int, produce: Producer) -> None:
        if self._compression:
            self._write_compressed(number, produce, self._compression)
        else:
            while count := produce(block := self._spare_block()):
                self._put(number, block[:count])
            self._spare.append(block.obj)
        self._put(number, None)

    def _write_compressed(self, number: int, produce: Producer, compression: str) -> None:
        packed = io.BytesIO()
        member = compressing(packed, compression)
        block = memoryview(bytearray(BLOCK_BYTES))
        with closing(member):
            member.write(b"")
            while count := produce(block):
                member.write(block[:count])
                self._put(number, packed.getvalue())
                packed.seek(0)
                packed.truncate()
        self._put(number, packed.getvalue())

    def _put(self, number: int, data: bytes | memoryview | None) -> None:
        with self._changed:
            queue = self._queues[number]

            def may_go_on() -> bool:
                leads = number == self._leader and len(queue) < _LEADER_BLOCKS
                return leads or self._room_bytes > 0 or not data

            self._wait(may_go_on)
            queue.append(data)
            self._room_bytes -= _held_bytes(data)
            self._changed.notify_all()

    def rewind(self) -> bool:
        """Get ready for the same bytes again, in any parts, and leave out those already written.

        No part may be under way. Return whether it can be done: other parts compress differently.
        """
        with self._changed:
            self._wait(lambda: not self._queues[self._leader])
            for queue in self._queues.values():
                self._room_bytes += sum(map(_held_bytes, queue))
                queue.clear()
            self._leader = self._given_bytes = 0
            return not (self._compression and self._written_bytes)

    def finish(self) -> None:
        """Wait until the parts, which must all be complete, have been written."""
        with self._changed:
            self._wait(lambda: not any(self._queues.values()))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _wait(self, ready: Callable[[], bool]) -> None:
        _wait(self._changed, lambda: self._failure or ready())
        if self._failure:
            raise self._failure

    def _spare_block(self) -> memoryview:
        with self._changed:
            return memoryview(self._spare.pop() if self._spare else bytearray(BLOCK_BYTES))

    def _drain(self) -> None:
        try:
            while self._write_next():
                pass
        except BaseException as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _write_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._queues[self._leader] or self._closed)
            if self._closed:
                return False
            queue = self._queues[self._leader]
        if data := queue[0]:
            if fresh := data[self._written_bytes - self._given_bytes :]:
                with writing(self._name):
                    self._write(fresh)
            self._given_bytes += len(data)
            self._written_bytes += len(fresh)
        with self._changed:
            queue.popleft()
            self._room_bytes += _held_bytes(data)
            self._leader += data is None
            if isinstance(data, memoryview):
                self._spare.append(data.obj)
            self._changed.notify_all()
        return True


def _held_bytes(data: bytes | memoryview | None) -> int:
    return BLOCK_BYTES if isinstance(data, memoryview) else len(data or b"")
