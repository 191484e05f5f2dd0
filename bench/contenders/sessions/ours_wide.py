"""2,000 maps by 500 partitions, with at most 256 open files in each process."""

import resource
import sys

import fastshuffle as fs
from bench.contenders.sessions import mapper, reducer
from bench.contenders.settings import SETTINGS

MAPS, PARTITIONS, OPEN_FILES = 2000, 500, 256

resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
clicks = fs.read(sys.argv[1])
shape = {"partitions": PARTITIONS, "split_size": clicks.size_bytes // MAPS}
result = fs.mapreduce(clicks, mapper, reducer, output=f"{sys.argv[2]}/", **shape, **SETTINGS)
assert result.counters["MAP_TASKS"] >= MAPS
assert result.counters["FAILED_ATTEMPTS"] == 0
