"""One call on Python rows or NumPy columns."""

from bench.datasets.tables import DISTINCT_PAIRS, REPEATED_PAIRS, ROWS
from bench.inputs import Input
from bench.workload import Speedup, Workload, script


def columns(operation: str, summary: str, pairs: Input) -> Workload:
    return Workload(
        f"columns-{operation}",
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
]
