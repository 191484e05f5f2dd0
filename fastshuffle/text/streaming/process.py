"""One run of a mapper, combiner or reducer command, between our pipes.

A thread feeds the command while the task's own thread reads it. It shares a process group with a
guard, which kills the group when our end of a pipe closes. So not even SIGKILL leaves it running.
"""

import errno
import fcntl
import os
import select
import shutil
import signal
import subprocess
import sys
import termios
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from fastshuffle._core.interrupts import check_interrupts, stop_when
from fastshuffle.errors import TaskError
from fastshuffle.io.formats import Kind
from fastshuffle.io.pieces import InputFile, Piece
from fastshuffle.text.streaming.reporter import Reporter
from fastshuffle.text.streaming.splits import UNDECODED, whole_lines

Text = bytes | memoryview

_GUARD = ["/bin/sh", "-c", "read line; kill -KILL 0"]
_PIPE_BYTES = 512 << 10
_PLAIN_PIPE_BYTES = 64 << 10
# Hadoop buffers this much, so it does not mind a command that leaves less unread.
_UNREAD_BYTES = 128 << 10
_POLL_MILLISECONDS = 50
# After a small transfer, waiting lets the next one be large, even if the command flushes each line.
_NAP_SECONDS = 0.0005


class Command(NamedTuple):
    role: str
    text: str
    words: tuple[str, ...]
    timeout_seconds: float = 0  # Without progress. 0 is no limit.
    checks_status: bool = True
    retried: bool = False  # Whether any failure is worth another attempt, or only a signal.
    reporter_prefix: bytes = b"reporter:"


class Surroundings(NamedTuple):
    """What an attempt gives its commands. `place` names it in errors."""

    folder: str
    environment: dict[str, str]
    place: str
    counters: Counter[str]


def pipe_through(
    command: Command, around: Surroundings, lines: Iterator[Text], take: Callable[[Text], None]
) -> None:
    """Feed `lines` to `command`, and pass the lines that it prints to `take`, some at a time."""
    with ExitStack() as cleanup:
        child = _Child(command, around, cleanup)
        child.feed(lines, cleanup)
        for chunk in whole_lines(Piece(child, 0)):
            take(chunk.data)
        child.finish()


