"""How we scale. The peer is our own run on less input, one worker or random input."""

from dataclasses import replace

from bench.datasets import records
from bench.datasets.text import CLICKS, MB, PROSE
from bench.inputs import Input
from bench.workload import Speedup, Workload, script, shell
from bench.workloads.sorts import FILE_TO_FILE, GNU, OUR_SORT, OURS

SIZE = 300 * MB  # More than the budget, so that every run spills.
BASELINE = records.records(records.random, SIZE)
SHAPES = {
    "sorted": records.ascending,
    "reversed": records.descending,
    "all-equal": records.all_equal,
    "hot-key": records.hot_key,
    "long-prefix": records.long_prefix,
}


def against_random(name: str, summary: str, lines: Input, target: Speedup) -> Workload:
    return Workload(
        f"growth-{name}",
        summary,
        lines,
        ours=OURS,
        peers=(replace(OURS, name="baseline", input=BASELINE),),
        references=(GNU, replace(GNU, name="gnu on the baseline", input=BASELINE)),
        target=target,
    )


WORKLOADS = [
    against_random(
        "size",
        "sorting 3 GB against 300 MB",
        replace(BASELINE, size=10 * SIZE),
        Speedup(1 / 1.3, memory_growth=1.25),
    ),
    *(
        against_random(
            name,
            f"sorting 300 MB of {name} lines against random ones",
            records.records(shape, SIZE),
            Speedup(1 / 2),
        )
        for name, shape in SHAPES.items()
    ),
    *(
        Workload(
            f"growth-workers-{job}",
            f"{job} on two workers against one",
            source,
            ours=script("fastshuffle", f"{job}.ours", "workers=2"),
            peers=(script("one-worker", f"{job}.ours", "workers=1"),),
            target=Speedup(1.8),
        )
        for job, source in [("wordcount", PROSE), ("sessions", CLICKS)]
    ),
    Workload(
        "growth-workers-sort",
        "sort-random on two cores against one",
        records.RANDOM,
        ours=shell("fastshuffle", OUR_SORT + " --parallel=2" + FILE_TO_FILE),
        peers=(  # Unpinned, one worker's spill thread would take the second core.
            shell(
                "one-core",
                f"taskset -c 0 {OUR_SORT} --parallel=1{FILE_TO_FILE}",
                programs=("taskset",),
            ),
        ),
        target=Speedup(1.8),
    ),
]
