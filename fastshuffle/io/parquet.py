"""Reads Parquet files, a few rows of one row group at a time."""

import os
import pickle
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from fastshuffle._core.rows import Row, make_rows
from fastshuffle.errors import ConfigError, InputError
from fastshuffle.io.aside import set_aside
from fastshuffle.io.compression import decompressing
from fastshuffle.io.pieces import Batch, InputFile, Piece


@contextmanager
def _blas_at_rest() -> Iterator[None]:
    """Arrow loads NumPy, whose BLAS would keep every other core spinning for 2**28 cycles."""
    name = "OPENBLAS_THREAD_TIMEOUT"
    if "numpy" in sys.modules or name in os.environ:
        yield
        return
    os.environ[name] = "22"  # Still long enough to bridge one matrix product and the next.
    try:
        yield
    finally:
        os.environ.pop(name, None)


def load_pyarrow() -> Any:
    """Leave out `pyarrow.parquet`, which wraps this module and loads 17 MiB of cloud clients."""
    try:
        with _blas_at_rest():
            import pyarrow._parquet
    except ImportError as error:
        raise ConfigError('Parquet needs pyarrow: pip install ".[arrow]" in the clone') from error
    return pyarrow


pyarrow = load_pyarrow()
# Arrow's default pool keeps several times what is in use, and changing it would affect the user.
POOL = pyarrow.system_memory_pool()

# The heap grows to many times a table's size, but each column of a table costs a few calls.
_TABLE_BYTES = 512 << 10
_WIDE_TABLE_BYTES = 2 << 20
_COLUMN_BYTES = 32 << 10
_RECORDS_BYTES = 128 << 10
_MAX_TABLE_ROWS = 1 << 16
_PROBE_ROWS = 32
_COPY_BYTES = 256 << 10
# Arrow holds a page and a dictionary for each column, as stored and decoded.
_COLUMN_COPIES = 3
_MAX_COLUMN_BYTES = 4 << 20
_ROW_COPIES = 10  # Of a row that is larger than a table: in pages, a dictionary and growing arrays.
_DICTIONARY_BYTES = 256 << 10  # Building one takes some twenty times its size.
# From this version on, Arrow can read UUID and JSON columns as such.
_NEWER = {"arrow_extensions_enabled": True} if int(pyarrow.__version__.split(".")[0]) >= 21 else {}


def open_parquet(stream: Any) -> Any:
    parquet = pyarrow._parquet.ParquetReader(POOL)
    parquet.open(
        stream, buffer_size=256 << 10, pre_buffer=False, page_checksum_verification=True, **_NEWER
    )
    return parquet


def create_parquet(stream: Any, schema: Any, codec: str) -> Any:
    """Return a writer with `write_table` and `close`."""
    return pyarrow._parquet.ParquetWriter(
        stream,
        schema,
        memory_pool=POOL,
        version="2.6",
        data_page_version="1.0",
        writer_engine_version="V2",
        compression=codec,
        use_dictionary=True,
        dictionary_pagesize_limit=_DICTIONARY_BYTES,
        write_statistics=True,
        write_page_checksum=True,
    )


def _batches(parquet: Any, group: int, rows: int, columns: list[str] | None) -> Iterator[Any]:
    leaves = None
    if columns is not None:
        by_name = defaultdict(list)
        for number, path in enumerate(parquet.column_paths):
            by_name[path[0]].append(number)
        leaves = [number for name in columns for number in by_name[name]]
    yield from parquet.iter_batches(rows, [group], leaves, use_threads=False)


