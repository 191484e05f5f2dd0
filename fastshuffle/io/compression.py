"""Compressed streams. Closing one leaves the stream under it open."""

import io
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_INPUT_BYTES = 1 << 16


def decompressing(raw: Any, compression: str) -> Any:
    """Read every member of `raw`, raising where it is cut short or damaged."""
    if compression == "gz":
        from isal import igzip  # Three times as fast as zlib.

        return igzip.IGzipFile(fileobj=raw, mode="rb")
    if compression == "bz2":
        import bz2

        from fastshuffle.io.bzip2 import with_fast_decoder

        return with_fast_decoder(raw, _Members(raw, bz2.BZ2Decompressor))
    if compression == "xz":
        import lzma

        return _Members(raw, lzma.LZMADecompressor)
    if compression == "deflate":
        return _Members(raw, _Inflater)
    if compression == "zst":
        return _Members(raw, _zstd().ZstdDecompressor)
    import lz4.frame

    return lz4.frame.LZ4FrameFile(raw, "rb")


def compressing(raw: Any, compression: str) -> Any:
    """Write one checksummed member to `raw`. Members may be concatenated."""
    if compression == "gz":
        from zlib_ng import gzip_ng  # Faster than zlib, and its files are no larger.

        new_file: Any = gzip_ng.GzipNGFile
        return new_file("", "wb", compresslevel=4, fileobj=raw, mtime=0)
    if compression == "bz2":
        import bz2

        return bz2.BZ2File(raw, "wb")
    if compression == "xz":
        import lzma

        return lzma.LZMAFile(raw, "wb", preset=1)  # The default preset takes 92 MiB.
    if compression == "deflate":
        return _Deflater(raw)
    if compression == "zst":
        zstd = _zstd()
        member = zstd.ZstdFile(raw, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
        member.write(b"")
        return member
    import lz4.frame

    return lz4.frame.LZ4FrameFile(raw, "wb", content_checksum=True)


def window_bytes(head: bytes, compression: str) -> int:
    """Return the memory that decompressing takes, given the first bytes of xz or zst data."""
    if compression == "zst":
        import zstandard

        try:
            return zstandard.get_frame_parameters(head).window_size
        except zstandard.ZstdError:
            return 0
    import lzma

    for mib in (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024):
        with suppress(lzma.LZMAError):
            lzma.LZMADecompressor(memlimit=(mib + 1) << 20).decompress(head, 1)
            return mib << 20
    return 0  # It is damaged, which reading will report.


def _zstd() -> Any:
    # Unlike `zstandard`, this module can tell a truncated frame and bound its output.
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


class _Deflater:
    def __init__(self, raw: Any) -> None:
        self._raw, self._zlib = raw, zlib.compressobj(4)

    def write(self, data: Any) -> None:
        self._raw.write(self._zlib.compress(data))

    def close(self) -> None:
        self._raw.write(self._zlib.flush())


class _Inflater:
    """zlib's decompressor, with the interface of bz2's."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj()
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, limit: int) -> bytes:
        given = self._zlib.decompress(self._zlib.unconsumed_tail + data, limit)
        self.needs_input = len(given) < limit
        self.eof, self.unused_data = self._zlib.eof, self._zlib.unused_data
        return given


class _Members(io.RawIOBase):
    """Stands in for `bz2.open` and `lzma.open`, which drop a damaged later member silently."""

    def __init__(self, raw: Any, new_decompressor: Callable[[], Any]) -> None:
        self._raw = raw
        self._new_decompressor = new_decompressor
        self._member: Any = None
        self._pending = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            if not self._pending and (self._member is None or self._member.needs_input):
                self._pending = self._raw.read(_INPUT_BYTES)
                if not self._pending:
                    if self._member is None:
                        return 0
                    raise EOFError("the data ends before its end marker")
            if self._member is None:
                self._pending = self._pending.lstrip(b"\0")  # Padding between members.
                if not self._pending:
                    continue
                self._member = self._new_decompressor()
            data = self._member.decompress(self._pending, len(buffer))
            self._pending = b""
            if self._member.eof:
                self._pending, self._member = self._member.unused_data, None
            if data:
                buffer[: len(data)] = data
                return len(data)
