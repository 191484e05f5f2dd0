"""Hadoop Streaming jobs, against Hadoop doing the same in Java, with no commands to feed."""

import hashlib
from collections.abc import Hashable
from pathlib import Path

from bench.datasets.records import RANDOM
from bench.digests import parts
from bench.hadoop import hadoop
from bench.workload import MEMORY_MIB, Speedup, Workload, shell


def without_tabs(output: Path) -> Hashable:
    """Like `ordered`. Only streaming ends a line that has no value with a tab."""
    digest = hashlib.sha256()
    for part in parts(output):
        with part.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block.replace(b"\t", b""))
    return digest.hexdigest()


WORKLOADS = [
    Workload(
        "stream-cat",
        "1 GB of 100-byte lines from cat to cat",
        RANDOM,
        shell(
            "fastshuffle",
            "{python} -m fastshuffle stream -input {input} -output {output} "
            f"-mapper cat -reducer cat --memory {MEMORY_MIB}MB",
        ),
        Speedup(5),
        (hadoop("Sort", extra=False),),
        digest=without_tabs,
    )
]