def bounded_tables(
    parquet: Any,
    group: int,
    columns: list[str] | None = None,
    table_bytes: int | None = None,
    room_bytes: int | None = None,
) -> Iterator[Any]:
    """Yield one row group as record batches of about `table_bytes`, using about `room_bytes`."""
    batches = partial(_batches, parquet, group)
    stored = parquet.metadata.row_group(group)
    if not stored.num_rows:
        return
    bands = _bands(parquet, stored, columns, room_bytes)
    stored_row_bytes = max(stored.total_byte_size / stored.num_rows, 1)
    probe_rows = min(int(_TABLE_BYTES / stored_row_bytes) + 1, _PROBE_ROWS)
    # Dictionary encoding hides the size in memory, so look at some rows too.
    readers = (batches(probe_rows, columns=band) for band in bands)
    reader = next(readers) if len(bands) == 1 else None
    probe = next(reader) if reader else _side_by_side(list(map(next, readers)))
    if len(probe) == stored.num_rows:
        yield probe
        return
    row_bytes = max(probe.nbytes / len(probe), stored_row_bytes)
    usual_bytes = min(max(_COLUMN_BYTES * probe.num_columns, _TABLE_BYTES), _WIDE_TABLE_BYTES)
    rows, most = (
        min(int(size / row_bytes) + 1, _MAX_TABLE_ROWS)
        for size in (table_bytes or usual_bytes, usual_bytes)
    )
    if reader:  # Starting again would decompress the dictionaries and first pages twice.
        parquet.set_batch_size(rows)
        yield probe
        del probe
        yield from reader
        return
    for table in _rejoined(batches(most, columns=band) for band in bands):
        yield from (table.slice(start, rows) for start in range(0, len(table), rows))


def _open_bytes(stored: Any) -> int:
    """Return about how much memory it takes to have all columns of a row group open."""
    sizes = (stored.column(at).total_uncompressed_size for at in range(stored.num_columns))
    return sum(min(_COLUMN_COPIES * size, _MAX_COLUMN_BYTES) for size in sizes)


def reading_bytes(file: InputFile, room_bytes: int) -> int:
    """Return what its open columns take of `room_bytes`, and what large rows add to that."""
    with _opened(file) as parquet:
        if not parquet.num_row_groups:
            return 0
        stored = parquet.metadata.row_group(0)
        row_bytes: int = stored.total_byte_size // max(stored.num_rows, 1)
        large_bytes = _ROW_COPIES * row_bytes if row_bytes > _TABLE_BYTES else 0
        return min(_open_bytes(stored), room_bytes) + large_bytes


def _bands(parquet: Any, stored: Any, columns: list[str] | None, room: int | None) -> list[Any]:
    """Divide `columns` into lists that can each be open at once."""
    if room is None or stored.num_columns * _MAX_COLUMN_BYTES <= room:
        return [columns]
    names = parquet.schema_arrow.names
    width = max(len(names) * room // max(_open_bytes(stored), 1), 1)
    wanted = columns or names
    if width >= len(wanted):
        return [columns]
    return [wanted[start : start + width] for start in range(0, len(wanted), width)]


def _side_by_side(tables: list[Any]) -> Any:
    if len(tables) == 1:
        return tables[0]
    schema = pyarrow.schema([field for table in tables for field in table.schema])
    return pyarrow.record_batch([each for table in tables for each in table.columns], schema=schema)


def _rejoined(bands: Iterator[Iterator[Any]]) -> Iterator[Any]:
    """Copy one band of columns after another to a file, and read them back abreast."""
    offsets: list[int] = []

    def pickles() -> Iterator[bytes]:
        end = 0
        for band in bands:
            offsets.append(end)
            for table in band:
                yield (pickled := pickle.dumps(table, pickle.HIGHEST_PROTOCOL))
                end += len(pickled)

    with set_aside(pickles()) as file:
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
            if file.compression:
                stream = stack.enter_context(decompressing(stream, file.compression))
            stream = stack.enter_context(set_aside(iter(partial(stream.read, _COPY_BYTES), b"")))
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
        schema, wanted = parquet.schema_arrow, file.options.columns
    if wanted is None:
        return schema
    fields = map(schema.field, stored_names(schema.names, wanted, file.path) or ())
    return pyarrow.schema(field.with_name(name) for field, name in zip(fields, wanted, strict=True))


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
    piece: Piece, columns: list[str] | None, table_bytes: int | None = None
) -> Iterator[Batch]:
    path, row = piece.file.path, piece.start
    columns = columns or piece.file.options.columns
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
            release_unused()


def release_unused() -> None:
    """Arrow takes the buffers for pages from its default pool, whichever it is told to use."""
    pyarrow.default_memory_pool().release_unused()
    POOL.release_unused()


def stored_names(names: list[str], wanted: list[str] | None, path: str) -> list[str] | None:
    known = Row(zip(names, names, strict=True))
    if len(known) < len(names):
        raise InputError(f"{path}: two columns have the same name, among {names}")
    for name in wanted or ():
        if name not in known:
            raise InputError(f"{path}: no column {name!r}; its columns are {names}")
    return None if wanted is None else [known[name] for name in wanted]
