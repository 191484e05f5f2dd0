"""One SQL query."""

import sys

from bench.contenders.duckdb_setup import LINES, copy

copy(f"SELECT line FROM {LINES} ORDER BY line", *sys.argv[1:])
