"""A Python mapper and a Python reducer."""

import sys

import fastshuffle as fs
from bench.contenders.sessions import mapper, reducer
from bench.contenders.settings import SETTINGS

source, output = sys.argv[1:3]
fs.mapreduce(fs.read(source), mapper, reducer, output=output, **SETTINGS)
