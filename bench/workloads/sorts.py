"""Sorting lines from the command line."""

from bench.datasets.records import RANDOM
from bench.datasets.text import CLICKS, NUMBERS, URLS
from bench.hadoop import hadoop
from bench.workload import MEMORY_MIB, Speedup, Workload, script, shell

OUR_SORT = f"{{python}} -m fastshuffle sort -S {MEMORY_MIB}M"
GNU_SORT = "LC_ALL=C sort -S 50% --parallel={cores}"
FILE_TO_FILE = " {input} -o {output}"

OURS = shell("fastshuffle", OUR_SORT + FILE_TO_FILE)
GNU = shell("gnu", GNU_SORT + FILE_TO_FILE, programs=("sort",))
PEERS = (
    script("duckdb", "sort.duckdb", modules=("duckdb",)),
    script("polars", "sort.polars", modules=("polars",)),
    GNU,
    hadoop("Sort"),
)
# Unlike cp and cat, dd never shares blocks between the files.
COPY_TWICE = shell(
    "copying twice",
    "dd bs=1M if={input} of={scratch}/copy && dd bs=1M if={scratch}/copy of={output}",
)


def against_gnu(line: str) -> dict:
    """Give both sorts the same command line, in which SORT stands for the program."""
    return {
        "ours": shell("fastshuffle", line.replace("SORT", OUR_SORT)),
        "peers": (shell("gnu", line.replace("SORT", GNU_SORT), programs=("sort",)),),
        "floor": COPY_TWICE,
        "target": Speedup(3),
    }


WORKLOADS = [
    Workload(
        "sort-random", "1 GB of 100-byte lines", RANDOM, OURS, Speedup(2.5), PEERS, COPY_TWICE
    ),
    Workload("sort-prefixes", "500 MB of URLs", URLS, OURS, Speedup(2), PEERS, COPY_TWICE),
    Workload(
        "sort-keyed",
        "500 MB of clicks by user",
        CLICKS,
        **against_gnu(r"SORT -t $'\t' -k2,2" + FILE_TO_FILE),
    ),
    Workload(
        "sort-numeric",
        "200 MB of signed decimals",
        NUMBERS,
        **against_gnu("SORT -n" + FILE_TO_FILE),
    ),
    Workload(
        "sort-pipe",
        "1 GB of 100-byte lines from a pipe",
        RANDOM,
        **against_gnu("cat {input} | SORT > {output}"),
    ),
]
