"""Reads a piece of a file as runs of whole lines, undecoded."""

from collections.abc import Callable, Generator
from itertools import repeat
from typing import Any, NamedTuple

from fastshuffle.errors import InputError
from fastshuffle.io.pieces import EXPANSION, InputFile, Piece

CHUNK_BYTES = 256 << 10
MAX_LINE_BYTES = 1 << 30
ANY_NEWLINE = b"\n\r"  # As a terminator, either byte ends a line.
_OVERSHOOT_BYTES = 4096  # Read past a piece's end, where its last line probably ends.


class Chunk(NamedTuple):
    data: memoryview  # Valid until the next chunk is asked for.
    file: str
    offset: int  # In the decompressed file.
    size_bytes: int  # Its share of the split's size.


def read_chunks(
    piece: Piece,
    terminator: bytes = b"\n",
    chunk_bytes: int = CHUNK_BYTES,
    wrap: Callable[[Any], Any] | None = None,
    lend: Callable[[], bytearray] | None = None,
) -> Generator[Chunk, None, None]:
    """Yield the lines that begin inside `piece`. `wrap` puts a filter on the stream.

    Unless the file is plain, `lend()` may give the buffer for each chunk, which then stays
    valid until that buffer is lent again.
    """
    file = piece.file
    if piece.copy and (copied := piece.copy()):
        offset = piece.start
        for lines in copied:
            share = piece.size_bytes * len(lines) // ((piece.end or 0) - piece.start)
            yield Chunk(memoryview(lines), file.path, offset, share)
            offset += len(lines)
        return
    with file.open() as (stream, raw):
        if file.is_plain and not wrap:
            runs = _lines_in_range(stream, piece, terminator, chunk_bytes)
        else:
            lend = lend or repeat(bytearray(chunk_bytes)).__next__
            runs = _lines_to_end(wrap(stream) if wrap else stream, file, terminator, lend)
            runs = _within(runs, piece.start, piece.end) if piece.start or piece.end else runs
        reported = 0
        for data, offset in runs:
            if file.is_plain and not wrap:
                done = offset + len(data) - piece.start
            else:
                done = (
                    raw.tell() * (EXPANSION if file.compression else 1) if piece.size_bytes else 0
                )
            done = min(done, piece.size_bytes)
            yield Chunk(data, file.path, offset, done - reported)
            reported = done


_Runs = Generator[tuple[memoryview, int], None, None]


def _within(runs: _Runs, start: int, end: int | None) -> _Runs:
    for data, offset in runs:
        if end is not None and offset >= end:
            return
        if offset + len(data) > start:
            stop = None if end is None else end - offset
            yield data[max(start - offset, 0) : stop], max(start, offset)


def _lines_in_range(stream: Any, piece: Piece, terminator: bytes, chunk_bytes: int) -> _Runs:
    # The size at listing bounds the read, so every attempt sees the same growing log.
    size = piece.file.stored_bytes or 0
    end = size if piece.end is None else piece.end
    buffer = bytearray(min(chunk_bytes, end - piece.start + _OVERSHOOT_BYTES))
    view = memoryview(buffer)

    def load(into: memoryview, offset: int) -> int:
        wanted = min(len(into), size - offset)
        stream.seek(offset)
        if _fill(stream, into[:wanted]) < wanted:
            raise InputError(f"{piece.file.path} became shorter while it was being read")
        return wanted

    def line_end(offset: int, limit: int) -> int:
        while offset < limit:
            count = load(view[: limit - offset], offset)
            if found := _first_end(buffer, terminator, 0, count):
                return offset + found
            offset += count
        return limit

    offset = line_end(piece.start - 1, end) if piece.start else 0
    while offset < end:
        count = load(view, offset)
        cut = _first_end(buffer, terminator, end - offset - 1, count)
        if not cut:
            cut = count if offset + count == size else _last_end(buffer, terminator, count)
        if cut:
            yield view[:cut], offset
        else:
            # Measure a long line first, so that one past the limit costs no memory.
            cut = line_end(offset + count, min(size, offset + MAX_LINE_BYTES + 1)) - offset
            _check_length(piece.file, offset, cut)
            line = memoryview(bytearray(cut))
            load(line, offset)
            yield line, offset
            del line
        offset += cut


def _lines_to_end(
    stream: Any, file: InputFile, terminator: bytes, lend: Callable[[], bytearray]
) -> _Runs:
    long_line = bytearray()
    offset, held = 0, b""
    while True:
        view = memoryview(buffer := lend())
        view[: len(held)] = held
        count = len(held) + _fill(stream, view[len(held) :])
        at_end = count < len(buffer)
        cut = count if at_end else _last_end(buffer, terminator, count)
        if long_line or not (cut or at_end):
            rest = _first_end(buffer, terminator, 0, count) or count
            _check_length(file, offset, len(long_line) + rest)
            long_line += view[: cut or count]
            if not (cut or at_end):
                held = b""
                continue
            data, long_line = memoryview(long_line), bytearray()
        else:
            data = view[:cut]
        held = bytes(view[cut:count])
        if length := len(data):
            yield data, offset
        if at_end:
            return
        offset += length


def _first_end(buffer: bytearray, terminator: bytes, start: int, stop: int) -> int:
    """Return the offset just past the first terminator, or 0."""
    return min(filter(None, (buffer.find(byte, start, stop) + 1 for byte in terminator)), default=0)


def _last_end(buffer: bytearray, terminator: bytes, stop: int) -> int:
    return buffer.rfind(terminator[0], 0, stop) + 1 or buffer.rfind(terminator[-1], 0, stop) + 1


def _fill(stream: Any, view: memoryview) -> int:
    filled = 0
    while filled < len(view) and (count := stream.readinto(view[filled:])):
        filled += count
    return filled


def _check_length(file: InputFile, offset: int, line_bytes: int) -> None:
    if line_bytes > MAX_LINE_BYTES:
        raise InputError(f"{file.path}: the line at byte {offset} is over the limit of 1 GiB")
