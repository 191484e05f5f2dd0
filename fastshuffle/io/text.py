"""Decodes a piece of a file, and turns positions in it into line numbers."""

import codecs
import io
from collections.abc import Generator
from functools import partial
from typing import Any, NamedTuple

from fastshuffle.errors import InputError
from fastshuffle.io.chunks import ANY_NEWLINE, read_chunks
from fastshuffle.io.pieces import Piece

# Small enough that a batch's objects are still in the cache when the mapper gets them.
BATCH_BYTES = 64 << 10


class Text(NamedTuple):
    text: str
    size_bytes: int


def count_lines(data: bytes, terminator: bytes) -> int:
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if terminator == ANY_NEWLINE else 0
    return data.count(b"\n") + lone_returns


class LineCounter:
    """Counts the lines of a piece. Those before it are counted only when an error asks."""

    def __init__(self, piece: Piece, terminator: bytes = b"\n") -> None:
        self.piece = piece
        self.terminator = terminator
        self.lines = 0  # Whoever splits the text adds to this.

    def place(self, lines_before: int, index: int = 0) -> str:
        line = lines_before + index + 1
        if self.piece.start:
            head = Piece(self.piece.file, 0, 0, self.piece.start)
            for chunk in read_chunks(head, self.terminator):
                line += count_lines(bytes(chunk.data), self.terminator)
        return f"{self.piece.file.path}, line {line}"


def read_text(counter: LineCounter) -> Generator[Text, None, None]:
    """Yield the counter's piece as runs of whole lines, without a byte order mark."""
    piece = counter.piece
    encoding, errors = piece.file.options[:2]
    wrap = None
    if not piece.file.options.decodes_by_line:
        wrap = partial(_Recoder, piece=piece)
        encoding, errors = "utf-8", "surrogatepass"
    for data, _, offset, size_bytes in read_chunks(piece, counter.terminator, BATCH_BYTES, wrap):
        try:
            text = str(data, encoding, errors)
        except UnicodeDecodeError as error:
            lines = count_lines(error.object[: error.start], counter.terminator)
            raise _undecodable(counter.place(counter.lines, lines), piece, error) from None
        yield Text(text if offset else text.removeprefix("\ufeff"), size_bytes)


def _undecodable(place: str, piece: Piece, error: UnicodeError) -> InputError:
    cause = str(error)
    if isinstance(error, UnicodeDecodeError):
        cause = f"byte 0x{error.object[error.start]:02x}: {error.reason}"
    return InputError(
        f"{place}: not {piece.file.options.encoding} text ({cause}). Set encoding= to the "
        'file\'s own, such as "cp1252" or "utf-16", or set errors="replace"'
    )


class _Recoder:
    """Presents text whose lines cannot be found in its bytes, such as UTF-16, as UTF-8."""

    def __init__(self, stream: Any, piece: Piece) -> None:
        self._stream = stream
        self._piece = piece
        self._decoder = codecs.getincrementaldecoder(piece.file.options.encoding)(
            piece.file.options.errors
        )
        self._ready = io.BytesIO()
        self._lines = 0

    def readinto(self, view: memoryview) -> int:
        while not (count := self._ready.readinto(view)):
            data = self._stream.read(BATCH_BYTES)
            text = self._decode(data)
            if not data and not text:
                break
            self._lines += text.count("\n")
            self._ready = io.BytesIO(text.encode("utf-8", "surrogatepass"))
        return count

    def _decode(self, data: bytes) -> str:
        state = self._decoder.getstate()
        try:
            return self._decoder.decode(data, final=not data)
        except UnicodeError as error:
            self._decoder.setstate(state)
            self._decoder.errors = "ignore"
            line = self._lines + 1
            if isinstance(error, UnicodeDecodeError) and error.start:
                good = len(data) - len(error.object) + error.start
                line += self._decoder.decode(data[: max(good, 0)]).count("\n")
            raise _undecodable(
                f"{self._piece.file.path}, line {line}", self._piece, error
            ) from None
