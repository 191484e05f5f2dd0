"""groupby on a bag, with the shuffle that Dask chooses for a cluster."""

import sys
from operator import itemgetter

import dask.bag

from bench.contenders.dask_setup import cluster_client
from bench.contenders.sessions.dask import pairs, summaries

if __name__ == "__main__":
    source, output = sys.argv[1:]
    with cluster_client():
        clicks = dask.bag.read_text(source, blocksize="32MB").map_partitions(pairs)
        lines = clicks.groupby(itemgetter(0)).map_partitions(summaries)
        lines.to_textfiles(f"{output}/*.txt", last_endline=True)
