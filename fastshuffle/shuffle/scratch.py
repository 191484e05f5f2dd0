"""Private folders for spills and map outputs, gone when their owner is.

The owner holds a lock on each folder. The kernel drops it however the owner ends, so a folder
that can be locked is litter, and the next job to come by removes it.
"""

import errno
import fcntl
import os
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import Any

from fastshuffle.config import Config
from fastshuffle.errors import ClosedError, ScratchError

_PREFIX = "fastshuffle-scratch-"
_GUARD_PREFIX = "guard-"
# A folder with less room than this is used only if none has more.
_LOW_SPACE_BYTES = 1 << 30


class Scratch:
    """One folder in each of `parents`, made at first use. A pickled copy does not own them."""

    def __init__(self, parents: Iterable[str] = ()) -> None:
        self._parents = tuple(parents)
        self._folders: list[str] = []
        self._locks: list[int] = []
        self._turns = count()
        self._making = threading.Lock()
        self._remove = weakref.finalize(self, _remove, os.getpid(), self._folders, self._locks)

    @classmethod
    def of(cls, config: Config) -> "Scratch":
        return cls(config.tmp or ())  # type: ignore[arg-type]

    def __reduce__(self) -> tuple[Any, ...]:
        return _borrow, (self.folders,)

    @property
    def folders(self) -> list[str]:
        with self._making:
            if not self._remove.alive:
                raise ClosedError("this job's scratch space has been freed")
            if not self._folders:
                self._make_folders()
            return self._folders

    def new_path(self, kind: str) -> str:
        """Name a new file. Folders take turns while they have room."""
        folders = self.folders
        if len(folders) > 1:
            room = {folder: _free_bytes(folder) for folder in folders}
            enough = min(_LOW_SPACE_BYTES, max(room.values()) // 2)
            folders = [folder for folder in folders if room[folder] >= enough]
        return f"{folders[next(self._turns) % len(folders)]}/{kind}-{os.urandom(8).hex()}"

    def guard(self, path: str) -> None:
        """Have `path`, a temporary file or folder elsewhere, removed along with this space."""
        os.symlink(path, f"{self.folders[0]}/{_GUARD_PREFIX}{os.urandom(4).hex()}")

    def close(self) -> None:
        with self._making:
            self._remove()

    def _make_folders(self) -> None:
        import tempfile

        for parent in self._parents or [tempfile.gettempdir()]:
            try:
                os.makedirs(parent, exist_ok=True)
                sweep(parent)
                # Locked before it gets the name that sweeps look for.
                new = tempfile.mkdtemp(prefix=".new-", dir=parent)
                self._locks.append(os.open(new, os.O_RDONLY))
                self._folders.append(new)
                with suppress(OSError):  # Where nothing can be locked, nothing is swept.
                    fcntl.flock(self._locks[-1], fcntl.LOCK_EX)
                folder = f"{parent}/{_host_prefix()}{os.urandom(6).hex()}"
                os.rename(new, folder)
                self._folders[-1] = folder
            except OSError as error:
                self._remove()
                raise ScratchError(
                    f"cannot make scratch space in {parent}: {error.strerror}. "
                    "Choose another folder with the `tmp` setting"
                ) from error


def write_failure(path: str, cause: OSError, written_bytes: int) -> ScratchError:
    failure = ScratchError(
        f"cannot write to {os.path.dirname(path)} after {written_bytes} bytes of this file: "
        f"{cause.strerror}."
        + (
            " Free some space, name other folders with the `tmp` setting, or compress with `codec`"
            if cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            else ""
        )
    )
    failure.__cause__ = cause
    return failure


def remove_file(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def sweep(parent: str) -> None:
    """Remove the folders in `parent` that this user's dead jobs left."""
    with suppress(OSError):
        for name in os.listdir(parent):
            if name.startswith(_host_prefix()):
                with suppress(OSError):
                    _remove_if_abandoned(f"{parent}/{name}")


def _host_prefix() -> str:
    # On a shared disk, other machines may not see this one's locks.
    return f"{_PREFIX}{os.uname().nodename[:64]}-"


def _remove_if_abandoned(folder: str) -> None:
    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        status = os.fstat(lock)
        if status.st_uid == os.geteuid() and not status.st_mode & 0o077:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove_folder(folder)
    finally:
        os.close(lock)


def _remove_folder(folder: str) -> None:
    # A task that is being stopped may add a last file meanwhile.
    for _ in range(3):
        with suppress(OSError):
            for name in os.listdir(folder):
                if name.startswith(_GUARD_PREFIX):
                    _remove_guarded(os.readlink(f"{folder}/{name}"))
                remove_file(f"{folder}/{name}")
            os.rmdir(folder)
            return


def _remove_guarded(path: str) -> None:
    if os.path.isdir(path):
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            os.unlink(path)


def _remove(owner: int, folders: list[str], locks: list[int]) -> None:
    for folder, lock in zip(folders, locks, strict=False):  # A borrower has no locks.
        if os.getpid() == owner:  # A forked child leaves them to its parent.
            _remove_folder(folder)
        os.close(lock)


def _borrow(folders: list[str]) -> Scratch:
    scratch = Scratch()
    scratch._folders += folders
    scratch._turns = count(os.getpid())
    return scratch


def _free_bytes(folder: str) -> int:
    status = os.statvfs(folder)
    return status.f_bavail * status.f_frsize
