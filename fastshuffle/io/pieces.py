"""An input file, a range of one, and the records read from it."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from fastshuffle.errors import InputError, MissingInputError, ShuffleError
from fastshuffle.io.compression import decompressing
from fastshuffle.io.formats import Kind
from fastshuffle.io.paths import is_url, open_file

# The usual ratio for text. Only progress and the number of tasks depend on it.
EXPANSION = 4


class Options(NamedTuple):
    encoding: str
    errors: str
    batches: bool
    header: bool
    delimiter: str | None
    columns: list[str] | None = None

    @property
    def decodes_by_line(self) -> bool:
        """Whether the byte 10 always ends a line, and a line can be decoded alone."""
        stateful = self.encoding.startswith(("iso2022", "utf-7", "hz"))
        return not stateful and codecs.encode("\n", self.encoding) == b"\n"


class InputFile:
    def __init__(self, path: str, stored_bytes: int | None, kind: Kind, options: Options) -> None:
        self.path = path
        self.stored_bytes = stored_bytes
        self.format, self.compression = kind
        self.options = options
        self.room_bytes: int | None = None  # What the job sets aside for reading it.
        self._opened = False

    @property
    def is_pipe(self) -> bool:
        return self.stored_bytes is None and not is_url(self.path)

    @property
    def is_plain(self) -> bool:
        """Whether reading can start at any offset."""
        return bool(self.stored_bytes) and not self.compression

    @property
    def size_bytes(self) -> int:
        packed = self.compression or self.format == "parquet"
        return (self.stored_bytes or 0) * (EXPANSION if packed else 1)

    @contextmanager
    def open(self, decompress: bool = True) -> Iterator[tuple[Any, Any]]:
        """Give the stream of content and the stored one under it; name the file in errors."""
        if self.is_pipe and self._opened:
            raise InputError(f"{self.path} is a pipe and was already read: save it to a file")
        if self.compression and self.stored_bytes == 0:
            raise InputError(
                f"{self.path}: truncated, damaged or not {self.compression} data (0 bytes)"
            )
        self._opened = True
        try:
            with ExitStack() as stack:
                stream = raw = stack.enter_context(open_file(self.path, "rb"))
                if self.compression and decompress:
                    stream = stack.enter_context(decompressing(raw, self.compression))
                yield stream, raw
        except (ShuffleError, MemoryError, ImportError):
            raise
        except FileNotFoundError:
            raise MissingInputError(f"no such input: {self.path}") from None
        except Exception as error:  # Each codec and store has its own error types.
            if self.compression and getattr(error, "errno", None) is None:
                cause = f"truncated, damaged or not {self.compression} data ({error})"
                raise InputError(f"{self.path}: {cause}") from error
            raise InputError(f"cannot read {self.path}: {error}") from error


class Piece(NamedTuple):
    """The records that begin in a range of bytes, or for Parquet of rows."""

    file: InputFile
    size_bytes: int
    start: int = 0
    end: int | None = None
    layout: Any = None  # What the format learnt from the head of the file.
    # Of a compressed file, whose range is of whole lines: gives them, while a copy lasts.
    copy: Callable[[], Iterator[bytes] | None] | None = None

    def __str__(self) -> str:
        if self.end is None:
            return self.file.path
        unit = "rows" if self.file.format == "parquet" else "bytes"
        return f"{self.file.path} ({unit} {self.start}-{self.end})"


class Batch:
    """Some records of one file. `place(index)` says where one of them came from."""

    __slots__ = ("file", "place", "records", "size_bytes")

    def __init__(
        self, records: Any, file: str | None, size_bytes: int, place: Callable[[int], str]
    ) -> None:
        self.records = records
        self.file = file
        self.size_bytes = size_bytes
        self.place = place
