"""Where sorted lines go: standard output, a device, or a file that appears whole or not at all."""

import fcntl
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any

from fastshuffle.config import Config
from fastshuffle.errors import OutputError
from fastshuffle.io.assembly import AtOffsets, InTurn, write_all
from fastshuffle.io.parts import Part, writing
from fastshuffle.io.paths import is_url, open_file
from fastshuffle.io.pieces import InputFile
from fastshuffle.io.pipes import widen
from fastshuffle.io.sink import Output
from fastshuffle.job.repair import Made, repairing
from fastshuffle.shuffle.scratch import Scratch


def deliver(
    write: Callable[[AtOffsets | InTurn], Made],
    files: Sequence[InputFile],
    target: str | None,
    config: Config,
    sized: bool,
    hold_bytes: int,
) -> Made:
    """Have `write` sort `files` into `target`, and again if a spill is damaged and they allow it.

    `sized` says that parts will know their sizes. `hold_bytes` is for those that wait.
    """
    versions = list(map(_version, files))
    opened = partial(_destination, target, config, sized, hold_bytes)

    def can_repeat() -> bool:
        return None not in versions and versions == list(map(_version, files))

    def write_anew(_: int) -> Made:
        with opened() as assembly:
            return write(assembly)

    if target not in (None, "/dev/stdout") and not _output(target or "").is_stream:
        return repairing(write_anew, can_repeat, config.max_attempts)
    with opened() as stream:  # It cannot take back what it was given.
        return repairing(
            lambda _: write(stream), lambda: can_repeat() and stream.rewind(), config.max_attempts
        )


def _version(file: InputFile) -> object:
    """Return what changes when `file` does, or None if it cannot be read again."""
    if is_url(file.path):
        return file.path
    with suppress(OSError):
        status = os.stat(file.path)
        return None if file.is_pipe else (status.st_ino, status.st_size, status.st_mtime_ns)
    return None


@contextmanager
def _destination(
    target: str | None, config: Config, sized: bool, hold_bytes: int
) -> Iterator[AtOffsets | InTurn]:
    with ExitStack() as stack:
        name, compression = target or "standard output", None
        if target is None or target == "/dev/stdout":
            with writing(name):
                file = stack.enter_context(open(1, "wb", buffering=0, closefd=False))
        else:
            output = _output(target)
            compression = output.compression
            file = stack.enter_context(_opened(output, config))
        if target and is_url(target):
            assembly: AtOffsets | InTurn = InTurn(file.write, name, hold_bytes, compression)
        elif sized and not compression and _takes_offsets(file.fileno()):
            assembly = AtOffsets(file.fileno(), name)
        else:
            widen(file.fileno())
            assembly = InTurn(partial(write_all, file.fileno()), name, hold_bytes, compression)
        with closing(assembly):
            yield assembly
            assembly.finish()


def _output(target: str) -> Output:
    if target.endswith("/") or os.path.isdir(target):
        raise OutputError(f"cannot write {target}: it is a folder")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise OutputError(f"cannot write {target}: Permission denied")
    return Output(f"./{target}" if target.startswith("~") else target, "lines", overwrite=True)


@contextmanager
def _opened(output: Output, config: Config) -> Iterator[Any]:
    if output.is_stream:
        with writing(output.target), open(output.target, "ab", buffering=0) as device:
            yield device
        return
    with closing(Scratch.of(config)) as scratch:
        try:
            if not is_url(output.staging):
                scratch.guard(output.staging)
            path = output.part_path(0, "sorted")
            with writing(output.target), open_file(path, "wb") as file:
                yield file
                size_bytes = file.tell()
            output.commit([Part(0, path, size_bytes)], 1)
        finally:
            output.abort()


def _takes_offsets(descriptor: int) -> bool:
    appends = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
    return stat.S_ISREG(os.fstat(descriptor).st_mode) and not appends
