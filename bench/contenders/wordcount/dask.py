"""A bag on the process scheduler, with one large partition for each core."""

import os
import sys

import dask.bag

from bench.contenders.cores import CORES

if __name__ == "__main__":
    source, output = sys.argv[1:]
    lines = dask.bag.read_text(source, blocksize=os.path.getsize(source) // CORES)
    counts = lines.map(str.split).flatten().frequencies()
    with open(output, "w") as file:
        pairs = counts.compute(num_workers=CORES, chunksize=1)
        file.writelines(f"{word}\t{number}\n" for word, number in pairs)
