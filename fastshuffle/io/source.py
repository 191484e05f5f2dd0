"""`read`: the files of a job, and the splits that its tasks take."""

import codecs
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from itertools import chain
from operator import itemgetter
from typing import Any

from fastshuffle._core.flat import Flat
from fastshuffle.errors import ConfigError, MissingInputError
from fastshuffle.io.chunks import Chunk, read_chunks
from fastshuffle.io.formats import kind_of
from fastshuffle.io.paths import list_files
from fastshuffle.io.pieces import Batch, InputFile, Options, Piece

__all__ = ["Batch", "Chunk", "Files", "Split", "read"]

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def read(
    paths: Path | Iterable[Path],
    format: str | None = None,
    encoding: str = "utf-8",
    errors: str = "strict",
    batches: bool = False,
    header: bool = True,
    delimiter: str | None = None,
    columns: Sequence[str] | None = None,
) -> "Files":
    """Name the input of a job: files, folders, globs or fsspec URLs.

    `format` is "lines", "bytes", "csv", "tsv", "jsonl" or "parquet", by default from each
    file's name, as is its compression. CSV rows are dicts of strings, or tuples with
    `header=False`. With `batches=True` a mapper gets many records at once. Of Parquet, only
    the `columns` named are read.
    """
    try:
        "".encode(encoding)
        codecs.lookup_error(errors)
    except LookupError as error:
        raise ConfigError(f"encoding={encoding!r}, errors={errors!r}: {error}") from None
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ConfigError(
            f"delimiter must be one character other than a quote or newline, got {delimiter!r}"
        )
    if header not in (True, False):
        raise ConfigError(f"header must be True or False, got {header!r}")
    encoding = codecs.lookup(encoding).name.removesuffix("-sig")
    # Splits travel as plain pickles, where a subclass such as a script's StrEnum could not follow.
    errors, delimiter = str.__str__(errors), delimiter and str.__str__(delimiter)
    options = Options(encoding, errors, bool(batches), bool(header), delimiter, _names(columns))
    patterns = [paths] if isinstance(paths, str | bytes | os.PathLike) else list(paths)
    if not patterns:
        raise MissingInputError("read() was given no paths")
    entries = sorted(chain.from_iterable(map(list_files, patterns)), key=itemgetter(0))
    files = [InputFile(path, size, kind_of(path, format), options) for path, size in entries]
    if options.columns and (other := next((f for f in files if f.format != "parquet"), None)):
        raise ConfigError(f"columns= is for Parquet, but {other.path} is read as {other.format}")
    return Files(files, options.batches)


def _names(columns: Any) -> list[str] | None:
    if columns is None:
        return None
    names = list(columns) if isinstance(columns, Sequence) and not isinstance(columns, str) else []
    if not names or not all(isinstance(name, str) for name in names):
        raise ConfigError(f"columns must be a list of one or more names, got {columns!r}")
    if len(set(names)) < len(names):
        raise ConfigError(f"columns has a name twice: {columns!r}")
    return [str.__str__(name) for name in names]


def _reader(file: InputFile) -> Any:
    """Return the module with this format's `cut` and `read`."""
    name = {"csv": "delimited", "tsv": "delimited", "parquet": "parquet"}.get(file.format, "lines")
    return import_module(f"fastshuffle.io.{name}")


class Split:
    """The input of one task."""

    def __init__(self, pieces: list[Piece]) -> None:
        self.pieces = pieces
        self.size_bytes = sum(piece.size_bytes for piece in pieces)
        self.local_only = any(piece.file.is_pipe for piece in pieces)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickler that can send functions would call into Python twice for each file."""
        return _unpickled_split, (pickle.dumps(self.pieces, pickle.HIGHEST_PROTOCOL),)

    def __str__(self) -> str:
        if len(self.pieces) > 3:
            return f"{len(self.pieces)} files from {self.pieces[0]} to {self.pieces[-1]}"
        return ", ".join(map(str, self.pieces))

    def read(self) -> Iterator[Batch]:
        """Yield the records, a batch at a time. No batch is empty."""
        unreported = 0
        for piece in self.pieces:
            for batch in _reader(piece.file).read(piece):
                unreported += batch.size_bytes
                if len(batch.records):
                    batch.size_bytes, unreported = unreported, 0
                    yield batch

    def chunks(self, terminator: bytes = b"\n") -> Iterator[Chunk]:
        """Yield whole lines as they are stored. A file's last may lack its terminator."""
        if len(terminator) != 1:
            raise ConfigError(f"a line terminator is one byte, got {terminator!r}")
        for piece in self.pieces:
            yield from read_chunks(piece, terminator)

    def tables(self, columns: list[str] | None = None) -> Iterator[Batch]:
        """Yield Parquet rows as Arrow record batches, with `columns` in the order asked."""
        for piece in self.pieces:
            yield from _reader(piece.file).tables(piece, columns)


def _unpickled_split(pieces: bytes) -> Split:
    return Split(pickle.loads(pieces))


class Files:
    """What `read` returns: a source for jobs, and an iterable of its records."""

    def __init__(self, files: list[InputFile], batches: bool) -> None:
        self._files = files
        self.batches = batches
        self.size_bytes = sum(file.size_bytes for file in files)
        self.formats = frozenset(file.format for file in files)
        self.is_seekable = all(file.is_plain for file in files)
        self.first_path = files[0].path

    @property
    def members(self) -> list[InputFile]:
        return self._files

    def __repr__(self) -> str:
        more = f" and {len(self._files) - 1} more" if len(self._files) > 1 else ""
        return f"<Files {self.first_path}{more}>"

    def __iter__(self) -> Iterator[Any]:
        whole = Split([Piece(file, file.size_bytes) for file in self._files])
        batches = (batch.records for batch in whole.read())
        return batches if self.batches else Flat(batches)

    def common_schema(self) -> Any:
        """Return the Arrow schema of Parquet files, or None if they differ."""
        first, *rest = (_reader(file).schema_of(file) for file in self._files)
        return first if all(schema == first for schema in rest) else None

    def splits(
        self,
        target_bytes: int,
        cut: Callable[[InputFile], Iterable[Piece] | None] = lambda file: None,
    ) -> Iterator[Split]:
        """Cut large files and pack small ones into splits of about `target_bytes`.

        `cut` may give a file's pieces, each of which is then a split.
        """
        group: list[Piece] = []
        room = target_bytes
        for file in self._files:
            given = cut(file)
            pieces = given or [Piece(file, file.size_bytes)]
            if given is None and file.size_bytes > target_bytes:
                pieces = _reader(file).cut(file, target_bytes)
            for piece in pieces:
                alone = given is not None or file.stored_bytes is None
                if group and (alone or piece.size_bytes > room or piece.start):
                    yield Split(group)
                    group, room = [], target_bytes
                if alone:
                    yield Split([piece])
                else:
                    group.append(piece)
                    room -= piece.size_bytes
        if group:
            yield Split(group)
