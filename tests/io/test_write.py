import csv
import gzip
import json
import math
import os
import stat
import subprocess
import sys
from collections import defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastshuffle._core.streamed import Streamed
from fastshuffle.errors import InputError, OutputError, OutputExistsError
from fastshuffle.io import parquet_parts
from fastshuffle.io.sink import Output
from fastshuffle.io.source import read

quick = settings(derandomize=True, deadline=None, max_examples=120)
TEXT = st.text('aB1 ,;|"\t\r\n\\\0é\ufeff', max_size=5)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


class OnDisk(Streamed):
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]

    def batches(self):
        yield from (self.items[:1], [], self.items[1:])


def test_records_as_lines(tmp_path, publish):
    records = ["a\tb", b"\xff", 1.5, None, ("k", -(2**63)), ["k", "v\tw"], ("é", (10**20, "x"))]
    records += [(("a", 0), ["b\n"]), {"a": True}, ("k", np.int64(3)), "", "\udcfe"]
    publish(tmp_path / "out", records)
    assert (tmp_path / "out").read_bytes() == (
        b"a\tb\n\xff\n1.5\nNone\nk\t-9223372036854775808\nk\tv\tw\n"
        b"\xc3\xa9\t100000000000000000000\tx\na\t0\t['b\\n']\n{'a': True}\nk\t3\n\n\xfe\n"
    )


