"""Shares one large compressed file among workers: the driver decompresses, and they map."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import count

from fastshuffle._core.decoder import Decoder
from fastshuffle._core.encoder import Encoder
from fastshuffle._core.reading import Records
from fastshuffle._core.spool import Spool
from fastshuffle.io.pieces import InputFile, Piece
from fastshuffle.job.plan import SMALL_BYTES, Plan
from fastshuffle.shuffle.budget import MIB
from fastshuffle.shuffle.new_file import ScratchFile
from fastshuffle.shuffle.runs import StoredSegment
from fastshuffle.shuffle.scratch import remove_file
from fastshuffle.shuffle.workspace import Layout, RunWriter

# Files that share the input more evenly are better decompressed side by side.
_LEAST_SHARE = 0.6
_UNLIMITED = 1 << 62


def unpacked(plan: Plan, file: InputFile) -> Iterator[Piece] | None:
    """Return None for a file that is better read where it lies."""
    least_bytes = max(SMALL_BYTES, (plan.input_bytes or 0) * _LEAST_SHARE)
    if not file.compression or file.size_bytes <= least_bytes or plan.on_cluster or plan.slots < 2:
        return None
    from fastshuffle.io.stretches import can_cut, stretches

    numbers = count()

    def target_bytes(left_bytes: int) -> int:
        # Small pieces first get the workers started, and small ones last end them together.
        growing = 2 * MIB << min(next(numbers) // plan.slots, 20)
        return min(plan.split_bytes, growing, max(left_bytes // (2 * plan.slots), 2 * MIB))

    def keep(chunks: Iterator[bytes]) -> "partial[Iterator[bytes] | None]":
        with RunWriter(ScratchFile(plan.scratch, "lines"), 0, Layout(raw=True), None) as run:
            spool = Spool(run.blocks, Encoder([], raw=True))
            spool.take(chunks, _UNLIMITED, _UNLIMITED)
            if spool.refused:
                raise spool.refused[1]
            return partial(_take_copy, run.finish().whole())

    return stretches(file, target_bytes, keep) if can_cut(file) else None


def _take_copy(segment: StoredSegment) -> Iterator[bytes] | None:
    """A copy serves one attempt, so that scratch space holds only a few."""

    def chunks() -> Iterator[bytes]:
        try:
            records = Records(segment.open(), Decoder(raw=True), False, "values")
            while batch := records.take():
                yield from batch
        finally:
            remove_file(segment.place)

    return chunks() if os.path.exists(segment.place) else None
