"""groupby on a bag, through the disk shuffle, which is the faster on one machine."""

import sys
from operator import itemgetter

import dask.bag

from bench.contenders.cores import CORES
from bench.contenders.sessions import mapper, reducer


def pairs(lines):
    return [pair for line in lines for pair in mapper(line[:-1])]


def summaries(groups):
    return ["\t".join(pair) for url, rows in groups for pair in reducer(url, [r[1] for r in rows])]


if __name__ == "__main__":
    source, output = sys.argv[1:]
    clicks = dask.bag.read_text(source, blocksize="32MB").map_partitions(pairs)
    lines = clicks.groupby(itemgetter(0), shuffle="disk").map_partitions(summaries)
    writes = lines.to_textfiles(f"{output}/*.txt", last_endline=True, compute=False)
    dask.compute(*writes, scheduler="processes", num_workers=CORES, chunksize=1)