@pytest.mark.parametrize(
    ("name", "parts", "message"),
    [
        ("o", [["a\nb"]], "newline. The jsonl"),
        ("o", [[("a\tb", 1)]], "tab. The jsonl"),
        ("o", [[("a", ("b\tc", 1))]], "tab"),
        ("o", [[b"a\n"]], "parquet"),
        ("o", [["a\r"]], "carriage return"),
        ("o", [["\ud800"]], "surrogate"),
        ("o.jsonl", [[b"a"]], "has no bytes"),
        ("o.jsonl", [[{1: 2}]], "key 1 would read back"),
        ("o.jsonl", [[date(2020, 1, 1)]], "has no date"),
        ("o.csv", [[{"a": 1}, {"b": 1}]], "fields"),
        ("o.csv", [[{"a": 1}, defaultdict(str, b=1)]], "fields"),
        ("o.csv", [[{"a": 1}], [{"a": 1, "b": 1}]], "fields"),
        ("o.csv", [[(1, 2)], [(1, 2, 3)]], "cells"),
        ("o.csv", [[(1, 2), (1,)]], "cells"),
        ("o.csv", [[{"a": 1, "A": 2}]], "letter case"),
        ("o.csv", [[(b"a",)]], "bytes"),
        ("o.parquet", [[{"a": 1}, {"a": 1, "b": 1}]], "fields"),
        ("o.parquet", [[{"a": {"x": 1}}, {"a": {"y": 1}}]], "fields"),
        ("o.parquet", [[{"a": 1}], [{"b": 1}]], "fields"),
        ("o.parquet", [[None, "a", b"b"]], "follows values of type str"),
        ("o.parquet", [[[0.5, 2**60 + 1]]], "follows values of type float"),
        ("o.parquet/", [[1], [0.5]], "both int64 and double"),
        ("o.parquet", [[2**64]], "64-bit"),
        ("o.parquet", [[date(2020, 1, 1), datetime(2020, 1, 1, 5)]], "type date"),
        ("o.parquet", [[{1}]], "set"),
        ("o.parquet.xz", [], "no xz codec"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, publish, name, parts, message):
    with pytest.raises(OutputError, match=message):
        publish(f"{tmp_path}/{name}", *parts)
    assert not os.listdir(tmp_path)


@quick
@given(st.lists(JSON, max_size=4))
def test_json_is_what_the_json_module_writes(tmp_path_factory, publish, values):
    path = tmp_path_factory.getbasetemp() / "o.jsonl"
    assert list(publish(path, values, overwrite=True).read()) == values
    lines = [json.dumps(value, ensure_ascii=False, separators=",:") + "\n" for value in values]
    assert path.read_bytes().decode() == "".join(lines)


def test_json_keeps_nan_and_lone_surrogates(tmp_path, publish):
    nan, text, number = publish(tmp_path / "o.jsonl", [math.nan, "é\ud800", np.int8(3)]).read()
    assert (math.isnan(nan), text, number) == (True, "é\ud800", 3)


@quick
@given(st.data(), st.sampled_from(["o.csv", "o.tsv"]))
def test_csv_reads_back_equal(tmp_path_factory, publish, through_splits, data, name):
    names = data.draw(st.lists(TEXT, min_size=1, max_size=3, unique_by=lambda n: n.strip().lower()))
    rows = data.draw(st.lists(st.tuples(*[TEXT] * len(names)), min_size=1, max_size=5))
    dicts = [dict(zip(names, row, strict=True)) for row in rows]
    path = tmp_path_factory.getbasetemp() / name
    publish(path, dicts[:2], dicts[2:], overwrite=True)
    assert through_splits(read(path), 9) == dicts
    with open(path, newline="", encoding="utf-8") as file:
        assert list(csv.DictReader(file, delimiter="\t" if "tsv" in name else ",")) == dicts
    assert list(publish(path, rows, overwrite=True).read()) == rows
    assert list(read(path, header=False)) == rows


@pytest.mark.parametrize("root", ["{}", "file://{}", "memory://{}"])
@pytest.mark.parametrize("end", ["", "/"])
@pytest.mark.parametrize(
    "name", ["csv", "csv.gz", "tsv.bz2", "csv.xz", "csv.zst", "jsonl.lz4", "parquet", "parquet.zst"]
)
def test_every_kind_of_target(tmp_path, publish, through_splits, root, name, end):
    rows = [{"a": "1", "b": "x\n"}, {"b": "y", "a": "2"}, {"a": "3", "b": "z"}]
    target = f"{root.format(tmp_path)}/new/o.{name}{end}"
    publish(target, *[[{"old": "x"}]] * 7)
    with pytest.raises(OutputExistsError, match="overwrite=True"):
        Output(target)
    output = publish(target, [], rows[:1], rows[1:2], [], rows[2:], overwrite=True)
    assert list(output.read()) == through_splits(read(target), 5) == rows
    assert list(read(f"{root.format(tmp_path)}/n*/o.*")) == rows
    store, path = fsspec.core.url_to_fs(root.format(tmp_path))
    assert len(store.find(path)) == (6 if end else 1)


def test_a_folder_holds_the_accepted_attempts_only(tmp_path):
    output = Output(f"{tmp_path}/out/", "lines.gz")
    killed, late, accepted = (output.open_part(1, attempt) for attempt in "abc")
    late.write(["late"])
    late.close()
    accepted.write(["a"])
    accepted.write_bytes(memoryview(b"b\n"))
    accepted.write_table(pa.record_batch({"c": [1]}))
    assert os.listdir(tmp_path) == [os.path.basename(output.staging)]
    assert stat.S_IMODE(os.stat(output.staging).st_mode) == 0o700
    output.commit([accepted.close()], 2)
    killed.abort()
    assert os.listdir(tmp_path) == ["out"]
    assert sorted(os.listdir(tmp_path / "out")) == ["_SUCCESS", "part-00000.gz", "part-00001.gz"]
    assert gzip.decompress((tmp_path / "out/part-00001.gz").read_bytes()) == b"a\nb\n{'c': 1}\n"
    (tmp_path / "usual").mkdir()
    (tmp_path / "usual/file").touch()
    assert (tmp_path / "out").stat().st_mode == (tmp_path / "usual").stat().st_mode
    assert (tmp_path / "out/part-00001.gz").stat().st_mode == (
        tmp_path / "usual/file"
    ).stat().st_mode


def test_the_old_output_stays_until_commit(save, publish):
    path = save("out", "old\n")
    path.chmod(0o600)
    with pytest.raises(OutputError):
        publish(path, ["new"], ["\n"], overwrite=True)
    publish(path, ["new"], list(read(path)), overwrite=True)
    assert path.read_text() == "new\nold\n"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_unsafe_targets_are_refused(tmp_path, save, monkeypatch):
    output = Output(tmp_path / "raced")
    save("raced", "theirs")
    with pytest.raises(OutputExistsError):
        output.commit([], 1)
    monkeypatch.chdir(save("work/file", "").parent)
    for target, message in ("./", "working"), (tmp_path, "add a final /"), ("file/x", "writable"):
        with pytest.raises(OutputError, match=message):
            Output(target, overwrite=True)
    with pytest.raises(OutputError, match="nowhere"):
        Output("nowhere://a/b")
    with pytest.raises(OutputError, match="unknown format"):
        Output("new", "xls")
    assert sorted(os.listdir(tmp_path)) == ["raced", "work"]


def test_standard_output_and_a_full_disk(tmp_path):
    script = """
import resource, sys
from fastshuffle.io.sink import Output
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for target, count in ("/dev/stdout", 2), (sys.argv[1], 5000):
    output = Output(target)
    try:
        writer = output.open_part(0, "0")
        writer.write(["a"] * count)
        output.commit([writer.close()], 1)
    finally:
        writer.abort()
        output.abort()
"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "o"], capture_output=True)
    assert run.stdout == b"a\na\n"
    assert f"OutputError: cannot write {tmp_path}/o: File too large" in run.stderr.decode()
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("name", ["o", "o.jsonl", "o.csv", "o.parquet"])
@pytest.mark.parametrize("items", [[], ["a"], ["a", 'b"'], ["a", "b,", "c"]], ids=len)
@pytest.mark.parametrize(
    "shape",
    [
        lambda v: v,
        lambda v: ("k", v),
        lambda v: {"k": v},
        lambda v: ("k", [v]),
        lambda v: {"k": (v,)},
    ],
    ids=["alone", "pair", "dict", "list", "tuple"],
)
def test_a_streamed_list_comes_out_as_the_list(tmp_path, publish, name, items, shape):
    def written(value):
        try:
            publish(tmp_path / name, [shape(value)], overwrite=True)
        except OutputError:
            assert (name, items) == ("o.csv", [])
            return None
        return (tmp_path / name).read_bytes()

    assert written(OnDisk(items)) == written(items)


def test_parquet_types_may_settle_late(tmp_path, publish, monkeypatch):
    monkeypatch.setattr(parquet_parts, "_ROW_GROUP_BYTES", 1)
    blank = {"n": None, "list": [], "struct": {"x": None, "y": b""}, "d": Decimal(1), "t": None}
    full = {"n": -(2**63), "list": [1.5], "struct": {"y": b"\xff", "x": "é"}, "d": Decimal("10.25")}
    full["t"] = datetime(2020, 1, 1, 1, 1, 1, 1, UTC)
    for name in "o.parquet", "f.parquet/":
        output = publish(f"{tmp_path}/{name}", [blank, full], [], [full], [blank])
        assert list(output.read()) == [blank, full, full, blank]
        assert pq.read_table(tmp_path / name).to_pylist() == [blank, full, full, blank]
    assert list(publish(tmp_path / "p.parquet", [(("a", 1), 2.5)]).read()) == [
        {"key_0": "a", "key_1": 1, "value": 2.5}
    ]
    assert list(publish(tmp_path / "none.parquet").read()) == []


def test_parquet_is_read_by_row_group_in_small_tables(tmp_path, through_splits, save):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"N": range(900), "s": ["x" * 20000] * 900}), path, row_group_size=300)
    splits = list(read(path).splits(1))
    assert len(splits) == 3
    assert [row["n"] for row in through_splits(read(path), 1)] == list(range(900))
    assert next(splits[1].read()).place(2).endswith("a.parquet, row 303")
    tables = [batch.records for split in splits for batch in split.tables(["s", "n"])]
    assert pa.Table.from_batches(tables)["n"].to_pylist() == list(range(900))
    assert tables[0].schema.names == ["s", "n"]
    assert max(table.nbytes for table in [*tables, *read(path, batches=True)]) < 3 << 20
    assert len(list(read(save("b.parquet.gz", gzip.compress(path.read_bytes()))))) == 900
    with pytest.raises(InputError, match="no column 'm'"):
        next(splits[0].tables(["m"]))
    with pytest.raises(InputError, match=r"cut\.parquet"):
        list(read(save("cut.parquet", path.read_bytes()[:-9])))


@pytest.mark.parametrize("given", [None, "9"])
def test_loading_arrow_leaves_the_environment_as_it_was(given):
    name = "OPENBLAS_THREAD_TIMEOUT"
    code = f"import os, fastshuffle.io.parquet; os.system('echo [${name}]')"
    env = {key: value for key, value in {**os.environ, name: given}.items() if value is not None}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed == f"[{given or ''}]\n"
