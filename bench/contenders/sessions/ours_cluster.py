"""The same job with `client=`."""

import sys

import fastshuffle as fs
from bench.contenders.dask_setup import cluster_client
from bench.contenders.sessions import mapper, reducer
from bench.contenders.settings import SETTINGS

if __name__ == "__main__":
    source, output = sys.argv[1:3]
    with cluster_client() as client:
        fs.mapreduce(fs.read(source), mapper, reducer, output=output, client=client, **SETTINGS)
