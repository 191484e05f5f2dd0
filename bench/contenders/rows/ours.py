"""fs.sort by fields."""

import sys

import fastshuffle as fs
from bench.contenders.rows import load_rows
from bench.contenders.saving import save_rows
from bench.contenders.settings import SETTINGS

source, output = sys.argv[1:3]
save_rows(fs.sort(load_rows(source), key=(0, 1), **SETTINGS), output)