class _Child(InputFile):
    """A running command, whose standard output is read like a file."""

    def __init__(self, command: Command, around: Surroundings, cleanup: ExitStack) -> None:
        name = f"the output of the {command.role} `{command.text}`"
        super().__init__(name, None, Kind("bytes", None), UNDECODED)
        self._command, self._place = command, around.place
        self._reporter = Reporter(command.reporter_prefix, around.counters)
        self._stop = threading.Event()
        self._feed_error: BaseException | None = None
        self._fed_bytes = self._seen_bytes = 0
        self._last_progress = time.monotonic()
        try:
            # We keep the reading end too, to see how much the command leaves unread.
            self._unread, self._stdin = _pipe(cleanup)
            self._stdout, stdout = _pipe(cleanup)
            self._stderr, stderr = _pipe(cleanup, _PLAIN_PIPE_BYTES)
            self._guard = cleanup.enter_context(
                subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0, env={})
            )
            self._process = self._start(around, stdout, stderr)
        except OSError as error:
            raise self._failure(f"could not start: {error.strerror}") from None
        cleanup.callback(self._process.wait)
        cleanup.callback(self._kill)
        stdout.close()
        stderr.close()
        for ours in self._stdin, self._stdout, self._stderr:
            os.set_blocking(ours.fileno(), False)
        self._small_bytes = min(_capacity(self._stdin), _capacity(self._stdout)) // 16
        self._poll = select.poll()
        self._poll.register(self._stdout, select.POLLIN)
        self._poll.register(self._stderr, select.POLLIN)

    def feed(self, lines: Iterator[Text], cleanup: ExitStack) -> None:
        self._feeder = threading.Thread(target=self._feed, args=(lines,), daemon=True)
        self._feeder.start()
        cleanup.callback(self._feeder.join, 1)  # It may be stuck reading an input that is a pipe.
        cleanup.callback(self._stop.set)

    @contextmanager
    def open(self, decompress: bool = True) -> Iterator[tuple[Any, Any]]:
        yield self, None

    def readinto(self, buffer: memoryview) -> int:
        self._last_progress = time.monotonic()  # The time since the last call was ours.
        while True:
            self._wait(_POLL_MILLISECONDS)
            count: int | None = self._stdout.readinto(buffer)
            if count is not None:
                if 0 < count < min(self._small_bytes, len(buffer)):
                    time.sleep(_NAP_SECONDS)
                return count
            if self._process.poll():  # What it started may hold its output open for ever.
                self._kill()

    def finish(self) -> None:
        """Wait for the command, whose output has ended, and raise if it failed."""
        self._poll.unregister(self._stdout)
        while self._process.poll() is None:
            self._wait(1)
        self._kill()
        while self._read_stderr():
            pass
        self._reporter.finish()
        if not self._command.checks_status:
            while self._leaves_input():  # The next partition starts where this one's lines end.
                pass
        elif (status := self._process.returncode) < 0:
            name = signal.strsignal(-status)
            raise self._failure(f"was killed by signal {-status} ({name})", retry=True)
        elif status:
            raise self._failure(f"ended with exit status {status}")
        elif self._leaves_input():
            raise self._failure("ended with exit status 0 before it had read its input")

    def _start(self, around: Surroundings, stdout: Any, stderr: Any) -> "subprocess.Popen[bytes]":
        name, *arguments = self._command.words
        path = around.environment.get("PATH", os.defpath)
        near = os.path.join(around.folder, name)
        program = shutil.which(near) or shutil.which(name, path=path) or near
        if not os.path.exists(program):
            raise FileNotFoundError(0, f"there is no {name} in the task's folder or on PATH")

        def start(*words: str) -> "subprocess.Popen[bytes]":
            return subprocess.Popen(
                [*words, *arguments],
                stdin=self._unread,
                stdout=stdout,
                stderr=stderr,
                cwd=around.folder,
                env=around.environment,
                process_group=self._guard.pid,
            )

        try:
            return start(os.path.abspath(program))
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            return start("/bin/sh", os.path.abspath(program))  # As Java runs a script without #!.

    def _kill(self) -> None:
        # The guard is not reaped before this, so the group's number cannot have been reused.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._process.kill()  # It may have left the group.

    def _feed(self, lines: Iterator[Text]) -> None:
        stop_when(self._stop)
        try:
            poll = select.poll()
            poll.register(self._stdin, select.POLLOUT)
            for chunk in lines:
                rest = memoryview(chunk)
                while rest:
                    check_interrupts()
                    count = self._stdin.write(rest) or 0
                    self._fed_bytes += count
                    if rest := rest[count:]:
                        if 0 < count < self._small_bytes:
                            time.sleep(_NAP_SECONDS)
                        poll.poll(_POLL_MILLISECONDS)
            self._stdin.close()
        except BaseException as error:
            self._feed_error = error

    def _wait(self, milliseconds: int) -> None:
        """Wait a little for output, see to standard error, and raise if it is time to give up."""
        check_interrupts()
        if self._feed_error:
            raise self._feed_error
        ready = dict(self._poll.poll(milliseconds))
        if self._stderr.fileno() in ready:
            self._read_stderr()
        limit = self._command.timeout_seconds
        if not limit or self._stdout.fileno() in ready:
            return
        answer = fcntl.ioctl(self._unread, termios.FIONREAD, bytes(4))
        waiting_bytes = int.from_bytes(answer, sys.byteorder)
        seen_bytes = self._fed_bytes - waiting_bytes
        starved = not waiting_bytes and not self._stdin.closed
        if starved or seen_bytes != self._seen_bytes:
            self._seen_bytes, self._last_progress = seen_bytes, time.monotonic()
        elif time.monotonic() - self._last_progress > limit:
            self._reporter.finish()
            raise self._failure(
                f"was stopped after {limit:g} s in which it read, printed and reported nothing "
                "(mapreduce.task.timeout)"
            )

    def _read_stderr(self) -> bool:
        if self._reporter.ended:
            return False
        data = self._stderr.read(_PLAIN_PIPE_BYTES)
        if data == b"":
            self._poll.unregister(self._stderr)
            self._reporter.finish()
        elif data and self._reporter.add(data):
            self._last_progress = time.monotonic()
        return bool(data)

    def _leaves_input(self) -> bool:
        """Read on where the command stopped, so that timing has no say in the answer."""
        poll, left_bytes = select.poll(), 0
        poll.register(self._unread, select.POLLIN)
        while left_bytes <= _UNREAD_BYTES:
            check_interrupts()
            if self._feed_error:
                raise self._feed_error
            if poll.poll(_POLL_MILLISECONDS):
                if not (data := self._unread.read(_UNREAD_BYTES)):
                    return False
                left_bytes += len(data)
        return True

    def _failure(self, what: str, retry: bool = False) -> TaskError:
        command = self._command
        error = TaskError(f"the {command.role} `{command.text}` {what}")
        error.add_note(f"in {self._place}")
        for line in self._reporter.last_words():
            error.add_note(line)
        error.retry = retry or command.retried  # type: ignore[attr-defined]
        return error


def _pipe(cleanup: ExitStack, size_bytes: int = _PIPE_BYTES) -> tuple[Any, Any]:
    reading, writing = os.pipe()
    with suppress(OSError, AttributeError):  # Linux alone allows it, and only up to a quota.
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, size_bytes)
    return (
        cleanup.enter_context(open(reading, "rb", buffering=0)),
        cleanup.enter_context(open(writing, "wb", buffering=0)),
    )


def _capacity(pipe: Any) -> int:
    if hasattr(fcntl, "F_GETPIPE_SZ"):
        return fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)
    return _PLAIN_PIPE_BYTES
