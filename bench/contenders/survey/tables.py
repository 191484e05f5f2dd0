"""Work by field names and on arrays, which SQL engines do too."""

import fastshuffle as fs
from bench.contenders.saving import save_columns
from bench.contenders.survey import MEMORY

QUERIES = {
    "sort": "SELECT * FROM {} ORDER BY city, id",
    "sum": 'SELECT "user", sum(cents)::BIGINT FROM {} GROUP BY ALL ORDER BY 1',
    "count": "SELECT city, count(*) FROM {} GROUP BY ALL ORDER BY 1",
}


def ours_fields(source, output, operation):
    settings = {"output": output, "output_format": "parquet", "memory": MEMORY}
    if operation == "sort":
        fs.sort(fs.read(source), key=("city", "id"), **settings)
    elif operation == "sum":
        fs.reduce(fs.read(source), "sum", key="user", value="cents", **settings)
    else:
        fs.reduce(fs.read(source), "count", key="city", **settings)


def duckdb_fields(source, output, operation):
    from bench.contenders.duckdb_setup import database

    reader = {"csv": "csv", "jsonl": "json", "parquet": "parquet"}[source.rpartition(".")[2]]
    query = QUERIES[operation].format(f"read_{reader}($source)")
    paths = {"source": source, "output": output}
    database.execute(f"COPY ({query}) TO $output (FORMAT parquet)", paths)


def polars_fields(source, output, operation):
    import polars as pl

    scans = {"csv": pl.scan_csv, "jsonl": pl.scan_ndjson, "parquet": pl.scan_parquet}
    frame = scans[source.rpartition(".")[2]](source)
    if operation == "sort":
        frame = frame.sort("city", "id")
    elif operation == "sum":
        frame = frame.group_by("user").agg(pl.sum("cents")).sort("user")
    else:
        frame = frame.group_by("city").len().sort("city")
    frame.sink_parquet(output, compression="snappy")


def _load(source):
    """Return a table, and the names of its key's columns."""
    import pyarrow as pa

    table = pa.ipc.open_file(pa.memory_map(source)).read_all()
    return table, table.column_names[:-1]


def ours_arrays(source, output, operation):
    table, names = _load(source)
    keys = tuple(table[name] for name in names)
    pairs = fs.Columns(keys if len(keys) > 1 else keys[0], table["value"])
    if operation == "sort":
        result = fs.sort(pairs, memory="2GB")
    else:
        result = fs.reduce(pairs, "sum", memory="2GB")
    keys, values = result.columns()
    save_columns([*(keys if len(names) > 1 else [keys]), values], output)


def polars_arrays(source, output, operation):
    import polars as pl

    table, names = _load(source)
    frame = pl.from_arrow(table).lazy()
    if operation == "sum":
        frame = frame.group_by(names).sum()
    frame = frame.sort(names, maintain_order=operation == "sort")
    save_columns([column.to_numpy() for column in frame.collect()], output)


def duckdb_arrays(source, output, operation):
    """Sums only: DuckDB has no stable sort."""
    from bench.contenders.duckdb_setup import database

    table, names = _load(source)
    database.register("pairs", table)
    query = f"SELECT {', '.join(names)}, sum(value)::BIGINT FROM pairs GROUP BY ALL ORDER BY ALL"
    save_columns(database.execute(query).fetchnumpy().values(), output)
