"""Cuts a step's input where mrjob would, since what a job gives can depend on its tasks."""

import os
import shutil
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import NamedTuple

from fastshuffle import InputError

_COMPRESSIONS = {"gz": "gzip", "bz2": "bz2"}
_COPY_BYTES = 1 << 20


class Split(NamedTuple):
    """The names are those that mrjob looks for."""

    file: str
    start: int
    length: int

    def copy_to(self, path: str) -> None:
        """Make the file that a task reads."""
        if compression := _compression(self.file):
            with import_module(compression).open(self.file) as source, open(path, "wb") as sink:
                shutil.copyfileobj(source, sink, _COPY_BYTES)
            return
        with open(self.file, "rb") as source, open(path, "wb") as sink:
            source.seek(self.start)
            for done in range(0, self.length, _COPY_BYTES):
                sink.write(source.read(min(_COPY_BYTES, self.length - done)))
            if sink.tell() < self.length:
                raise InputError(f"{self.file} became shorter while it was being read")


def splits_of(paths: Iterable[str], split_bytes: int) -> Iterator[Split]:
    """Each ends with the line that brings it to `split_bytes`. An empty file has one too."""
    for path in paths:
        size_bytes = os.path.getsize(path)
        if _compression(path) or not size_bytes:
            yield Split(path, 0, size_bytes)
            continue
        with open(path, "rb") as file:
            while (start := file.tell()) < size_bytes:
                file.seek(start + max(split_bytes, 1) - 1)
                file.readline()
                yield Split(path, start, min(file.tell(), size_bytes) - start)


def _compression(path: str) -> str | None:
    return _COMPRESSIONS.get(path.rpartition(".")[2]) if "." in path else None
