"""Spreads a text file over a process pool, as one would by hand."""

import multiprocessing
import os

from bench.contenders.cores import CORES

BLOCK_BYTES = 1 << 18


def blocks(path, share):
    """Give one core's share of the file as pieces of text made of whole lines."""
    return map(bytes.decode, byte_blocks(path, share))


def byte_blocks(path, share):
    with open(path, "rb") as file:
        for start in range(share * BLOCK_BYTES, os.path.getsize(path), CORES * BLOCK_BYTES):
            # A block owns the lines that start after its first byte, up to the next block's.
            file.seek(start)
            if start:
                file.readline()
            left = start + BLOCK_BYTES - file.tell()
            if left >= 0:
                yield file.read(left) + file.readline()


def on_every_core(function, path):
    """Return `function(path, share)` for each share."""
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        return pool.starmap(function, [(path, share) for share in range(CORES)])
