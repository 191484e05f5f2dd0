"""One SQL query."""

import sys

from bench.contenders.duckdb_setup import LINES, copy, database

database.execute("SET preserve_insertion_order = false")
words = f"SELECT unnest(string_split(line, ' ')) AS word FROM {LINES}"
copy(f"SELECT word, count(*) FROM ({words}) GROUP BY word", *sys.argv[1:])
