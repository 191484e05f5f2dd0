"""Decodes a piece of a file, and turns positions in it into line numbers."""

import codecs
import io
from collections.abc import Generator
from functools import partial
from typing import Any, NamedTuple

from fastshuffle._core.lines import is_utf8
from fastshuffle.errors import InputError
from fastshuffle.io.chunks import ANY_NEWLINE, Chunk, read_chunks
from fastshuffle.io.pieces import Piece

# Small enough that a batch's objects are still in the cache when the mapper gets them.
BATCH_BYTES = 64 << 10


class Text(NamedTuple):
    text: str
    size_bytes: int


class Utf8(NamedTuple):
    data: memoryview  # Valid until the next is asked for. It may hold lone surrogates.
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
    for data, _, offset, size_bytes in _chunks(counter, BATCH_BYTES):
        with data:  # Letting go of it frees a long line before the text is used.
            text = _decoded(counter, data)
        yield Text(text if offset else text.removeprefix("\ufeff"), size_bytes)
        del text


def read_utf8(counter: LineCounter, chunk_bytes: int | None = None) -> Generator[Utf8, None, None]:
    """Like `read_text`, but in UTF-8, so that a file which already is need not be decoded."""
    may_be_utf8 = counter.piece.file.options.encoding == "utf-8"
    for data, _, offset, size_bytes in _chunks(counter, chunk_bytes or BATCH_BYTES):
        if not (may_be_utf8 and is_utf8(data)):
            data = utf8_of(_decoded(counter, data))
        yield Utf8(data if offset else without_mark(data), size_bytes)


def without_mark(head: memoryview) -> memoryview:
    return head[3:] if bytes(head[:3]) == codecs.BOM_UTF8 else head


def utf8_of(text: str) -> memoryview:
    return memoryview(text.encode("utf-8", "surrogatepass"))


def text_of(utf8: memoryview) -> str:
    return str(utf8, "utf-8", "surrogatepass")


def _chunks(counter: LineCounter, chunk_bytes: int) -> Generator[Chunk, None, None]:
    piece = counter.piece
    wrap = None if piece.file.options.decodes_by_line else partial(_Recoder, piece=piece)
    return read_chunks(piece, counter.terminator, chunk_bytes, wrap)


def _decoded(counter: LineCounter, data: memoryview) -> str:
    options = counter.piece.file.options
    try:
        if options.decodes_by_line:
            return str(data, options.encoding, options.errors)
        return text_of(data)
    except UnicodeDecodeError as error:
        lines = count_lines(error.object[: error.start], counter.terminator)
        raise _undecodable(counter.place(counter.lines, lines), counter.piece, error) from None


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
