"""SQL on the arrays where they lie."""

import sys

import numpy as np

from bench.contenders.duckdb_setup import database
from bench.contenders.saving import save_columns

QUERIES = {
    "sort": "SELECT key, value FROM pairs ORDER BY key",
    "sum": "SELECT key, sum(value)::BIGINT FROM pairs GROUP BY key ORDER BY key",
}

source, output, operation = sys.argv[1:]
keys, values = np.load(source)
pairs = {"key": keys, "value": values}  # DuckDB finds it by its name.
save_columns(database.execute(QUERIES[operation]).fetchnumpy().values(), output)
