"""Writes one part of an output."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from fastshuffle._core.formatter import (
    CsvFormatter,
    Formatter,
    JsonFormatter,
    LineFormatter,
    cells_of,
)
from fastshuffle._core.lines import split_text
from fastshuffle._core.rows import fold
from fastshuffle.errors import OutputError, ShuffleError
from fastshuffle.io.compression import compressing
from fastshuffle.io.formats import DELIMITERS, Kind
from fastshuffle.io.paths import is_url, open_file, remove_file

_COPY_BYTES = 1 << 20


class Part(NamedTuple):
    """A finished part, waiting in the staging folder."""

    number: int
    path: str
    size_bytes: int
    header_bytes: int = 0
    # CSV: the names, or without a header the width. Parquet: the schema. None if empty.
    columns: Any = None


class Stretch(NamedTuple):
    """Some bytes of a staged file."""

    path: str
    start: int
    end: int


@contextmanager
def writing(target: str) -> Iterator[None]:
    """Name the output in an error from the disk or store."""
    try:
        yield
    except (ShuffleError, BrokenPipeError):
        raise
    except OSError as error:
        raise OutputError(f"cannot write {target}: {error.strerror or error}") from error


class PartWriter:
    """Call `write`, `write_bytes` and `write_table` in any mix, then `close` or `abort`."""

    formatter: Formatter | None = None  # Of text, once the first record has been written.

    def __init__(self, number: int, path: str, kind: Kind, target: str) -> None:
        self._number = number
        self._path = path
        self._kind = kind
        self._target = target
        self._raw = open_file(path, "wb")
        self._process = os.getpid()

    def write(self, records: list[Any]) -> None:
        raise NotImplementedError

    def write_bytes(self, buffer: Any) -> None:
        """Write whole lines that are already formatted."""
        self.write(split_text(str(buffer, "utf-8", "surrogateescape")))

    def write_table(self, table: Any) -> None:
        """Write the rows of an Arrow record batch."""
        for start in range(0, len(table), 4096):
            self.write(table.slice(start, 4096).to_pylist())

    def close(self) -> Part:
        raise NotImplementedError

    def abort(self) -> None:
        is_forked = self._process != os.getpid()
        if is_forked:  # The file is the parent's, so what is buffered here must not reach it.
            with suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._raw.fileno())
        with suppress(OSError, ValueError):
            self._let_go()
        with suppress(OSError, ValueError):
            self._raw.close()
        if not is_forked:
            with suppress(OSError):
                remove_file(self._path)

    def _let_go(self) -> None:
        """Close whatever writes to the file, for an abort."""


class TextWriter(PartWriter):
    def __init__(self, number: int, path: str, kind: Kind, target: str) -> None:
        super().__init__(number, path, kind, target)
        self._member: Any = None
        self._header_bytes = 0
        self._columns: tuple[str, ...] | int | None = None
        if kind.format not in DELIMITERS:
            formatter = JsonFormatter if kind.format == "jsonl" else LineFormatter
            self.formatter = formatter(self._emit)

    def write(self, records: list[Any]) -> None:
        if records:
            (self.formatter or self.start_table(records[0])).write(records)

    def write_bytes(self, buffer: Any) -> None:
        if self.formatter:
            self.formatter.flush()
        self._emit(buffer)

    def start_table(self, first: Any) -> Formatter:
        """Fix the columns of a CSV part to those of the row `first`."""
        names = tuple(first) if isinstance(first, dict) else None
        width = len(cells_of(first) if names is None else names)
        if not width:
            raise OutputError(f"cannot write {first!r} as CSV: it has no cells")
        if names and len({fold(name) for name in names if isinstance(name, str)}) < width:
            raise OutputError(
                f"cannot write the fields {list(names)} as CSV: names must be strings "
                "that differ in more than letter case and spaces"
            )
        formatter = CsvFormatter(self._emit, DELIMITERS[self._kind.format], names, width)
        self.formatter, self._columns = formatter, names or width
        if names:
            # A compressed member of its own, so that joining parts can skip it.
            formatter.write_header()
            formatter.flush()
            self._end_member()
            self._header_bytes = self._raw.tell()
        return formatter

    def close(self) -> Part:
        if self.formatter:
            self.formatter.flush()
        if not self._raw.tell():
            self._emit(b"")  # Other tools refuse a compressed file with no member.
        self._end_member()
        self.formatter = None
        size_bytes = self._raw.tell()
        with writing(self._target):
            self._raw.close()
        return Part(self._number, self._path, size_bytes, self._header_bytes, self._columns)

    def _let_go(self) -> None:
        self.formatter = None
        self._end_member()

    def _emit(self, data: Any) -> None:
        with writing(self._target):
            if self._kind.compression and self._member is None:
                self._member = compressing(self._raw, self._kind.compression)
            (self._raw if self._member is None else self._member).write(data)

    def _end_member(self) -> None:
        member, self._member = self._member, None
        if member is not None:
            with writing(self._target):
                member.close()


def append(sink: Any, path: str, start: int = 0, end: int = sys.maxsize) -> None:
    """Copy a file, or the stretch from `start` to `end`, to the end of the stream `sink`."""
    buffer = memoryview(bytearray(_COPY_BYTES))
    left = end - start
    with open_file(path, "rb") as source:
        source.seek(start)
        if hasattr(os, "copy_file_range") and not is_url(path):
            sink.flush()
            # Where the kernel cannot copy, the loop below carries on from the same offsets.
            with suppress(OSError):
                descriptors = source.fileno(), sink.fileno()
                while count := os.copy_file_range(*descriptors, min(left, 64 << 20)):
                    left -= count
        while left and (count := source.readinto(buffer[:left])):
            sink.write(buffer[:count])
            left -= count
