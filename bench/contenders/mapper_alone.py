"""A job's floor: its mapper on every core, with the pairs thrown away."""

import importlib
import sys
from collections import deque
from itertools import chain

from bench.contenders.splitting import blocks, on_every_core

source, _, job = sys.argv[1:]
mapper = importlib.import_module(f"bench.contenders.{job}").mapper


def drain(path, share):
    lines = chain.from_iterable(map(str.splitlines, blocks(path, share)))
    deque(chain.from_iterable(map(mapper, lines)), maxlen=0)


on_every_core(drain, source)
