"""Jobs over lines. Where results are small, the peer is a process pool."""

import os
import re
from collections import Counter
from functools import partial
from itertools import chain

import fastshuffle as fs
from bench.contenders.cores import CORES
from bench.contenders.splitting import BLOCK_BYTES, blocks, byte_blocks, on_every_core
from bench.contenders.survey import MEMORY, write_pairs
from bench.contenders.wordcount import mapper as words

names_in = re.compile(r"[A-Za-z_]\w*").findall


def names(line):
    for name in names_in(line):
        yield name, 1


def add_up(word, counts):
    yield word, sum(counts)


def lengths_in(block):
    return map(len, block.split("\n")[:-1])


# What is counted: our mapper, and the peer's function of a whole block.
COUNTED = {
    "words": (words, str.split),
    "names": (names, names_in),
    "lengths": (lambda line: [(len(line), 1)], lengths_in),
}


def ours_count(source, output, what, partitions=None):
    settings = {"partitions": partitions and int(partitions), "memory": MEMORY}
    fs.mapreduce(fs.read(source), COUNTED[what][0], "sum", output=output, **settings)


def _count(what, texts):
    return Counter(chain.from_iterable(map(COUNTED[what][1], texts)))


def _count_share(what, path, share):
    if not os.path.isdir(path):
        return _count(what, blocks(path, share))

    def read(name):
        with open(os.path.join(path, name), "rb") as file:
            return file.read().decode()

    return _count(what, map(read, sorted(os.listdir(path))[share::CORES]))


def total(counters):
    first, *others = counters
    for counter in others:
        first.update(counter)
    return first


def _counts(source, what):
    return total(on_every_core(partial(_count_share, what), source))


def count(source, output, what, partitions=None):
    write_pairs(_counts(source, what).items(), output)


def count_piped(source, output, what, program):
    """One process decompresses, and a pool takes blocks from it in turn."""
    import multiprocessing
    import subprocess

    global _pipe, _turn
    _turn = multiprocessing.get_context("fork").Lock()
    with subprocess.Popen([program, "-dc", source], stdout=subprocess.PIPE, bufsize=0) as unpacker:
        _pipe = unpacker.stdout
        write_pairs(total(on_every_core(_count_from_pipe, what)).items(), output)


def _count_from_pipe(what, share):
    def take():
        with _turn:
            block = bytearray()
            while len(block) < BLOCK_BYTES and (more := _pipe.read(BLOCK_BYTES)):
                block += more
            return (block + _pipe.readline()).decode()

    return _count(what, iter(take, ""))


def ours_bytes(source, output):
    mapper = COUNTED["lengths"][0]
    fs.mapreduce(fs.read(source, "bytes"), mapper, "sum", output=output, memory=MEMORY)


def _byte_lengths(path, share):
    lines = chain.from_iterable(map(bytes.splitlines, byte_blocks(path, share)))
    return Counter(map(len, lines))


def count_bytes(source, output):
    write_pairs(total(on_every_core(_byte_lengths, source)).items(), output)


def ours_combiner(source, output, what):
    mapper = COUNTED[what][0]
    fs.mapreduce(fs.read(source), mapper, add_up, combiner=add_up, output=output, memory=MEMORY)


def ours_parts(source, output, what, partitions):
    ours_count(source, f"{output}/", what, partitions)


def parts(source, output, what, partitions):
    buckets = [[] for _ in range(int(partitions))]
    for pair in _counts(source, what).items():
        buckets[hash(pair[0]) % len(buckets)].append(pair)
    os.mkdir(output)
    for number, bucket in enumerate(buckets):
        write_pairs(sorted(bucket), f"{output}/part-{number:05}")


def ours_chained(source, output):
    """Count the words, and then order them by their counts."""
    counts = fs.mapreduce(fs.read(source), words, "sum", memory=MEMORY)
    fs.sort(counts, key=(1, 0), output=output, memory=MEMORY)


def chained(source, output):
    from operator import itemgetter

    write_pairs(sorted(_counts(source, "words").items(), key=itemgetter(1, 0)), output)


def ours_sort(source, output, form="lines", codec="none"):
    fs.sort(fs.read(source), output=output, output_format=form, codec=codec, memory=MEMORY)


def _round_trip(name, path, share):
    from fastshuffle.codecs import by_name

    compress, decompress = by_name(name).compressor(), by_name(name).decompressor()
    for block in byte_blocks(path, share):
        decompress(memoryview(compress(memoryview(block))), len(block))


def ours_sort_beside_codec(source, output, form, codec):
    """A codec's floor: the plain sort, and then its library alone on as many bytes."""
    on_every_core(partial(_round_trip, codec), source)
    ours_sort(source, output, form)
