"""A file that is being written, and what becomes of it when its disk is full."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress
from io import FileIO
from typing import Any

from fastshuffle.errors import OutputError, ScratchError
from fastshuffle.shuffle.scratch import NO_ROOM, Scratch

_COPY_BYTES = 1 << 20


class NewFile:
    """A file at a fixed path, on its way to being `target`."""

    def __init__(self, path: str, target: str) -> None:
        self.path, self._target = path, target
        self._process = os.getpid()

    def name(self) -> str:
        """Return the path to create."""
        return self.path

    def move(self, cause: OSError, size_bytes: int) -> tuple[str, int]:
        """After a failed write, give the path and descriptor to go on with, or raise."""
        raise self.failure(cause, size_bytes)

    def failure(self, cause: OSError, size_bytes: int) -> Exception:
        failure = self._explain(cause, size_bytes)
        failure.__cause__ = cause
        return failure

    def remove(self) -> None:
        if self.path and self._process == os.getpid():  # A forked child leaves it to its parent.
            with suppress(OSError):
                os.unlink(self.path)

    def _explain(self, cause: OSError, size_bytes: int) -> Exception:
        return OutputError(f"cannot write {self._target} past byte {size_bytes}: {cause.strerror}")


class ScratchFile(NewFile):
    """A file in scratch space, named at first use. It moves on from a folder that fails."""

    def __init__(self, scratch: Scratch, kind: str) -> None:
        super().__init__("", "")
        self._scratch, self._kind = scratch, kind
        self._failed: list[str] = []

    def name(self) -> str:
        self.path = self._scratch.new_path(self._kind)
        return self.path

    def move(self, cause: OSError, size_bytes: int) -> tuple[str, int]:
        self._failed.append(os.path.dirname(self.path))
        for folder in self._scratch.folders:
            if folder not in self._failed:
                path = f"{folder}/{os.path.basename(self.path)}"
                try:
                    descriptor = _copy(self.path, size_bytes, path)
                except OSError:
                    self._failed.append(folder)
                else:
                    self.remove()
                    self.path = path
                    return path, descriptor
        raise self.failure(cause, size_bytes)

    def write(self, pieces: Iterable[Any]) -> str:
        """Write the whole file, and return where it ended up."""
        size_bytes = 0
        self.name()
        try:
            file = FileIO(self.path, "x")
        except OSError as error:
            file = FileIO(self.move(error, 0)[1], "w")
        try:
            with suppress(OSError):  # Its folder is private in any case.
                os.fchmod(file.fileno(), 0o600)
            for whole in pieces:
                piece = memoryview(whole)
                while piece:
                    try:
                        count = file.write(piece)
                    except OSError as error:
                        with suppress(OSError):
                            file.close()
                        file = FileIO(self.move(error, size_bytes)[1], "w")
                    else:
                        piece, size_bytes = piece[count:], size_bytes + count
        except BaseException:
            self.remove()
            with suppress(OSError):
                file.close()
            raise
        try:
            file.close()
        except OSError as error:  # A network disk may not tell until now.
            raise self.failure(error, size_bytes) from error
        return self.path

    def _explain(self, cause: OSError, size_bytes: int) -> Exception:
        folders = " or ".join(self._failed) or os.path.dirname(self.path)
        message = f"cannot write to {folders} after {size_bytes} bytes of a file: {cause.strerror}"
        if cause.errno in NO_ROOM:
            message += (
                ". Free some space, name other folders with the `tmp` setting, or compress with "
                "`codec`"
            )
        return ScratchError(message)


def _copy(source: str, size_bytes: int, target: str) -> int:
    """Return a descriptor at the end of the copy."""
    descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        if size_bytes:
            with open(source, "rb", buffering=0) as file:
                done = 0
                while done < size_bytes:
                    data = os.pread(file.fileno(), min(size_bytes - done, _COPY_BYTES), done)
                    if not data:
                        raise OSError(errno.EIO, "the file is cut short")
                    done += os.write(descriptor, data)
    except BaseException:
        os.unlink(target)
        os.close(descriptor)
        raise
    return descriptor
