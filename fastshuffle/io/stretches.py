"""Cuts a compressed file into pieces as it is decompressed, since it cannot be read from within."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any

from fastshuffle._core.delimited import BROKEN, ROW_START, row_end, scan
from fastshuffle.io.chunks import ANY_NEWLINE, Chunk, read_chunks
from fastshuffle.io.formats import DELIMITERS
from fastshuffle.io.pieces import InputFile, Piece
from fastshuffle.io.text import BATCH_BYTES


def can_cut(file: InputFile) -> bool:
    is_text = file.format == "bytes" or (file.format != "parquet" and file.options.decodes_by_line)
    return bool(file.compression and file.stored_bytes and is_text)


def stretches(
    file: InputFile, target_bytes: Callable[[int], int], keep: Callable[[Iterator[bytes]], Any]
) -> Generator[Piece, None, None]:
    """`target_bytes(left)` sizes the next piece, given a guess of what is left.

    `keep(chunks)` stores a piece's lines and returns its `copy`.
    """
    layout, body, terminator = None, 0, b"\n"
    if file.format in DELIMITERS:
        from fastshuffle.io.delimited import find_body

        if (found := find_body(file)) is None:
            yield Piece(file, file.size_bytes)
            return
        (layout, body), terminator = found, ANY_NEWLINE
    end = done = 0
    state, ended = ROW_START, False
    carried: list[Chunk] = []

    def lines(limit: int) -> Iterator[bytes]:
        nonlocal end, done, state, ended
        while chunk := carried.pop() if carried else next(chunks, None):
            data = bytes(chunk.data)
            if layout:
                delimiter = ord(layout.delimiter)
                # Chunks end with a line, which may be inside a quoted cell.
                if end >= max(limit, body) and (cut := row_end(data, delimiter, state)) > 0:
                    carried.append(chunk._replace(data=memoryview(data)[cut:], size_bytes=0))
                    data = data[:cut]
                state = scan(data[max(body - end, 0) :], delimiter, state)
            if data:
                yield data
            end, done = end + len(data), done + chunk.size_bytes
            if state == BROKEN or (state == ROW_START and end >= max(limit, body)):
                return
        ended = True

    with closing(read_chunks(Piece(file, file.size_bytes), terminator, BATCH_BYTES)) as chunks:
        while not ended:
            start, before = end, done
            left = (file.size_bytes - done) * end // done if done else file.size_bytes
            copy = keep(lines(start + target_bytes(left)))
            known = layout if start else None
            if state == BROKEN:  # Whoever reads on will say what is wrong.
                yield Piece(file, file.size_bytes - before, start, None, known)
                return
            if end > start:
                yield Piece(file, done - before, start, end, known, copy)
