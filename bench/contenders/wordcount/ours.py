"""A generator mapper and the named reducer."""

import sys

import fastshuffle as fs
from bench.contenders.settings import SETTINGS
from bench.contenders.wordcount import mapper

source, output = sys.argv[1:3]
fs.mapreduce(fs.read(source), mapper, "sum", output=output, **SETTINGS)
