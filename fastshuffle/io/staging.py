"""Where parts wait, and how they are published: on a local disk, or in an fsspec store."""

import os
import stat
from contextlib import suppress
from copy import copy
from typing import Any

from fastshuffle.errors import OutputError
from fastshuffle.folders import making, remove_staging
from fastshuffle.io.parts import append
from fastshuffle.io.paths import is_per_process, locate


def _staging_name() -> str:
    return f".fastshuffle-{os.urandom(8).hex()}"


class LocalStaging:
    """A private folder on the target's file system, so that publishing is a rename."""

    def __init__(self, target: str) -> None:
        self.is_stream = is_per_process(target) or (
            os.path.exists(target) and not os.path.isfile(target) and not os.path.isdir(target)
        )
        if self.is_stream:
            import tempfile

            self.target, folder = target, tempfile.gettempdir()
        else:
            self.target = os.path.realpath(target)
            folder = os.path.dirname(self.target)
        while not os.path.lexists(folder):
            folder = os.path.dirname(folder)
        if not os.path.isdir(folder) or not os.access(folder, os.W_OK | os.X_OK):
            raise OutputError(f"cannot write {target}: {folder} is not a writable folder")
        self._parent = folder
        self.path = os.path.join(folder, _staging_name())

    def target_exists(self) -> bool:
        return not self.is_stream and os.path.lexists(self.target)

    def target_is_folder(self) -> bool:
        return os.path.isdir(self.target)

    def check_replaceable(self) -> None:
        inside = self.target.rstrip("/") + "/"
        for name, folder in (("working", os.getcwd()), ("home", os.path.expanduser("~"))):
            if f"{os.path.realpath(folder)}/".startswith(inside):
                raise OutputError(f"will not replace {inside}, which holds the {name} directory")
        if os.path.ismount(self.target):
            raise OutputError(f"cannot replace the mount point {self.target}: name a path in it")

    def create(self) -> None:
        with making():
            os.makedirs(self.path, mode=0o700, exist_ok=True)

    def size_of(self, path: str) -> int:
        return os.path.getsize(path)

    def publish_file(self, path: str) -> None:
        if self.is_stream:
            with open(self.target, "ab") as sink:
                append(sink, path)
            return
        self._prepare(path)
        os.replace(path, self.target)

    def publish_folder(self, files: dict[str, str]) -> None:
        folder = os.path.join(self.path, "folder")
        os.mkdir(folder)
        for name, path in files.items():
            os.rename(path, os.path.join(folder, name))
        self._prepare(folder)
        if not self.target_exists():
            os.rename(folder, self.target)
            return
        # Outside the staging folder, so that no sweep takes it if we die between the renames.
        old = os.path.join(self._parent, f"{_staging_name()}-replaced")
        try:
            os.rename(self.target, old)
            os.rename(folder, self.target)
        finally:
            if os.path.lexists(old):
                os.rename(old, folder if self.target_exists() else self.target)

    def remove(self) -> None:
        remove_staging(self.path)

    def nested(self) -> "LocalStaging":
        """Return a staging folder inside this one, for the same target."""
        inner = copy(self)
        inner.path = os.path.join(self.path, _staging_name())
        return inner

    def _prepare(self, path: str) -> None:
        os.makedirs(os.path.dirname(self.target), exist_ok=True)
        with suppress(FileNotFoundError):  # What was private stays private.
            os.chmod(path, stat.S_IMODE(os.stat(self.target).st_mode))


class RemoteStaging:
    """A prefix beside the target. Stores cannot rename folders: `_SUCCESS` marks a whole one."""

    is_stream = False

    def __init__(self, target: str) -> None:
        self.target = target.rstrip("/")
        parent = self.target.rpartition("/")[0]
        if "::" in target:
            raise OutputError(f"cannot write {target}: chained URLs can only be read")
        try:
            locate(target)
        except (ImportError, ValueError) as error:
            raise OutputError(f"cannot write {target}: {error}") from error
        if parent.endswith(":/"):  # The top of a bucket has nothing beside it.
            parent = self.target if target.endswith("/") else parent
        self.path = f"{parent}/{_staging_name()}"

    @property
    def _store(self) -> Any:
        store = locate(self.target)[0]
        store.invalidate_cache()  # Other processes write here too.
        return store

    def target_exists(self) -> bool:
        return bool(self._store.exists(_inner(self.target)))

    def target_is_folder(self) -> bool:
        return bool(self._store.isdir(_inner(self.target)))

    def check_replaceable(self) -> None:
        if self.path.startswith(f"{self.target}/"):
            raise OutputError(f"will not replace all of {self.target}: name a folder in it")

    def create(self) -> None:
        self._store.makedirs(_inner(self.path), exist_ok=True)

    def size_of(self, path: str) -> int:
        return int(self._store.size(_inner(path)))

    def publish_file(self, path: str) -> None:
        self._store.mv(_inner(path), _inner(self.target))

    def publish_folder(self, files: dict[str, str]) -> None:
        store, target = self._store, _inner(self.target)
        old = {path: f"{_inner(self.path)}-replaced/{n}" for n, path in enumerate(self._old())}
        new = {_inner(path): f"{target}/{name}" for name, path in files.items()}
        store.makedirs(target, exist_ok=True)
        if old:
            store.makedirs(f"{_inner(self.path)}-replaced", exist_ok=True)
        moved = []
        try:
            for source, destination in (*old.items(), *new.items()):
                store.mv(source, destination)
                moved.append((source, destination))
        except BaseException:
            for source, destination in reversed(moved):
                store.mv(destination, source)
            self._remove(f"{self.path}-replaced")
            raise
        self._remove(f"{self.path}-replaced")

    def remove(self) -> None:
        self._remove(self.path)

    def _old(self) -> list[str]:
        paths = self._store.find(_inner(self.target)) if self.target_exists() else []
        return sorted(paths, key=lambda path: not path.endswith("/_SUCCESS"))

    def _remove(self, url: str) -> None:
        with suppress(OSError):
            self._store.rm(_inner(url), recursive=True)


def _inner(url: str) -> str:
    return locate(url)[1]
