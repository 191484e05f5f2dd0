"""A mapper that takes many lines and gives one column of words."""

import sys

import fastshuffle as fs
from bench.contenders.settings import SETTINGS


def mapper(lines):
    yield fs.Columns(" ".join(lines).split(), 1)


source, output = sys.argv[1:3]
fs.mapreduce(fs.read(source, batches=True), mapper, "sum", output=output, **SETTINGS)
