"""Dask bag and PySpark programs, with the backend against the engine's own shuffle."""

from dataclasses import replace

from bench.contenders.cores import CORES
from bench.datasets.text import CLICK_BYTES, CLICKS, MB, write_clicks
from bench.digests import ordered, unordered
from bench.inputs import Input
from bench.workload import MEMORY_MIB, Speedup, Workload, script

HUNDRED_CLICKS = Input("clicks.log", write_clicks, 100 * CLICK_BYTES, scales=False)
NEEDS = {"dask": {"modules": ("dask",)}, "spark": {"modules": ("pyspark",), "programs": ("java",)}}
FEWER_CLICKS = replace(CLICKS, size=100 * MB)
# A bag holds whole partitions as lists, outside any budget of ours. Spark's JVM has its heap.
MEMORY = {"dask": None, "spark": CORES * MEMORY_MIB + 4096}


def workload(engine, name, summary, times, program=None, source=None):
    source = source or (CLICKS if engine == "spark" and times > 1 else FEWER_CLICKS)
    module, program = f"engines.{engine}", program or name.replace("-", "_")
    return Workload(
        f"{engine}-{name}",
        summary,
        source,
        ours=script(
            "fastshuffle", module, program, "ours", memory_mib=MEMORY[engine], **NEEDS[engine]
        ),
        peers=(script(engine, module, program, "own", **NEEDS[engine]),),
        target=Speedup(times),
        digest=ordered if name == "sort" else unordered,
    )


WORKLOADS = [
    workload("dask", "group", "groupby of 100 MB of clicks by URL", 3),
    workload("dask", "join", "the clicks joined with a part of themselves, by groupby", 3),
    workload("dask", "fold", "foldby of the clicks into a count for each URL", 1),
    workload("dask", "group-few", "groupby of the clicks into 10 groups", 1),
    workload("dask", "tiny", "groupby of 100 clicks", 1, "group", HUNDRED_CLICKS),
    workload("spark", "group", "groupByKey of 500 MB of clicks into 5 million groups", 2),
    workload("spark", "join", "the clicks joined with a part of themselves", 2),
    workload("spark", "distinct", "the 5 million distinct URLs of the clicks", 2),
    workload("spark", "sort", "sortBy of the clicks, by URL", 2),
    workload("spark", "group-few", "groupByKey of 100 MB of clicks into 10 groups", 1),
    workload("spark", "count-few", "reduceByKey of 100 MB of clicks into 10 counts", 1),
    workload("spark", "tiny", "groupByKey of 100 clicks", 1, "group", HUNDRED_CLICKS),
]
