"""A lazy query on the arrays where they lie."""

import sys

import numpy as np
import polars as pl

from bench.contenders.saving import save_columns

source, output, operation = sys.argv[1:]
keys, values = np.load(source)
pairs = pl.LazyFrame({"key": keys, "value": values})
if operation == "sum":
    pairs = pairs.group_by("key").sum()
save_columns([column.to_numpy() for column in pairs.sort("key").collect()], output)
