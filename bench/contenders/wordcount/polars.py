"""One lazy query."""

import sys

import polars as pl

from bench.contenders.polars_setup import scan_lines, sink

source, output = sys.argv[1:]
words = scan_lines(source).select(pl.col("line").str.split(" ").explode())
sink(words.group_by("line").len(), output)
