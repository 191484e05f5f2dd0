"""Reads CSV and TSV, and cuts large files exactly at the ends of rows."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice, pairwise, starmap
from typing import Any, NamedTuple

from fastshuffle._core.delimited import BROKEN, ROW_START, STATES, Malformed, Parser, row_end, scan
from fastshuffle.errors import InputError
from fastshuffle.io.chunks import ANY_NEWLINE
from fastshuffle.io.dialect import SAMPLE_CHARS, find_dialect
from fastshuffle.io.pieces import Batch, InputFile, Piece
from fastshuffle.io.text import LineCounter, Utf8, count_lines, read_utf8, text_of, utf8_of

_WINDOW_BYTES = 64 << 10
_SCAN_BYTES = 1 << 20
# In other encodings, a byte inside a character may look like a delimiter.
_SCANNABLE = ("utf-8", "ascii", "iso8859", "cp125")


class Layout(NamedTuple):
    delimiter: str
    names: tuple[str, ...] | None
    width: int


class Reader:
    """`parser` and `delimiter` are set once the first text has been read."""

    def __init__(self, piece: Piece) -> None:
        self.counter = LineCounter(piece, ANY_NEWLINE)

    def texts(self, chunk_bytes: int | None = None) -> Generator[Utf8, None, None]:
        """Each must be given to the parser before the next is asked for."""
        with closing(read_utf8(self.counter, chunk_bytes)) as texts:
            for text in chain(self._start(texts), texts):
                yield text
                self.counter.lines = self.parser.lines
        with self._naming_place():
            self.parser.finish()

    def parse(self, text: memoryview, size_bytes: int) -> Batch:
        with self._naming_place():
            rows, lines = self.parser.feed(text)
        return Batch(rows, self.counter.piece.file.path, size_bytes, partial(self._place, lines))

    def batches(self) -> Generator[Batch, None, None]:
        with closing(self.texts()) as texts:
            yield from starmap(self.parse, texts)

    @contextmanager
    def _naming_place(self) -> Iterator[None]:
        try:
            yield
        except Malformed as error:
            raise InputError(f"{self.counter.place(error.args[0])}: {error.args[1]}") from None

    def _start(self, texts: Iterator[Utf8]) -> list[Utf8]:
        """Make the parser, and return the text that was read to learn how."""
        counter = self.counter
        file, layout = counter.piece.file, counter.piece.layout
        head, title, size_bytes = "", "", 0
        if layout is None:
            while len(head) <= SAMPLE_CHARS and (text := next(texts, None)):
                head += text_of(text.data)
                size_bytes += text.size_bytes
                counter.lines = count_lines(head.encode(errors="replace"), ANY_NEWLINE)
            delimiter, title = find_dialect(head, file)
            layout = Layout(delimiter, None, 0)
        self.delimiter: str = layout.delimiter
        title_lines = count_lines(title.encode(errors="replace"), ANY_NEWLINE)
        self.parser = Parser(
            layout.delimiter, file.options.header, layout.names, layout.width, title_lines
        )
        return [Utf8(utf8_of(head[len(title) :]), size_bytes)]

    def _place(self, lines: Sequence[int], index: int) -> str:
        return self.counter.place(lines[index])


def read(piece: Piece) -> Generator[Batch, None, None]:
    return Reader(piece).batches()


def find_body(file: InputFile) -> tuple[Layout, int] | None:
    """Return the layout and where the second row starts, or None if the file cannot be cut."""
    encoding, errors = file.options[:2]
    if not encoding.startswith(_SCANNABLE) or errors == "ignore":
        return None
    reader = Reader(Piece(file, file.size_bytes))
    with closing(reader.batches()) as batches:
        if not any(reader.parser.width for _ in batches) or not reader.delimiter.isascii():
            return None
    with file.open() as (stream, _):
        newlines = re.finditer(rb"\r\n?|\n", stream.read(_SCAN_BYTES)[:-1])
        body = next(islice(newlines, reader.parser.first_row_line, None), None)
    layout = Layout(reader.delimiter, reader.parser.names, reader.parser.width)
    return None if body is None else (layout, body.end())


def cut(file: InputFile, target_bytes: int) -> list[Piece]:
    size = file.size_bytes
    if not file.is_plain or (found := find_body(file)) is None:
        return [Piece(file, size)]
    layout, body = found
    with file.open() as (stream, _):
        scanner = _Scanner(stream, ord(layout.delimiter), body)
        share = -(-size // -(-size // target_bytes))
        edges = [0]
        while (edge := scanner.row_start(edges[-1] + share)) and edge < size:
            edges.append(edge)
    return [
        Piece(file, end - start, start, end, layout if start else None)
        for start, end in pairwise([*edges, size])
    ]


class _Scanner:
    """Finds starts of rows without parsing the file.

    Whether a newline ends a row depends on every quote before it. But a window of text
    nearly always rules out all states save one, as the others soon break the grammar. Where
    it does not, as in a file without quotes, the gap is searched for quotes with memchr.
    """

    def __init__(self, stream: Any, delimiter: int, offset: int) -> None:
        self._stream = stream
        self._delimiter = delimiter
        self._offset = offset  # The start of a row.

    def row_start(self, goal: int) -> int | None:
        """Return where a row starts soon after `goal`. None at the end, or if the file is bad."""
        at = max(goal, self._offset)
        state = self._state_at(at)
        step = 1024
        while state != BROKEN and (data := self._read(at, step)):
            if (end := row_end(data, self._delimiter, state)) >= 0:
                self._offset = at + end
                return self._offset
            state = scan(data, self._delimiter, state)
            at += len(data)
            step = min(2 * step, _SCAN_BYTES)
        return None

    def _state_at(self, goal: int) -> int:
        if goal - self._offset > _WINDOW_BYTES:
            window = self._read(goal - _WINDOW_BYTES, _WINDOW_BYTES)
            possible = {scan(window, self._delimiter, state) for state in STATES} - {BROKEN}
            if len(possible) < 2:
                return min(possible, default=BROKEN)
        state = ROW_START
        for at in range(self._offset, goal, _SCAN_BYTES):
            state = scan(self._read(at, min(_SCAN_BYTES, goal - at)), self._delimiter, state)
        return state

    def _read(self, offset: int, count: int) -> bytes:
        self._stream.seek(offset)
        return bytes(self._stream.read(count))
