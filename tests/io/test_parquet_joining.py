import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastshuffle.io import parquet_parts, thrift
from fastshuffle.io.source import read


def rows(rng, count):
    return [
        {
            "id": rng.randrange(-(2**62), 2**62),
            "word": rng.choice(["a", "é" * 200, None]),
            "list": [{"x": rng.random()} for _ in range(1 + n % 3)],
            **{f"flag{at}": rng.random() < 0.5 for at in range(15)},
        }
        for n in range(count)
    ]


@pytest.mark.parametrize("name", ["o.parquet", "o.parquet.zst"])
def test_parts_are_joined_without_being_decoded(tmp_path, publish, monkeypatch, name):
    rng = random.Random(1)
    parts = [rows(rng, rng.choice([1, 2, 700])) for _ in range(12)]
    for part in parts:
        part[0]["word"] = "a"
    monkeypatch.setattr(parquet_parts, "_ROW_GROUP_BYTES", 1)
    monkeypatch.setattr(parquet_parts, "_tables_in", None)
    publish(path := tmp_path / name, *parts)
    expected = [row for part in parts for row in part]
    assert list(read(path)) == expected
    assert pq.read_table(path, page_checksum_verification=True).to_pylist() == expected
    assert pq.read_metadata(path).num_rows == len(expected)
    assert pq.read_metadata(path).num_row_groups > 15
    polars, duckdb = map(pytest.importorskip, ["polars", "duckdb"])
    assert polars.read_parquet(path).to_dicts() == expected
    last = expected[-1]["id"]  # This reader skips row groups by their statistics.
    query = "SELECT word FROM read_parquet(?) WHERE id = ?"
    assert duckdb.execute(query, [str(path), last]).fetchall() == [(expected[-1]["word"],)]


def test_a_footer_is_written_as_it_was_read():
    stream = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows(random.Random(1), 40)), stream, row_group_size=2)
    data = stream.getvalue().to_pybytes()
    footer = data[-8 - int.from_bytes(data[-8:-4], "little") : -8]
    assert thrift.dump(thrift.load(footer)) == footer
    far_apart = {1: [thrift.I64, -(2**63)], 40: [thrift.TRUE, None], 2: [thrift.DOUBLE, bytes(8)]}
    assert thrift.load(thrift.dump(far_apart)) == far_apart
