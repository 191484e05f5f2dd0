import pickle
import random
import sys
import tracemalloc

import pytest

from fastshuffle.codecs import by_name, by_number
from fastshuffle.errors import ConfigError, LostOutputError

NAMES = ["none", "lz4", "zstd", "zlib", "gzip", "bzip2", "lzma", "lzo"]
TEXT = b"".join(b"word%d\t1\n" % (n % 97) for n in range(8000))


@pytest.fixture(params=NAMES[1:])
def codec(request):
    return by_name(request.param)


def test_numbers_in_files_are_fixed():
    assert [by_number(number).name for number in range(8)] == NAMES
    assert [by_name(name).number for name in NAMES] == list(range(8))


def test_none_leaves_blocks_alone():
    assert by_name("none").compressor() is None
    assert by_name("none").decompressor() is None


def test_blocks_come_back(codec):
    compress, decompress = codec.compressor(), pickle.loads(pickle.dumps(codec)).decompressor()
    for raw in [b"", b"x", TEXT, random.Random(1).randbytes(65536), bytes(1 << 20)]:
        assert decompress(memoryview(compress(memoryview(raw))), len(raw)) == raw
    assert len(compress(memoryview(TEXT))) < len(TEXT) / 5


def test_wrong_size_or_cut_block_is_damage(codec):
    block = memoryview(codec.compressor()(memoryview(TEXT)))
    size = len(TEXT)
    for given, raw_size in [(block, size - 1), (block, size + 1), (block, 0), (block[:-2], size)]:
        with pytest.raises(LostOutputError, match=f"damaged {codec.name} block"):
            codec.decompressor()(given, raw_size)


@pytest.mark.parametrize("name", NAMES[1:-1])
def test_a_block_cannot_outgrow_its_raw_size(name):
    block = memoryview(by_name(name).compressor()(memoryview(bytes(8 << 20))))
    decompress = by_name(name).decompressor()
    tracemalloc.start()
    try:
        with pytest.raises(LostOutputError):
            decompress(block, 1000)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("org.apache.hadoop.io.compress.DefaultCodec", "zlib"),
        ("org.apache.hadoop.io.compress.ZStandardCodec", "zstd"),
        ("com.hadoop.compression.lzo.LzoCodec", "lzo"),
        ("BZip2Codec", "bzip2"),
        ("GzipCodec", "gzip"),
        ("LzmaCodec", "lzma"),
        ("LZ4", "lz4"),
    ],
)
def test_hadoop_class_names(given, name):
    assert by_name(given).name == name


def test_unknown_codecs_are_refused():
    with pytest.raises(ConfigError, match="'SnappyCodec': choose one of none, lz4, zstd"):
        by_name("SnappyCodec")
    for number in (-1, 8):
        with pytest.raises(LostOutputError, match="unknown codec number"):
            by_number(number)


def test_missing_package_is_named_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "lzallright", None)
    with pytest.raises(ConfigError, match="lzallright"):
        by_name("lzo")
