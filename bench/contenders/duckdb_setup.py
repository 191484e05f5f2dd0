"""DuckDB on every core, with all the memory it wants and no downloads."""

import tempfile

import duckdb

from bench.contenders.cores import CORES

READ = "auto_detect = false, header = false, delim = '\t', quote = '', escape = ''"
WRITE = "FORMAT csv, HEADER false, DELIMITER '\t', QUOTE '', ESCAPE ''"
LINES = f"read_csv($source, columns = {{'line': 'VARCHAR'}}, {READ})"

database = duckdb.connect(
    config={
        "threads": CORES,
        "temp_directory": tempfile.gettempdir(),
        "autoinstall_known_extensions": False,
    }
)


def copy(query, source, output):
    """Write the rows of a query on LINES as tab-separated text."""
    paths = {"source": source, "output": output}
    database.execute(f"COPY ({query}) TO $output ({WRITE})", paths)
