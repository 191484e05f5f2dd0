"""Reads the formats that have one record a line: lines, bytes and JSON Lines."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import starmap
from typing import Any

from fastshuffle._core.lines import count_braced_lines, split_bytes, split_text
from fastshuffle.errors import InputError
from fastshuffle.io.chunks import read_chunks
from fastshuffle.io.pieces import Batch, InputFile, Piece
from fastshuffle.io.text import (
    BATCH_BYTES,
    LineCounter,
    read_text,
    read_utf8,
    text_of,
    without_mark,
)


def cut(file: InputFile, target_bytes: int) -> list[Piece]:
    size = file.size_bytes
    if not file.is_plain or not (file.format == "bytes" or file.options.decodes_by_line):
        return [Piece(file, size)]
    count = -(-size // target_bytes)
    edges = [size * n // count for n in range(count + 1)]
    return [Piece(file, edges[n + 1] - edges[n], edges[n], edges[n + 1]) for n in range(count)]


def read(piece: Piece) -> Iterator[Batch]:
    return {"lines": _read_lines, "bytes": _read_bytes, "jsonl": _read_json}[piece.file.format](
        piece
    )


def _read_lines(piece: Piece) -> Iterator[Batch]:
    counter = LineCounter(piece)
    for text, size_bytes in read_text(counter):
        yield lines_in(counter, text, size_bytes)
        del text  # A long line should be gone before the next is read.


def lines_in(counter: LineCounter, text: str, size_bytes: int) -> Batch:
    lines = split_text(text)
    place = partial(counter.place, counter.lines)
    counter.lines += len(lines)
    return Batch(lines, counter.piece.file.path, size_bytes, place)


def _read_bytes(piece: Piece) -> Iterator[Batch]:
    counter = LineCounter(piece)
    for data, path, offset, size_bytes in read_chunks(piece, chunk_bytes=BATCH_BYTES):
        lines = split_bytes(data if offset else without_mark(data))
        place = partial(counter.place, counter.lines)
        counter.lines += len(lines)
        yield Batch(lines, path, size_bytes, place)


def _read_json(piece: Piece) -> Iterator[Batch]:
    counter = LineCounter(piece)
    return starmap(partial(values_in, counter), read_utf8(counter))


def values_in(counter: LineCounter, text: memoryview, size_bytes: int) -> Batch:
    import msgspec

    # `decode_lines` lets values span and share lines. But no value has a "{" right after a "}",
    # so none spans these lines, and then the count shows that none shares one.
    if count := count_braced_lines(text):
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            records = msgspec.json.Decoder().decode_lines(text)
            if len(records) == count:
                place = partial(counter.place, counter.lines)
                counter.lines += count
                return Batch(records, counter.piece.file.path, size_bytes, place)
    lines = lines_in(counter, text_of(text), size_bytes)
    try:
        records = list(map(msgspec.json.Decoder().decode, filter(str.strip, lines.records)))
    except (msgspec.DecodeError, ValueError, RecursionError):
        records = _decode_as_python_does(lines)
    return Batch(records, lines.file, lines.size_bytes, partial(_place_of_value, lines))


def _decode_as_python_does(batch: Batch) -> list[Any]:
    """Accept NaN, Infinity and lone surrogates, which `json` writes and msgspec refuses."""
    import json

    records: list[Any] = []
    try:
        records.extend(map(json.loads, filter(str.strip, batch.records)))
    except (ValueError, RecursionError) as error:
        cause = str(error)
        if isinstance(error, json.JSONDecodeError):
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        place = _place_of_value(batch, len(records))
        raise InputError(f"{place}: not one JSON value on a line ({cause})") from None
    return records


def _place_of_value(lines: Batch, index: int) -> str:
    filled = [n for n, line in enumerate(lines.records) if line.strip()]
    return lines.place(filled[index] if index < len(filled) else 0)
