"""Cuts the input into the maps that Hadoop would run, since a mapper can tell where they end."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from fastshuffle.errors import InputError
from fastshuffle.io.chunks import ANY_NEWLINE, Chunk, read_chunks
from fastshuffle.io.formats import Kind, kind_of
from fastshuffle.io.paths import list_files
from fastshuffle.io.pieces import InputFile, Options, Piece
from fastshuffle.job.inputs import Input
from fastshuffle.job.plan import Plan

UNDECODED = Options("utf-8", "strict", batches=False, header=False, delimiter=None)
_LAST_SPLIT_SLACK = 1.1
_FOREIGN_SUFFIXES = (".snappy", ".lzo", ".lzo_deflate")


def whole_lines(piece: Piece) -> Iterator[Chunk]:
    """Yield the lines that begin in `piece`, dropping an LF that was cut off from its CR."""
    previous = None
    for chunk in read_chunks(piece, ANY_NEWLINE):
        data = chunk.data
        if data[0] == ord("\n") and chunk.offset:
            if previous is None:
                with piece.file.open() as (stream, _):
                    stream.seek(chunk.offset - 1)
                    previous = stream.read(1)
            if previous == b"\r":
                chunk = chunk._replace(data=data[1:], offset=chunk.offset + 1)
        previous = bytes(data[-1:])
        if chunk.data:
            yield chunk


class FileSplit:
    """The lines of `file` that begin after `start` and up to `end`. The first has byte 0 too."""

    def __init__(self, file: InputFile, start: int, end: int) -> None:
        self.file, self.start, self.end = file, start, end
        self.size_bytes = end - start if file.is_plain else file.size_bytes
        self.local_only = file.is_pipe

    def __str__(self) -> str:
        is_whole = self.end - self.start == (self.file.stored_bytes or 0)
        return self.file.path if is_whole else f"{self.file.path}, bytes {self.start}-{self.end}"

    def chunks(self) -> Iterator[Chunk]:
        file, start = self.file, self.start
        if not file.is_plain:
            return whole_lines(Piece(file, self.size_bytes))
        end = min(self.end + 1, file.size_bytes)
        return whole_lines(Piece(file, self.size_bytes, start and start + 1, end))


class StreamInput(Input):
    """A split has the input's size over `maps` bytes, but from `least_bytes` to `most_bytes`."""

    def __init__(self, paths: Sequence[str], maps: int, least_bytes: int, most_bytes: int) -> None:
        files = [file for path in paths for file in _files(path)]
        total_bytes = sum(file.stored_bytes or 0 for file in files)
        split_bytes = max(1, least_bytes, min(total_bytes // max(maps, 1), most_bytes))
        self._splits = [
            FileSplit(file, start, end)
            for file in files
            for start, end in pairwise(_edges(file, split_bytes))
        ]
        self.count = len(self._splits)
        if not any(file.is_pipe for file in files):
            self.size_bytes = sum(file.size_bytes for file in files)

    def splits(self, plan: Plan) -> Iterator[Any]:
        for split in self._splits:
            if split.local_only and plan.on_cluster:
                raise InputError(f"a cluster cannot read the pipe {split}: save it to a file")
            yield split


def _edges(file: InputFile, split_bytes: int) -> list[int]:
    size, edges = file.stored_bytes or 0, [0]
    while file.is_plain and (size - edges[-1]) / split_bytes > _LAST_SPLIT_SLACK:
        edges.append(edges[-1] + split_bytes)
    return [*edges, size]


def _files(paths: str) -> Iterator[InputFile]:
    for pattern in re.split(r",(?![^{]*})", paths):
        for path, size in _matches(pattern):
            if path.endswith(_FOREIGN_SUFFIXES):
                raise InputError(f"{path} has a compression that only Hadoop reads")
            compression = "deflate" if path.endswith(".deflate") else kind_of(path).compression
            yield InputFile(path, size, Kind("bytes", compression), UNDECODED)


def _matches(pattern: str) -> list[tuple[str, int | None]]:
    """List a path or glob, which may have {a,b} in it. One alternative that exists is enough."""
    found: dict[str, int | None] = {}
    missing = None
    for each in _alternatives(pattern):
        try:
            entries = list_files(each)
        except FileNotFoundError as error:
            missing = error
            continue
        named = os.path.basename(each)
        for path, size in entries:
            name = os.path.basename(path)
            if name == named or not name.startswith(("_", ".")):
                found[path] = size
    if missing and not found:
        raise missing
    return sorted(found.items())


def _alternatives(pattern: str) -> list[str]:
    braces = re.search(r"\{([^{}]*)\}", pattern)
    if not braces or os.path.lexists(pattern):
        return [pattern]
    head, tail = pattern[: braces.start()], pattern[braces.end() :]
    return [each for word in braces[1].split(",") for each in _alternatives(head + word + tail)]
