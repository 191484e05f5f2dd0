"""One compressed file, shared among workers."""

import csv
import gzip
import io
import os
import random

import pytest

import fastshuffle as fs
from fastshuffle.job import unpacking

SHARED = {"workers": 2, "split_size": 100_000}


@pytest.fixture(autouse=True)
def small_files_count_as_large(monkeypatch):
    monkeypatch.setattr(unpacking, "SMALL_BYTES", 0)


def save(path, text):
    path.write_bytes(gzip.compress(text.encode()))
    return fs.read(path)


def in_order(files, **settings):
    return fs.mapreduce(files, lambda record: [(0, record)], **SHARED, **settings)


def test_lines_arrive_once_and_in_order(tmp_path, scratch):
    # Only the mark at the start of the file is not text.
    lines = [f"\ufeff{n} {'x' * (n % 50)}" for n in range(30_000)] + ["y" * 300_000, "", "end"]
    files = save(tmp_path / "a.txt.gz", "\ufeff" + "\r\n".join(lines))
    with in_order(files, tmp=scratch) as result:
        assert [line for _, line in result] == lines
        assert result.counters["MAP_TASKS"] > 5


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_csv_is_cut_only_between_rows(tmp_path, newline):
    chance = random.Random(1)
    cells = ["a", f"b{newline}" * 40, 'say "hi"', ","]
    rows = [{"n": str(n), "text": chance.choice(cells)} for n in range(50_000)]
    writer = csv.DictWriter(text := io.StringIO(), ["n", "text"], lineterminator=newline)
    writer.writeheader()
    writer.writerows(rows)
    result = in_order(save(tmp_path / "a.csv.gz", f"Report{newline}{text.getvalue()}"))
    assert [row for _, row in result] == rows
    assert result.counters["MAP_TASKS"] > 5


def test_a_second_attempt_reads_the_file_itself(tmp_path):
    def dies_once(line):
        if line == "40000" and not fs.task().attempt:
            for path in tmp_path.glob("scratch/*/lines-*"):
                path.unlink(missing_ok=True)
            os._exit(1)
        yield 0, int(line)

    files = save(tmp_path / "a.gz", "".join(f"{n}\n" for n in range(80_000)))
    result = fs.mapreduce(files, dies_once, tmp=tmp_path / "scratch", **SHARED)
    assert [n for _, n in result] == list(range(80_000))
    assert result.counters["FAILED_ATTEMPTS"] >= 1


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a.jsonl.gz", "[1, 2]", "[1,"),
        ("a.csv.gz", "10,20", "1,2,3"),
        ("a.csv.gz", "10,20", '"1"2,3'),
    ],
)
def test_an_error_names_its_line(tmp_path, scratch, name, good, bad):
    files = save(tmp_path / name, f"{good}\n" * 70_000 + f"{bad}\n" + f"{good}\n" * 70_000)
    with pytest.raises(fs.InputError, match=rf"{name}, line 70001\b"):
        in_order(files, tmp=scratch)


def test_a_truncated_file_is_an_error(tmp_path, scratch):
    save(path := tmp_path / "a.gz", "".join(f"{n}\n" for n in range(80_000)))
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(fs.InputError, match="truncated"):
        in_order(fs.read(path), tmp=scratch)
