"""How much each codec shrinks the map output of a word count without a combiner."""

import argparse
import gzip
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import fastshuffle as fs

CODECS = ["none", "lz4", "lzo", "zstd", "zlib", "gzip", "bzip2", "lzma"]
DICTIONARY = Path("/usr/share/dictd/gcide.dict.dz")  # From Debian's dict-gcide.


def measure(words: list[bytes], codec: str, path: Path) -> tuple[int, float, float]:
    """Return the size of one map output, and the CPU seconds to write and to read it."""
    start = time.process_time()
    with fs.Writer(path, partitions=8, codec=codec, memory="1GB") as writer:
        writer.extend((word, 1) for word in words)
    written = time.process_time()
    total = 0
    for partition in range(8):
        with fs.Reader([writer.output], partition, combiner="sum") as reader:
            total += sum(count for _, count in reader)
    assert total == len(words)
    return writer.output.size_bytes, written - start, time.process_time() - written


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.codec_sizes", description=__doc__)
    parser.add_argument("text", nargs="?", type=Path, default=DICTIONARY, help="%(default)s")
    path = parser.parse_args().text
    if not path.is_file():
        parser.error(f"there is no {path}: name a text file, or install dict-gcide")
    text = path.read_bytes()
    words = (gzip.decompress(text) if path.suffix in (".dz", ".gz") else text).split()
    print(f"{len(words):,} words. Times are CPU seconds for the whole write and read.")
    print(f"{'codec':6} {'bytes':>12} {'smaller':>8} {'write':>6} {'read':>6}")
    plain_bytes = 0
    with tempfile.TemporaryDirectory() as folder:
        for codec in CODECS:
            if codec != "lzo" or find_spec("lzallright"):
                size, write, read = measure(words, codec, Path(folder, codec))
                plain_bytes = plain_bytes or size
                print(f"{codec:6} {size:12,} {plain_bytes / size:7.1f}x {write:6.2f} {read:6.2f}")


if __name__ == "__main__":
    main()
