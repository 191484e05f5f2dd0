"""Parts that are made at once end up in order in one file."""

import io
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from fastshuffle.io.assembly import BLOCK_BYTES, AtOffsets, InTurn, append_all

SIZES = [0, 1, BLOCK_BYTES, 5 << 20, 0, BLOCK_BYTES - 1, 3 * BLOCK_BYTES + 7, 2]
PARTS = [random.Random(size).randbytes(size) for size in SIZES]


def test_files_are_moved_to_the_end_of_the_first(tmp_path):
    for number, part in enumerate(PARTS):
        (tmp_path / str(number)).write_bytes(b"head" + part)
    append_all(str(tmp_path / "0"), [(str(tmp_path / str(n)), 4) for n in range(1, len(PARTS))])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"head" + b"".join(PARTS)]


def test_parts_at_offsets(tmp_path):
    with open(tmp_path / "out", "wb") as file, ThreadPoolExecutor(3) as pool:
        assembly = AtOffsets(file.fileno(), "out")
        producers = [io.BytesIO(part).readinto for part in PARTS]
        list(pool.map(assembly.write_part, range(len(PARTS)), producers, SIZES))
    assert (tmp_path / "out").read_bytes() == b"".join(PARTS)


@pytest.mark.parametrize("hold_bytes", [0, 2 * BLOCK_BYTES, 1 << 30])
def test_parts_in_turn(hold_bytes):
    sink = io.BytesIO()
    with (
        closing(InTurn(sink.write, "out", hold_bytes, None)) as assembly,
        ThreadPoolExecutor(3) as pool,
    ):
        producers = [io.BytesIO(part).readinto for part in PARTS]
        list(pool.map(assembly.write_part, range(len(PARTS)), producers))
        assembly.finish()
    assert sink.getvalue() == b"".join(PARTS)
