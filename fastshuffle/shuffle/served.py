"""Decides which files a server may send, and to whom."""

import errno
import os
import stat
import threading
from dataclasses import dataclass

from fastshuffle.errors import ConfigError
from fastshuffle.shuffle.auth import FilePath, Signer

_MAGIC = b"FSHUFFLE"
# O_NONBLOCK, because opening a named pipe would wait for a writer.
_OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
# These say nothing about the file, so they must not get its map run again.
_OVERLOADED = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


@dataclass
class ServedJob:
    """The folders that one secret opens. They are replaced, never changed in place."""

    signer: Signer
    folders: tuple[str, ...] = ()

    def open(self, name: str) -> tuple[int, int] | None:
        """Return a finished map output's descriptor and size, or None if there is none.

        The caller closes the descriptor. OSError means that the process is out of resources.
        """
        if "/" in name or name.lower().endswith(".partial"):
            return None
        for folder in self.folders:
            try:
                return _open_output(f"{folder}/{name}")
            except ValueError:
                continue
            except OSError as error:
                if error.errno in _OVERLOADED:
                    raise
        return None


def _open_output(path: str) -> tuple[int, int]:
    descriptor = os.open(path, _OPEN_FLAGS)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or os.pread(descriptor, len(_MAGIC), 0) != _MAGIC:
            raise ValueError("not a map output")
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor, status.st_size


class Registry:
    """The jobs of one server. Any thread may call it."""

    def __init__(self) -> None:
        self._jobs: dict[str, ServedJob] = {}
        self._lock = threading.Lock()

    def add(self, folder: FilePath, signer: Signer) -> None:
        path = os.path.realpath(folder)
        if not os.path.isdir(path):
            raise ConfigError(f"cannot serve {folder}: it is not a folder")
        with self._lock:
            job = self._jobs.setdefault(signer.job, ServedJob(signer))
            if path not in job.folders:
                self._drop(path, keep=job)
                job.folders += (path,)

    def remove(self, folder: FilePath) -> None:
        with self._lock:
            self._drop(os.path.realpath(folder))

    def find(self, job: str) -> ServedJob | None:
        with self._lock:
            return self._jobs.get(job)

    def _drop(self, path: str, keep: ServedJob | None = None) -> None:
        for name, job in list(self._jobs.items()):
            job.folders = tuple(folder for folder in job.folders if folder != path)
            if not job.folders and job is not keep:
                del self._jobs[name]
