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
from fastshuffle.folders import making, remove_staging
from fastshuffle.shuffle import termination

NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG

_PREFIX = "fastshuffle-scratch-"
_GUARD_PREFIX = "guard-"
_DOOMED_SUFFIX = "-removed"
# A folder with less room than this is used only if none has more.
_LOW_SPACE_BYTES = 1 << 30


class _Owned:
    """The folders that this process must remove, and its locks on them."""

    def __init__(self) -> None:
        self._process = os.getpid()
        self._folders: list[str] = []
        self._locks: list[int] = []

    def make(self, parent: str) -> str:
        os.makedirs(parent, exist_ok=True)
        sweep(parent)
        with making():
            return self._make_locked(parent)

    def _make_locked(self, parent: str) -> str:
        if not self._folders:
            self._process = os.getpid()
            termination.register(self.remove)
        while True:
            self._folders.append(folder := f"{parent}/{_host_prefix()}{os.urandom(6).hex()}")
            os.mkdir(folder, 0o700)
            # Until it is locked, another job's sweep may take it.
            with suppress(FileNotFoundError):
                self._locks.append(os.open(folder, os.O_RDONLY))
                with suppress(OSError):  # Where nothing can be locked, nothing is swept.
                    fcntl.flock(self._locks[-1], fcntl.LOCK_EX)
                os.stat(folder)
                return folder

    def remove(self) -> None:
        try:
            self._remove_folders()
        finally:
            self._remove_folders()  # Again, if Ctrl-C cut it short.
            termination.unregister(self.remove)
            while self._locks:
                os.close(self._locks.pop())

    def _remove_folders(self) -> None:
        while self._folders and os.getpid() == self._process:  # A forked child leaves them.
            _remove_folder(self._folders[-1])
            del self._folders[-1:]


class Scratch:
    """One folder in each of `parents`, made at first use. A pickled copy does not own them."""

    def __init__(self, parents: Iterable[str] = ()) -> None:
        self._parents = tuple(parents)
        self._folders: list[str] = []
        self._owned = _Owned()
        self._turns = count()
        self._making = threading.Lock()
        self._remove = weakref.finalize(self, self._owned.remove)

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
                self._folders = self._make_folders()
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
        for folder in self.folders:
            try:
                os.symlink(path, f"{folder}/{_GUARD_PREFIX}{os.urandom(4).hex()}")
                return
            except OSError as error:
                failure = error
        raise unusable(folder, failure) from failure

    def close(self) -> None:
        with self._making:
            self._owned.remove()  # If Ctrl-C comes first, the finalizer is still there.
            self._remove.detach()

    def _make_folders(self) -> list[str]:
        """A folder that is full is left out, but any other fault is the caller's to hear of."""
        import tempfile

        folders = []
        for parent in self._parents or [tempfile.gettempdir()]:
            try:
                folders.append(self._owned.make(parent))
            except OSError as error:
                failure = error
                if error.errno not in NO_ROOM:
                    folders.clear()
                    break
        if not folders:
            self._owned.remove()
            raise unusable(parent, failure) from failure
        return folders


def unusable(folder: str, cause: OSError) -> ScratchError:
    return ScratchError(
        f"cannot make scratch space in {folder}: {cause.strerror}. "
        "Choose another folder with the `tmp` setting"
    )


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
    doomed = folder.removesuffix(_DOOMED_SUFFIX) + _DOOMED_SUFFIX
    for _ in range(10):
        if not (left := next(filter(os.path.isdir, (folder, doomed)), None)):
            return
        try:
            _remove_with_files(left)
        except OSError:
            with suppress(OSError):  # Tasks that still run may be adding files, and then cannot.
                os.rename(folder, doomed)


def _remove_with_files(folder: str) -> None:
    for name in os.listdir(folder):
        if name.startswith(_GUARD_PREFIX):
            remove_staging(os.readlink(f"{folder}/{name}"))
        remove_file(f"{folder}/{name}")
    os.rmdir(folder)


def _borrow(folders: list[str]) -> Scratch:
    scratch = Scratch()
    scratch._folders += folders
    scratch._turns = count(os.getpid())
    return scratch


def _free_bytes(folder: str) -> int:
    status = os.statvfs(folder)
    return status.f_bavail * status.f_frsize
