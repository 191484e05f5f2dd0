"""Jobs so small that starting up is all they cost."""

import sys

from bench.datasets.text import HUNDRED_LINES
from bench.digests import unordered
from bench.workload import Contender, Overhead, Workload, script
from bench.workloads.sorts import GNU, OURS

INTERPRETER = Contender("bare interpreter", lambda files: [sys.executable, "-c", "pass"])

WORKLOADS = [
    Workload(
        "small-count",
        "a script that counts the words of 100 lines",
        HUNDRED_LINES,
        ours=script("fastshuffle", "wordcount.ours"),
        floor=INTERPRETER,
        references=(script("pool", "wordcount.pool"),),
        target=Overhead(0.1),
        digest=unordered,
    ),
    Workload(
        "small-sort",
        "the sort command on 100 lines",
        HUNDRED_LINES,
        ours=OURS,
        floor=INTERPRETER,
        references=(GNU,),
        target=Overhead(0.1),
    ),
]
