import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastshuffle as fs
from fastshuffle.errors import ConfigError, InputError

ROWS = [
    {"id": n, "City": f"c{n % 7}", "place": {"x": n, "y": [n % 3]}, "cents": n * 37 % 101}
    for n in range(500)
]
WANTED = [{"cents": row["cents"], "city": row["City"]} for row in ROWS]


@pytest.fixture
def orders(tmp_path):
    """Two files that agree only in the columns wanted."""
    folder = tmp_path / "orders"
    folder.mkdir()
    first, second = pa.Table.from_pylist(ROWS[:300]), pa.Table.from_pylist(ROWS[300:])
    second = second.drop_columns("id").rename_columns(["CITY", "place", "cents"])
    pq.write_table(first, folder / "a.parquet", row_group_size=64)
    pq.write_table(second, folder / "b.parquet", row_group_size=64)
    return folder


@pytest.mark.parametrize("target", [1, 10**9])
def test_rows_have_the_columns_named_in_their_order(orders, through_splits, target):
    rows = through_splits(fs.read(orders, columns=("cents", "city")), target)
    assert [list(row.items()) for row in rows] == [list(row.items()) for row in WANTED]


def test_batches_have_them_too_and_a_nested_column_comes_whole(orders):
    tables = fs.read(orders, columns=["place"], batches=True)
    assert pa.Table.from_batches(tables).to_pylist() == [{"place": row["place"]} for row in ROWS]


def test_other_columns_are_not_decoded(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.Table.from_pylist(ROWS), path, write_page_checksum=True)
    damaged = pq.read_metadata(path).row_group(0).column(0).data_page_offset - 1
    content = bytearray(path.read_bytes())
    content[damaged] ^= 255
    path.write_bytes(content)
    assert list(fs.read(path, columns=["cents", "city"])) == WANTED
    with pytest.raises(InputError, match=r"a\.parquet"):
        list(fs.read(path))


@pytest.mark.parametrize("key", ["CITY", lambda row: row["city"]])
def test_verbs_see_only_the_columns_named(orders, tmp_path, key):
    source = fs.read(orders, columns=["cents", "city"])
    expected = sorted(WANTED, key=lambda row: row["city"])
    assert list(fs.sort(source, key=key)) == expected
    fs.sort(source, key=key, output=tmp_path / "sorted.parquet")
    assert pq.read_table(tmp_path / "sorted.parquet").to_pylist() == expected
    totals = {}
    for row in expected:
        totals[row["city"]] = totals.get(row["city"], 0) + row["cents"]
    assert dict(fs.reduce(source, "sum", key=key, value="cents")) == totals


def test_a_field_that_was_left_out_is_an_error(orders):
    with pytest.raises(InputError, match="no column 'cents'"):
        fs.sort(fs.read(orders, columns=["city"]), key="cents")


def test_a_missing_column_names_its_file(orders):
    with pytest.raises(InputError, match=r"b\.parquet: no column 'id'"):
        list(fs.read(orders, columns=["id"]))


@pytest.mark.parametrize("columns", [[], "city", [0], {"city"}, ["city", "city"], b"city"])
def test_bad_columns_are_refused(orders, columns):
    with pytest.raises(ConfigError, match="columns"):
        fs.read(orders, columns=columns)


def test_columns_are_refused_for_other_formats(orders, save):
    with pytest.raises(ConfigError, match=r"for Parquet, but .*c\.csv is read as csv"):
        fs.read([orders, save("c.csv", "city\nx\n")], columns=["city"])
