"""The verbs on Columns."""

import sys

import numpy as np

import fastshuffle as fs
from bench.contenders.saving import save_columns

source, output, operation = sys.argv[1:]
pairs = fs.Columns(*np.load(source))
if operation == "sort":
    result = fs.sort(pairs, memory="2GB")
else:
    result = fs.reduce(pairs, "sum", memory="2GB")
save_columns(result.columns(), output)
