"""The files that a job brings along, and the folders where its commands run."""

import io
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from fastshuffle.errors import ConfigError, InputError, ShuffleError
from fastshuffle.io.paths import absolute, is_url, locate
from fastshuffle.shuffle.scratch import Scratch, unusable

# A smaller file is copied, to make it executable as Hadoop does. A larger one is linked.
_COPIED_BYTES = 4 << 20
_laying_out = threading.Lock()


class MissingFileError(ShuffleError):
    """A file that should be shipped does not exist."""


class Shipped(NamedTuple):
    path: str
    name: str  # In the task's folder.
    is_archive: bool


def shipped(entry: str, is_archive: bool) -> list[Shipped]:
    """Read one PATH[#NAME] of -files or -archives. A local path may be a glob."""
    import glob

    given, _, name = (entry, "", "") if os.path.exists(entry) else entry.partition("#")
    path = absolute(given)
    paths = [path] if is_url(path) or os.path.exists(path) else sorted(glob.glob(path))
    if not given or not paths:
        raise MissingFileError(f"no such file to ship: {given or entry}")
    if "/" in name or name in (".", ".."):
        raise ConfigError(f"the name after # in {entry} must be a plain file name")
    return [Shipped(each, name or os.path.basename(each), is_archive) for each in paths]


class Cargo:
    """Pickling it takes the files' contents along. Each process lays them out once."""

    def __init__(self, files: Sequence[Shipped], packed: bytes = b"") -> None:
        self._files = {file.name: file for file in files}
        for file in files:
            if (other := self._files[file.name]) != file:
                raise ConfigError(f"{file.path} and {other.path} are both shipped as {file.name}")
        self._packed = packed
        self._roots: dict[str, str] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        if self._files and not self._packed:
            import tarfile
            import tempfile

            packed = io.BytesIO()
            with (
                tempfile.TemporaryDirectory() as folder,
                tarfile.open(fileobj=packed, mode="w", dereference=True) as archive,
            ):
                self._gather(folder)
                archive.add(folder, ".")
            self._packed = packed.getvalue()
        return Cargo, (list(self._files.values()), self._packed)

    @contextmanager
    def task_folders(self, scratch: Scratch) -> Iterator[tuple[str, str]]:
        """Give an attempt's working folder and TMPDIR. With no files, the first is our own."""
        for folder in scratch.folders:
            try:
                private = self._private_folder(self._lay_out(scratch, os.path.dirname(folder)))
                break
            except OSError as error:
                if folder == scratch.folders[-1]:
                    raise unusable(os.path.dirname(folder), error) from error
        try:
            yield f"{private}/work" if self._files else os.getcwd(), f"{private}/tmp"
        finally:
            shutil.rmtree(private, ignore_errors=True)

    def _private_folder(self, root: str) -> str:
        private = f"{root}/{os.urandom(8).hex()}"
        for each in "", "/tmp", "/work":
            os.mkdir(private + each)
        for name in self._files:
            os.symlink(f"{root}/files/{name}", f"{private}/work/{name}")
        return private

    def _lay_out(self, scratch: Scratch, parent: str) -> str:
        with _laying_out:
            if parent not in self._roots:
                # A scratch folder holds only plain files, so this one lies beside it.
                root = f"{parent}/fastshuffle-tasks-{os.urandom(8).hex()}"
                scratch.guard(root)
                os.mkdir(root, 0o700)
                os.mkdir(folder := f"{root}/files")
                if self._packed:
                    import tarfile

                    with tarfile.open(fileobj=io.BytesIO(self._packed)) as archive:
                        archive.extractall(folder, filter="tar")
                else:
                    self._gather(folder)
                self._roots[parent] = root
            return self._roots[parent]

    def _gather(self, folder: str) -> None:
        for file in self._files.values():
            try:
                _place(file, f"{folder}/{file.name}")
            except Exception as error:  # Each store and kind of archive has its own error types.
                raise InputError(f"cannot ship {file.path}: {error}") from error


def _place(file: Shipped, target: str) -> None:
    source = file.path
    if is_url(source):
        store, inner = locate(source)
        source = f"{os.path.dirname(target)}/.{os.urandom(4).hex()}-{os.path.basename(source)}"
        store.get(inner, source, recursive=True)
    if file.is_archive:
        _unpack(source, target)
    elif source != file.path:
        os.rename(source, target)
        os.chmod(target, 0o700)
    elif os.path.isdir(source) or os.path.getsize(source) > _COPIED_BYTES:
        os.symlink(source, target)
    else:
        shutil.copyfile(source, target)
        os.chmod(target, 0o700)


def _unpack(archive: str, target: str) -> None:
    if not archive.lower().endswith((".zip", ".jar")):
        shutil.unpack_archive(archive, target, filter="tar")
        return
    shutil.unpack_archive(archive, target, "zip")
    for folder, _, names in os.walk(target):  # Unzipping drops the modes.
        for name in names:
            os.chmod(f"{folder}/{name}", 0o700)
