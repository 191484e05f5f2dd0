"""Bag programs on the process scheduler, through the disk shuffle: the faster on one machine."""

import os
import sys
from operator import add, itemgetter

import dask.bag

from bench.contenders.cores import CORES
from bench.contenders.engines import by_last_digit, by_url, summary, write_part


def grouped(pairs):
    return pairs.groupby(itemgetter(0), shuffle="disk")


def summarise(group):
    return summary((group[0], [pair[1] for pair in group[1]]))


def group(lines):
    return grouped(lines.map(by_url)).map(summarise)


def group_few(lines):
    return grouped(lines.map(by_last_digit)).map(summarise)


def fold(lines):
    counts = lines.foldby(lambda line: line.rpartition("\t")[2], lambda n, _: n + 1, 0, add)
    return counts.map(str)


def matches(groups):
    for url, rows in groups:
        marks = [tuple(row[1]) for row in rows if len(row) == 3]
        if marks:
            mark = min(marks)
            yield from (str((url, (tuple(row[1]), mark))) for row in rows if len(row) == 2)


def join(lines):
    """`Bag.join` needs one side in a single partition, so two large bags meet in a groupby."""
    marked = lines.filter(lambda line: line[8:10] < "06").map(lambda line: (*by_url(line), True))
    return grouped(dask.bag.concat([lines.map(by_url), marked])).map_partitions(matches)


def save(lines, folder):
    return write_part(folder, int.from_bytes(os.urandom(8)), lines)


if __name__ == "__main__":
    source, output, program, shuffle = sys.argv[1:]
    if shuffle == "ours":
        import fastshuffle.backends.dask

        fastshuffle.backends.dask.install(memory="256MB")
    os.mkdir(output)
    block_bytes = min(32 << 20, os.path.getsize(source) // CORES + 1)
    text = dask.bag.read_text(source, blocksize=block_bytes).map(str.rstrip)
    writes = globals()[program](text).map_partitions(save, output)
    writes.compute(scheduler="processes", num_workers=CORES, chunksize=1)
