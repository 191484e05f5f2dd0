"""One call on Python rows or NumPy columns."""

from bench.datasets.tables import DISTINCT_PAIRS, REPEATED_PAIRS, ROWS, SCATTERED_PAIRS
from bench.inputs import Input
from bench.workload import Speedup, Workload, script


def columns(name: str, summary: str, pairs: Input) -> Workload:
    operation = name.partition("-")[0]
    return Workload(
        f"columns-{name}",
        summary,
        pairs,
        ours=script("fastshuffle", "columns.ours", operation, memory_mib=2048),
        peers=(
            script("duckdb", "columns.duckdb", operation, modules=("duckdb",)),
            script("polars", "columns.polars", operation, modules=("polars",)),
        ),
        target=Speedup(1.5),
        sampled=True,
    )


WORKLOADS = [
    Workload(
        "rows",
        "3 million tuples sorted by (str, int) and iterated",
        ROWS,
        ours=script("fastshuffle", "rows.ours"),
        peers=(script("sorted", "rows.builtin"),),
        target=Speedup(2.5),
        sampled=True,
    ),
    columns("sort", "30 million int64 pairs sorted", DISTINCT_PAIRS),
    columns("sum", "30 million int64 pairs summed over 5 million keys, in order", REPEATED_PAIRS),
    columns("sum-scattered", "the same, with keys from all over 64 bits", SCATTERED_PAIRS),
]
