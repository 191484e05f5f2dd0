"""Reads lines, or some fields of CSV or JSON Lines, and makes objects only of rows that need it."""

import re
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any, NamedTuple

from fastshuffle._core.collector import Bulk, Collector, Field
from fastshuffle._core.delimited import CsvPicker
from fastshuffle._core.lines import LinePicker
from fastshuffle._core.rows import Row
from fastshuffle._core.skimming import JsonPicker, Picker, Skimmer
from fastshuffle.errors import RecordError
from fastshuffle.io.delimited import Reader
from fastshuffle.io.lines import lines_in, values_in
from fastshuffle.io.pieces import Batch, Piece
from fastshuffle.io.text import LineCounter, Utf8, read_utf8, text_of

_SKIM_BYTES = 512 << 10
# Enough that a file with nothing to skim is read at nearly the usual speed.
_DETOUR_BYTES = 4 << 10


class Wanted(NamedTuple):
    """Each is a field or a tuple of fields. Without `value`, values are None.

    Plain lines have no fields: each is a key.
    """

    key: Any
    value: Any

    def skimmer(
        self, locate: Callable[[Any], Any], new_picker: Callable[[list[Any]], Picker]
    ) -> Skimmer | None:
        """`locate(field)` gives what the picker knows it by, or None if rows cannot have it."""
        found: dict[Any, int] = {}

        def number(field: Any) -> Any:
            if isinstance(field, tuple):
                return tuple(map(number, field))
            return found.setdefault(locate(field), len(found))

        keys, values = number(self.key), None if self.value is None else number(self.value)
        return None if None in found else Skimmer(new_picker(list(found)), keys, values)


class Skimmed(Bulk):
    """The ordinary rows that some text starts with. Its length is known once it has been added."""

    def __init__(self, skimmer: Skimmer, text: memoryview) -> None:
        self._skimmer, self._text = skimmer, text
        self.size_bytes = self.lines = self._rows = 0

    def __len__(self) -> int:
        return self._rows

    @property
    def is_whole(self) -> bool:
        """Whether it took all of the text, but for a row that may go on after it."""
        return len(self._text) - self.size_bytes < _DETOUR_BYTES

    def add_to(self, collector: Collector | None) -> None:
        self.size_bytes, self.lines, self._rows = self._skimmer.skim(self._text, collector)


def skim(piece: Piece, wanted: Wanted) -> Iterator[Batch]:
    """Yield batches of whole rows, and of `Skimmed`, which must be added before reading on."""
    format = {"lines": _Lines, "jsonl": _Json, "csv": _Csv, "tsv": _Csv}[piece.file.format]
    batches: Iterator[Batch] = format(piece, wanted).batches()
    return batches


class _Format:
    """Takes turns between skimming rows and making objects of them."""

    counter: LineCounter

    def texts(self) -> Generator[Utf8, None, None]:
        raise NotImplementedError

    def skimmer(self) -> Skimmer | None:
        """Return None unless the text that comes next can be skimmed."""
        raise NotImplementedError

    def pass_over(self, text: memoryview, lines: int) -> None:
        raise NotImplementedError

    def parse(self, text: memoryview, size_bytes: int) -> Batch:
        raise NotImplementedError

    def batches(self) -> Iterator[Batch]:
        counter = self.counter
        line_end = re.compile(b"[%s]" % counter.terminator)
        for text, size_bytes in self.texts():
            while text:
                if skimmer := self.skimmer():
                    rows = Skimmed(skimmer, text)
                    place = partial(_from_line, counter, counter.lines)
                    yield Batch(rows, counter.piece.file.path, size_bytes, place)
                    self.pass_over(text[: rows.size_bytes], rows.lines)
                    text, size_bytes = text[rows.size_bytes :], 0
                if text:
                    found = line_end.search(text, _DETOUR_BYTES)
                    end = found.end() if found else len(text)
                    yield self.parse(text[:end], size_bytes)
                    text, size_bytes = text[end:], 0


class _Lines(_Format):
    def __init__(self, piece: Piece, wanted: Wanted) -> None:
        self.counter = LineCounter(piece)
        self._skimmer = self._new_skimmer(wanted)

    def _new_skimmer(self, wanted: Wanted) -> Skimmer | None:
        return Skimmer(LinePicker(), 0, None)

    def texts(self) -> Generator[Utf8, None, None]:
        return read_utf8(self.counter, _SKIM_BYTES)

    def skimmer(self) -> Skimmer | None:
        return self._skimmer

    def pass_over(self, text: memoryview, lines: int) -> None:
        self.counter.lines += lines

    def parse(self, text: memoryview, size_bytes: int) -> Batch:
        return lines_in(self.counter, text_of(text), size_bytes)


class _Json(_Lines):
    def _new_skimmer(self, wanted: Wanted) -> Skimmer | None:
        return wanted.skimmer(lambda name: name if type(name) is str else None, JsonPicker)

    def parse(self, text: memoryview, size_bytes: int) -> Batch:
        return values_in(self.counter, text, size_bytes)


class _Csv(_Format):
    def __init__(self, piece: Piece, wanted: Wanted) -> None:
        self._reader, self._wanted = Reader(piece), wanted
        self.counter = self._reader.counter
        self._skimmer: Skimmer | None = None

    def texts(self) -> Generator[Utf8, None, None]:
        return self._reader.texts(_SKIM_BYTES)

    def skimmer(self) -> Skimmer | None:
        parser = self._reader.parser
        if not parser.is_between_rows:
            return None
        if self._skimmer is None:
            self._skimmer = self._wanted.skimmer(self._column_of, partial(CsvPicker, parser))
        return self._skimmer

    def pass_over(self, text: memoryview, lines: int) -> None:
        self._reader.parser.pass_over(text, lines)

    def parse(self, text: memoryview, size_bytes: int) -> Batch:
        return self._reader.parse(text, size_bytes)

    def _column_of(self, field: Any) -> int | None:
        """Look the field up as it would be in any row, in one whose cells are their numbers."""
        names, numbers = self._reader.parser.names, range(self._reader.parser.width)
        try:
            found = Field(field)(Row(zip(names, numbers, strict=True)) if names else tuple(numbers))
        except RecordError:
            return None
        return found if type(found) is int else None


def _from_line(counter: LineCounter, lines_before: int, _: int) -> str:
    return f"{counter.place(lines_before)} or soon after"
