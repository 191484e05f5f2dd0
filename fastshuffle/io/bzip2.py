"""Reads local bzip2 files with indexed_bzip2, which is several times as fast as libbz2.

It takes padding or a damaged header for the end of the file. So wherever it stops early or fails,
a strict reader goes through the file again, and gives the rest or says what is wrong.
"""

import io
import os
from contextlib import suppress
from typing import Any

_END_MARK = 0x177245385090  # A checksum of 32 bits follows, and then up to 7 spare bits.
_TAIL_BYTES = 11
_SKIP_BYTES = 1 << 16


def with_fast_decoder(raw: Any, strict: Any) -> Any:
    """`strict` reads the same stream, `raw`, which must be at its start."""
    if not isinstance(raw, io.FileIO) or not raw.seekable():
        return strict
    size_bytes = os.fstat(raw.fileno()).st_size
    tail = int.from_bytes(os.pread(raw.fileno(), _TAIL_BYTES, max(size_bytes - _TAIL_BYTES, 0)))
    ends_well = any((tail >> 32 + spare) % (1 << 48) == _END_MARK for spare in range(8))
    return _FastFirst(raw, size_bytes, strict) if ends_well else strict


class _FastFirst(io.RawIOBase):
    def __init__(self, raw: io.FileIO, size_bytes: int, strict: Any) -> None:
        import indexed_bzip2

        self._raw, self._size_bytes, self._strict = raw, size_bytes, strict
        self._given_bytes = 0
        self._fast: Any = None
        with suppress(ValueError, RuntimeError):
            self._fast = indexed_bzip2.open(raw.fileno(), parallelization=1)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._fast:
            with suppress(ValueError, RuntimeError, IndexError):
                count: int = self._fast.readinto(buffer)
                # Progress is measured by the position of the stored stream.
                position = self._raw.seek(self._fast.tell_compressed() // 8)
                if count or position == self._size_bytes:
                    self._given_bytes += count
                    return count
            self._change_over()
        return int(self._strict.readinto(buffer))

    def _change_over(self) -> None:
        self._close_fast()
        self._raw.seek(0)
        while self._given_bytes:
            skipped = self._strict.read(min(self._given_bytes, _SKIP_BYTES))
            if not skipped:
                raise EOFError("the data became shorter while it was being read")
            self._given_bytes -= len(skipped)

    def _close_fast(self) -> None:
        fast, self._fast = self._fast, None
        if fast:
            fast.close()

    def close(self) -> None:
        self._close_fast()
        super().close()
