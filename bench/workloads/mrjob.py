"""Unchanged mrjob jobs, against both of mrjob's own runners."""

import shlex
from dataclasses import replace
from pathlib import Path

from bench.datasets.text import CLICKS, MB
from bench.inputs import Input
from bench.workload import Speedup, Workload, shell

JOBS = shlex.quote(str(Path(__file__).parents[1] / "contenders" / "mrjob" / "jobs.py"))
LOG = replace(CLICKS, size=100 * MB)


def workload(name: str, operation: str, summary: str, clicks: Input, times: float) -> Workload:
    job = f"{JOBS} --operation {operation} --no-conf --num-cores {{cores}} -o {{output}} {{input}}"
    ours = f"{{python}} -m fastshuffle mrjob --memory 256MB {job}"
    return Workload(
        f"mrjob-{name}",
        summary,
        clicks,
        ours=shell("fastshuffle", ours, modules=("mrjob",)),
        peers=tuple(
            shell(f"mrjob-{runner}", f"{{python}} {job} -r {runner}", modules=("mrjob",))
            for runner in ("local", "inline")
        ),
        target=Speedup(times),
    )


WORKLOADS = [
    workload("group", "group", "100 MB of clicks grouped by URL", LOG, 3),
    workload("join", "join", "the two halves of 100 MB of clicks joined by URL", LOG, 3),
    workload("distinct", "distinct", "the distinct URLs of 100 MB of clicks", LOG, 3),
    workload("sort", "sort", "100 MB of clicks sorted by user and time", LOG, 3),
    workload("few-keys", "count", "100 MB of clicks counted over a few keys", LOG, 1),
    workload("tiny", "group", "100 clicks grouped", replace(LOG, size=6200, scales=False), 1),
]
