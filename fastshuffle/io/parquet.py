"""Reads Parquet files, a few rows of one row group at a time."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from fastshuffle._core.rows import Row, make_rows
from fastshuffle.errors import ConfigError, InputError
from fastshuffle.io.compression import decompressing
from fastshuffle.io.pieces import Batch, InputFile, Piece


def load_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise ConfigError('Parquet needs pyarrow: pip install ".[arrow]" in the clone') from error
    return pyarrow


pyarrow = load_pyarrow()

_TABLE_BYTES = 2 << 20
_RECORDS_BYTES = 128 << 10
_MAX_TABLE_ROWS = 1 << 16
_PROBE_ROWS = 32
# Arrow holds a page and a dictionary for each column, as stored and decoded.
_COLUMN_COPIES = 3
_MAX_COLUMN_BYTES = 4 << 20


def open_parquet(stream: Any) -> Any:
    return pyarrow.parquet.ParquetFile(
        stream, buffer_size=256 << 10, pre_buffer=False, page_checksum_verification=True
    )


def bounded_tables(
    parquet: Any,
    group: int,
    columns: list[str] | None = None,
    table_bytes: int = _TABLE_BYTES,
    room_bytes: int | None = None,
) -> Iterator[Any]:
    """Yield one row group as record batches of about `table_bytes`, using about `room_bytes`."""
    batches = partial(parquet.iter_batches, row_groups=[group], use_threads=False)
    stored = parquet.metadata.row_group(group)
    if not stored.num_rows:
        return
    bands = _bands(parquet, stored, columns, room_bytes)
    # Dictionary encoding hides the size in memory, so look at some rows too.
    probe = _side_by_side([next(batches(_PROBE_ROWS, columns=band)) for band in bands])
    if len(probe) == stored.num_rows:
        yield probe
        return
    row_bytes = max(probe.nbytes / len(probe), stored.total_byte_size / stored.num_rows, 1)
    rows, most = (
        min(int(size / row_bytes) + 1, _MAX_TABLE_ROWS) for size in (table_bytes, _TABLE_BYTES)
    )
    if len(bands) == 1:
        yield from batches(rows, columns=columns)
        return
    for table in _rejoined(batches(most, columns=band) for band in bands):
        yield from (table.slice(start, rows) for start in range(0, len(table), rows))


def _open_bytes(stored: Any) -> int:
    """Return about how much memory it takes to have all columns of a row group open."""
    sizes = (stored.column(at).total_uncompressed_size for at in range(stored.num_columns))
    return sum(min(_COLUMN_COPIES * size, _MAX_COLUMN_BYTES) for size in sizes)


def reading_bytes(file: InputFile) -> int:
    with _opened(file) as parquet:
        return _open_bytes(parquet.metadata.row_group(0)) if parquet.num_row_groups else 0


def _bands(parquet: Any, stored: Any, columns: list[str] | None, room: int | None) -> list[Any]:
    """Divide `columns` into lists that can each be open at once."""
    if room is None or stored.num_columns * _MAX_COLUMN_BYTES <= room:
        return [columns]
    names = parquet.schema_arrow.names
    width = max(len(names) * room // max(_open_bytes(stored), 1), 1)
    wanted = columns or names
    if width >= len(wanted) or any("." in name for name in names):  # Arrow takes those for paths.
        return [columns]
    return [wanted[start : start + width] for start in range(0, len(wanted), width)]


def _side_by_side(tables: list[Any]) -> Any:
    if len(tables) == 1:
        return tables[0]
    schema = pyarrow.schema([field for table in tables for field in table.schema])
    return pyarrow.record_batch([each for table in tables for each in table.columns], schema=schema)


def _rejoined(bands: Iterator[Iterator[Any]]) -> Iterator[Any]:
    """Copy one band of columns after another to a file, and read them back abreast."""
    with tempfile.TemporaryFile() as file:
        offsets = []
        for band in bands:
            offsets.append(file.tell())
            for table in band:
                pickle.dump(table, file, pickle.HIGHEST_PROTOCOL)
        first_end = offsets[1]
        while offsets[0] < first_end:
            tables = []
            for number, offset in enumerate(offsets):
                file.seek(offset)
                tables.append(pickle.load(file))
                offsets[number] = file.tell()
            yield _side_by_side(tables)


@contextmanager
def _opened(file: InputFile) -> Iterator[Any]:
    with file.open(decompress=False) as (stream, _), ExitStack() as stack:
        seekable = file.stored_bytes is not None
        # In "x.parquet.gz" the suffix often names the codec inside the file.
        wrapped = file.compression and not (seekable and stream.read(4) == b"PAR1")
        if seekable:
            stream.seek(0)
        if wrapped or not seekable:  # The index is at the end, so reading needs to seek.
            import shutil

            if file.compression:
                stream = stack.enter_context(decompressing(stream, file.compression))
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            stream = copy
        yield open_parquet(stream)


def cut(file: InputFile, target_bytes: int) -> list[Piece]:
    if not file.is_plain:
        return [Piece(file, file.size_bytes)]
    with _opened(file) as parquet:
        counts = [parquet.metadata.row_group(n).num_rows for n in range(parquet.num_row_groups)]
    total = sum(counts) or 1
    pieces = []
    first = start = end = 0
    for group, count in enumerate(counts, 1):
        end += count
        size = file.size_bytes * end // total - file.size_bytes * start // total
        if size >= target_bytes or group == len(counts):
            pieces.append(Piece(file, size, start, end, range(first, group)))
            first, start = group, end
    return pieces or [Piece(file, file.size_bytes)]


def schema_of(file: InputFile) -> Any:
    with _opened(file) as parquet:
        return parquet.schema_arrow


def rows_of(table: Any) -> list[Any]:
    return make_rows(table.schema.names, [each.to_pylist() for each in table.columns], len(table))


def read(piece: Piece) -> Iterator[Batch]:
    if piece.file.options.batches:
        yield from tables(piece, None)
        return
    for batch in tables(piece, None, _RECORDS_BYTES):
        try:
            batch.records = rows_of(batch.records)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{batch.place(0)} or soon after: {error}") from error
        yield batch


def _place(path: str, rows_before: int, index: int) -> str:
    return f"{path}, row {rows_before + index + 1}"


def tables(
    piece: Piece, columns: list[str] | None, table_bytes: int = _TABLE_BYTES
) -> Iterator[Batch]:
    path, row = piece.file.path, piece.start
    with _opened(piece.file) as parquet:
        stored = stored_names(parquet.schema_arrow.names, columns, path)
        total = parquet.metadata.num_rows if piece.end is None else piece.end - piece.start
        distinct = None if stored is None else list(dict.fromkeys(stored))
        for group in piece.layout or range(parquet.num_row_groups):
            for table in bounded_tables(
                parquet, group, distinct, table_bytes, piece.file.room_bytes
            ):
                if stored:
                    table = pyarrow.record_batch([table[name] for name in stored], names=columns)
                size_bytes = piece.size_bytes * len(table) // total
                yield Batch(table, path, size_bytes, partial(_place, path, row))
                row += len(table)


def stored_names(names: list[str], wanted: list[str] | None, path: str) -> list[str] | None:
    known = Row(zip(names, names, strict=True))
    if len(known) < len(names):
        raise InputError(f"{path}: two columns have the same name, among {names}")
    for name in wanted or ():
        if name not in known:
            raise InputError(f"{path}: no column {name!r}; its columns are {names}")
    return None if wanted is None else [known[name] for name in wanted]
