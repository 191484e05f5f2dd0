"""Compresses the blocks of a run.

The run format checksums each block and records its raw size, so library checksums are off
wherever a format allows that. Levels favour speed and a small encoder.
"""

from _thread import _local
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

from fastshuffle.errors import ConfigError, LostOutputError

Compressor = Callable[[memoryview], bytes]
Decompressor = Callable[[memoryview, int], bytes]


@dataclass(frozen=True)
class Codec:
    """A way to compress blocks. `number` is the byte that names it in files.

    Each callable that the methods return is for one thread at a time.
    """

    name: str
    number: int

    def compressor(self) -> Compressor | None:
        """Return a function that compresses one block, or None if blocks stay raw."""
        return _LIBRARIES[self.name]()[0] if self.number else None

    def decompressor(self) -> Decompressor | None:
        """Return a function of a block and its exact raw size, or None if blocks stay raw.

        The function raises LostOutputError unless the block expands to just that size.
        """
        if not self.number:
            return None
        _, expand, library_error = _LIBRARIES[self.name]()

        def decompress(block: memoryview, raw_size: int) -> bytes:
            try:
                raw = expand(block, raw_size)
                if len(raw) != raw_size:
                    raise ValueError(f"it holds {len(raw)} bytes, not {raw_size}")
            except (library_error, ValueError) as error:
                raise LostOutputError(f"damaged {self.name} block: {error}") from error
            return raw

        return decompress


def by_name(name: str) -> Codec:
    """Return the codec with this name, or with this Hadoop class name."""
    short = str(name).strip().rpartition(".")[2].lower().removesuffix("codec")
    short = _HADOOP_NAMES.get(short, short)
    for codec in _CODECS:
        if codec.name == short:
            return _require_package(codec)
    choices = ", ".join(codec.name for codec in _CODECS)
    raise ConfigError(f"unknown codec {name!r}: choose one of {choices}")


def by_number(number: int) -> Codec:
    """Return the codec that a file names by this byte."""
    if not 0 <= number < len(_CODECS):
        raise LostOutputError(f"unknown codec number {number}")
    return _require_package(_CODECS[number])


def _require_package(codec: Codec) -> Codec:
    if codec.name == "lzo" and find_spec("lzallright") is None:
        raise ConfigError("the lzo codec needs the lzallright package: pip install lzallright")
    return codec


_Library = tuple[Compressor, Decompressor, type[Exception]]
_per_thread = _local()


def _lz4() -> _Library:
    from lz4 import block as lz4

    def expand(block: memoryview, raw_size: int) -> bytes:
        raw: bytes = lz4.decompress(block, uncompressed_size=raw_size)
        return raw

    return partial(lz4.compress, store_size=False), expand, lz4.LZ4BlockError


def _zstd() -> _Library:
    import zstandard

    def expand(block: memoryview, raw_size: int) -> bytes:
        # The library allocates whatever the frame declares, even past max_output_size.
        if zstandard.frame_content_size(block) != raw_size:
            raise ValueError(f"it does not declare {raw_size} bytes")
        # One for each thread: a merge has thousands of segments open, and a decoder is large.
        if not hasattr(_per_thread, "zstd"):
            _per_thread.zstd = zstandard.ZstdDecompressor()
        raw: bytes = _per_thread.zstd.decompress(block)
        return raw

    return zstandard.ZstdCompressor(level=1).compress, expand, zstandard.ZstdError


def _deflate(wbits: int) -> _Library:
    import zlib

    compress = partial(zlib.compress, level=1, wbits=wbits)
    return compress, _bounded(partial(zlib.decompressobj, wbits)), zlib.error


def _bzip2() -> _Library:
    import bz2

    return partial(bz2.compress, compresslevel=1), _bounded(bz2.BZ2Decompressor), OSError


def _lzma() -> _Library:
    import lzma

    # A raw stream cannot ask the decoder for a larger dictionary.
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 1 << 17}]
    options: dict[str, Any] = {"format": lzma.FORMAT_RAW, "filters": filters}
    expand = _bounded(partial(lzma.LZMADecompressor, **options))
    return partial(lzma.compress, **options), expand, lzma.LZMAError


def _lzo() -> _Library:
    from lzallright import LZOCompressor, LZOError

    # The library takes the size as a hint only; the format limits growth to about 255 times.
    return LZOCompressor().compress, LZOCompressor.decompress, LZOError


def _bounded(new_decoder: Callable[[], Any]) -> Decompressor:
    """Adapt one of the standard library's incremental decoders."""

    def expand(block: memoryview, raw_size: int) -> bytes:
        decoder = new_decoder()
        # One spare byte lets the decoder reach its end mark, and zlib reads 0 as no limit.
        raw: bytes = decoder.decompress(block, raw_size + 1)
        if not decoder.eof or decoder.unused_data:
            raise ValueError(f"it does not end after {raw_size} bytes")
        return raw

    return expand


# Numbers are stored in files: only ever append.
_LIBRARIES: dict[str, Callable[[], _Library]] = {
    "lz4": _lz4,
    "zstd": _zstd,
    "zlib": partial(_deflate, -15),
    "gzip": partial(_deflate, 31),
    "bzip2": _bzip2,
    "lzma": _lzma,
    "lzo": _lzo,
}
_CODECS = tuple(Codec(name, number) for number, name in enumerate(["none", *_LIBRARIES]))
_HADOOP_NAMES = {"default": "zlib", "deflate": "zlib", "zstandard": "zstd", "lzop": "lzo"}
