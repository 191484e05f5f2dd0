"""The input of a sort, handed out in small portions to whichever map is ready for one."""

import os
import stat
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from fastshuffle.errors import InputError, MissingInputError
from fastshuffle.io.chunks import CHUNK_BYTES, Chunk, read_chunks
from fastshuffle.io.formats import Kind, kind_of
from fastshuffle.io.lines import cut
from fastshuffle.io.paths import STANDARD_INPUT, is_per_process, is_url, list_files
from fastshuffle.io.pieces import InputFile, Options, Piece
from fastshuffle.job.inputs import Input
from fastshuffle.job.plan import Plan

_PORTION_BYTES = 4 << 20
_PORTIONS_PER_MAP = 16
_AS_STORED = Options("latin-1", "strict", False, False, None)


def input_files(names: Iterable[str]) -> list[InputFile]:
    """Take the names as they are and in their order. "-" is standard input."""
    files: list[InputFile] = []
    for name in names:
        path = STANDARD_INPUT if name == "-" else name
        if path == STANDARD_INPUT and any(file.path == path for file in files):
            continue  # The first mention reads all of it.
        entries = sorted(list_files(path)) if is_url(path) else [(path, _size_of(path))]
        files += [
            InputFile(each, size, Kind("bytes", kind_of(each).compression), _AS_STORED)
            for each, size in entries
        ]
    return files


def _size_of(path: str) -> int | None:
    try:
        status = os.fstat(0) if path == STANDARD_INPUT else os.stat(path)
    except FileNotFoundError:
        raise MissingInputError(f"no such input: {path}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if stat.S_ISDIR(status.st_mode):
        raise InputError(f"cannot read {path}: it is a folder")
    return status.st_size if stat.S_ISREG(status.st_mode) and not is_per_process(path) else None


class _Stream:
    """A file that can only be read from its start. Maps take turns, a chunk at a time."""

    def __init__(self, piece: Piece, rank: bytes, terminator: bytes) -> None:
        self._rank = rank
        self._turn = threading.Lock()
        self._buffer = bytearray()
        self._source = read_chunks(piece, terminator, lend=lambda: self._buffer)
        self._chunks = enumerate(self._source)

    def share(self, buffer: bytearray) -> Iterator[tuple[Chunk, bytes]]:
        while True:
            with self._turn:
                self._buffer = buffer
                number, chunk = next(self._chunks, (0, None))
            if chunk is None:
                return
            yield chunk, self._rank + number.to_bytes(4, "big")

    def close(self) -> None:
        self._source.close()
        self._buffer = bytearray()


class Feed(Input):
    """One split for each core. A split is only a claim on the feed, so all end together."""

    def __init__(self, files: Sequence[InputFile], terminator: bytes) -> None:
        self.input_files, self._terminator = files, terminator
        if all(file.stored_bytes is not None for file in files):
            self.size_bytes = sum(file.size_bytes for file in files)
        self._waiting: deque[tuple[Piece, bytes]] = deque()
        self._streams: list[_Stream] = []
        self._taking = threading.Lock()

    def splits(self, plan: Plan) -> Iterator[Any]:
        known_bytes = sum(file.size_bytes for file in self.input_files)
        even_bytes = max(known_bytes // (plan.slots * _PORTIONS_PER_MAP), CHUNK_BYTES)
        portion_bytes = int(plan.config.split_size or min(even_bytes, _PORTION_BYTES))
        pieces = [piece for file in self.input_files for piece in cut(file, portion_bytes)]
        width = (len(pieces).bit_length() + 7) // 8
        self._waiting += ((piece, n.to_bytes(width, "big")) for n, piece in enumerate(pieces))
        for _ in range(plan.slots):
            yield _Claim(known_bytes // plan.slots)

    def portions(self) -> Generator[tuple[Chunk, bytes], None, None]:
        """Yield lines that no other map gets, with their rank in the input."""
        buffer = bytearray(CHUNK_BYTES)
        while True:
            with self._taking:
                if not self._waiting:
                    break
                piece, rank = self._waiting.popleft()
                if not piece.file.is_plain:
                    self._streams.append(stream := _Stream(piece, rank, self._terminator))
            if piece.file.is_plain:
                with closing(read_chunks(piece, self._terminator)) as chunks:
                    yield from ((chunk, rank) for chunk in chunks)
            else:
                yield from stream.share(buffer)
        for stream in self._streams:
            yield from stream.share(buffer)

    def close(self) -> None:
        while self._streams:
            self._streams.pop().close()


class _Claim:
    local_only = False

    def __init__(self, size_bytes: int) -> None:
        self.size_bytes = size_bytes

    def __str__(self) -> str:
        return "a share of the lines"
