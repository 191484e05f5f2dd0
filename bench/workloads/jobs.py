"""MapReduce jobs written in Python."""

from bench.datasets.text import CLICKS, PROSE
from bench.digests import unordered
from bench.hadoop import hadoop
from bench.workload import Speedup, Workload, script, shell
from bench.workloads.sorts import GNU_SORT

DASK = {"modules": ("dask",), "extra": True}
SPARK = {"modules": ("pyspark",), "programs": ("java",), "extra": True}

WORKLOADS = [
    Workload(
        "wordcount",
        "200 MB, Zipf over a million words, a generator mapper",
        PROSE,
        ours=script("fastshuffle", "wordcount.ours"),
        peers=(
            script("pool", "wordcount.pool"),
            script("dask", "wordcount.dask", **DASK),
            hadoop("WordCount"),
            script("pyspark", "wordcount.spark", **SPARK),
        ),
        floor=script("mapper alone", "mapper_alone", "wordcount"),
        target=Speedup(3),
        digest=unordered,
    ),
    Workload(
        "wordcount-batches",
        "the same text, a mapper from batches to Columns",
        PROSE,
        ours=script("fastshuffle", "wordcount.ours_batches"),
        peers=(
            script("duckdb", "wordcount.duckdb", modules=("duckdb",)),
            script("polars", "wordcount.polars", modules=("polars",), extra=True),
        ),
        target=Speedup(1),
        digest=unordered,
    ),
    Workload(
        "sessions",
        "500 MB of clicks in 5 million groups, a Python reducer",
        CLICKS,
        ours=script("fastshuffle", "sessions.ours"),
        peers=(
            shell(
                "pipe",
                GNU_SORT + r" -s -t $'\t' -k3 {input}"
                " | {python} -m bench.contenders.sessions.sorted_pipe > {output}",
                programs=("sort",),
            ),
            script("dict", "sessions.in_memory", extra=True),
            script("pyspark", "sessions.spark", **SPARK),
            script("dask", "sessions.dask", **DASK),
        ),
        floor=script("mapper alone", "mapper_alone", "sessions"),
        target=Speedup(2.5),
        digest=unordered,
    ),
    Workload(
        "sessions-http",
        "the same job, fetching over HTTP",
        CLICKS,
        ours=script("fastshuffle", "sessions.ours", "transport=http"),
        peers=(script("local", "sessions.ours"),),
        target=Speedup(1 / 1.3),
    ),
]
