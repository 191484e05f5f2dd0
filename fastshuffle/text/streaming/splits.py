"""Cuts the input into the maps that Hadoop would run, since a mapper can tell where they end."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from fastshuffle.errors import InputError
from fastshuffle.io.chunks import ANY_NEWLINE, Chunk, read_chunks
from fastshuffle.io.formats import Kind, kind_of
from fastshuffle.io.paths import list_files
from fastshuffle.io.pieces import InputFile, Options, Piece
from fastshuffle.job.inputs import Input
from fastshuffle.job.plan import Plan

UNDECODED = Options("utf-8", "strict", batches=False, header=False, delimiter=None)
_SLACK = 1.1  # A file's last split may be this much larger than the others.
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
    """The input of one map. `start` and `length` are what Hadoop would tell its mapper."""

    def __init__(self, piece: Piece) -> None:
        self._piece, self.path = piece, piece.file.path
        self.size_bytes, self.local_only = piece.size_bytes, piece.file.is_pipe
        # Under Hadoop, a line that begins right at a split's start belongs to the one before.
        self.start = max(piece.start - 1, 0)
        is_last = piece.end is None or piece.end == piece.file.stored_bytes
        self.length = (piece.end or piece.file.stored_bytes or 0) - (not is_last) - self.start

    def __str__(self) -> str:
        return str(self._piece)

    def chunks(self) -> Iterator[Chunk]:
        return whole_lines(self._piece)


class Splitting(NamedTuple):
    """A split has the input's size over `maps` bytes, but from `least_bytes` to `most_bytes`."""

    maps: int
    least_bytes: int
    most_bytes: int
    lines: int | None  # In place of all that, the number of lines in a split.


class StreamInput(Input):
    def __init__(self, paths: Sequence[str], splitting: Splitting) -> None:
        files = [file for path in paths for file in _files(path)]
        self.input_files = files
        share_bytes = sum(file.stored_bytes or 0 for file in files) // max(splitting.maps, 1)
        split_bytes = max(1, splitting.least_bytes, min(share_bytes, splitting.most_bytes))
        self._splits = [
            FileSplit(piece)
            for file in files
            for piece in _pieces(file, split_bytes, splitting.lines)
        ]
        self.count = len(self._splits)
        if not any(file.is_pipe for file in files):
            self.size_bytes = sum(file.size_bytes for file in files)

    def splits(self, plan: Plan) -> Iterator[Any]:
        for split in self._splits:
            if split.local_only and plan.on_cluster:
                raise InputError(f"a cluster cannot read the pipe {split}: save it to a file")
            yield split


def _pieces(file: InputFile, split_bytes: int, lines: int | None) -> list[Piece]:
    size = file.size_bytes
    if lines and (file.compression or file.stored_bytes is None):
        raise InputError(f"NLineInputFormat needs a plain file, which {file.path} is not")
    if not file.is_plain:
        return [] if lines else [Piece(file, size)]
    if lines:
        starts = [
            0,
            *(end for end in islice(_line_ends(file), lines - 1, None, lines) if end < size),
        ]
    else:
        starts, done = [0], 0
        while (size - done) / split_bytes > _SLACK:
            done += split_bytes
            starts.append(done + 1)
    return [Piece(file, end - start, start, end) for start, end in pairwise([*starts, size])]


def _line_ends(file: InputFile) -> Iterator[int]:
    return chain.from_iterable(
        map(chunk.offset.__add__, map(re.Match.end, re.finditer(rb"\r\n?|\n", chunk.data)))
        for chunk in whole_lines(Piece(file, file.size_bytes))
    )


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
