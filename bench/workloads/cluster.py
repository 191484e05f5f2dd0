"""The sessions job on a Dask cluster, and cut into very many tasks."""

from bench.contenders.cores import CORES
from bench.datasets.text import CLICKS
from bench.digests import unordered
from bench.workload import MEMORY_MIB, Speedup, Workload, script
from bench.workloads.engines import FEWER_CLICKS

# What an idle process of Dask takes beyond the allowance for one of ours.
DASK_MIB = 50

WORKLOADS = [
    Workload(
        "sessions-cluster",
        "the sessions job on 100 MB, on a loopback Dask cluster whose start is timed too",
        FEWER_CLICKS,
        ours=script(
            "fastshuffle",
            "sessions.ours_cluster",
            modules=("distributed",),
            memory_mib=MEMORY_MIB + DASK_MIB * (CORES + 1),
        ),
        peers=(script("dask", "sessions.dask_cluster", modules=("distributed",)),),
        target=Speedup(3),
        digest=unordered,
    ),
    *(
        Workload(
            name,
            f"the sessions job as 2,000 maps by 500 partitions, 256 open files, {how}",
            CLICKS,
            ours=script("fastshuffle", "sessions.ours_wide", f"transport={transport}"),
            peers=(script("default", "sessions.ours"),),
            target=Speedup(1 / 3),
            digest=unordered,
        )
        for name, transport, how in [("wide", "auto", "local"), ("wide-http", "http", "over HTTP")]
    ),
]
