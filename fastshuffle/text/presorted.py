"""Merges and checks files that should be sorted already, a chunk of each at a time."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from fastshuffle._core.line_order import LineOrder, LineReader, LineSource
from fastshuffle._core.sources import Source
from fastshuffle.config import Config
from fastshuffle.io.assembly import AtOffsets, InTurn
from fastshuffle.io.chunks import read_chunks
from fastshuffle.io.pieces import InputFile, Piece
from fastshuffle.shuffle import budget
from fastshuffle.shuffle.merging import fan_in, narrow, open_merged
from fastshuffle.shuffle.scratch import Scratch
from fastshuffle.shuffle.workspace import Layout, Workspace
from fastshuffle.text.destination import deliver

_CHUNK_BYTES = 64 << 10
# What decompressing takes, for files made at the usual levels.
_DECODER_MIB = {"gz": 1, "bz2": 4, "xz": 9, "zst": 8, "lz4": 9}


class _FileSegment:
    """A file, in the role of a segment of a run."""

    in_memory = False
    records = 1  # At a guess: only a segment without any is treated differently.

    def __init__(self, file: InputFile, order: LineOrder) -> None:
        self._file, self._order = file, order
        self.size_bytes = file.size_bytes
        self.reader_bytes = 4 * _CHUNK_BYTES + (_DECODER_MIB.get(file.compression or "", 0) << 20)

    def open(self) -> Source:
        piece = Piece(self._file, self.size_bytes)
        return LineSource(self._order, read_chunks(piece, self._order.terminator, _CHUNK_BYTES))

    def discard(self) -> None:
        pass


def find_disorder(file: InputFile, order: LineOrder) -> tuple[int, bytes] | None:
    """Return the number and the bytes of the first line that is out of order."""
    reader = LineReader(order, _FileSegment(file, order).open())
    line = reader.find_disorder()
    return None if line is None else (reader.lines, line)


def merge_lines(
    files: Sequence[InputFile], order: LineOrder, target: str | None, config: Config
) -> None:
    share = budget.share(config, budget.total_memory(config))

    def merge(assembly: AtOffsets | InTurn) -> None:
        assert isinstance(assembly, InTurn)
        layout = Layout(raw=True, suffixed=order.suffixed)
        with closing(Scratch.of(config)) as scratch:
            workspace = Workspace(config, share, scratch, layout)
            segments: list[Any] = [_FileSegment(file, order) for file in files]
            segments = narrow(workspace, segments, fan_in(workspace, segments, share.memory_bytes))
            assembly.write_part(0, LineReader(order, open_merged(segments)).readinto)

    deliver(merge, files, target, config, sized=False, hold_bytes=0)
