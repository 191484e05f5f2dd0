import csv
import gc
import gzip
import io
import pickle
import random
import weakref
from enum import StrEnum

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastshuffle.errors import InputError
from fastshuffle.io import delimited, text
from fastshuffle.io.source import read

ROWS = [{"id": "1", "user": "ann"}, {"id": "2", "user": "b b"}]


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


CELLS = st.text('a,"\n\ré', max_size=8).map(quoted) | st.from_regex('a[a"]{0,3}', fullmatch=True)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.tuples(CELLS, CELLS), max_size=12),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.integers(1, 40),
    st.integers(1, 12),
)
def test_any_split_agrees_with_the_csv_module(
    tmp_path_factory, through_splits, rows, newline, target, window
):
    content = newline.join(map(",".join, [("x", "y"), *rows]))
    path = tmp_path_factory.getbasetemp() / "a.csv"
    path.write_bytes(content.encode())
    expected = list(csv.DictReader(io.StringIO(content, newline=""), strict=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_WINDOW_BYTES", window)
        patch.setattr(text, "BATCH_BYTES", window)
        assert through_splits(read(path), target) == expected
        tuples = through_splits(read(path, header=False), target)
    assert tuples == [("x", "y"), *(tuple(row.values()) for row in expected)]


@pytest.mark.parametrize("delimiter", [",", "\t", "\x01", "→"])
@pytest.mark.parametrize(("width", "longest"), [(2, 70), (3, 200), (40, 3), (150, 0)])
def test_rows_across_the_scanners_64_bytes(save, through_splits, delimiter, width, longest):
    chance = random.Random(width)
    letters = "abcd" * 20 + '\t\x01\x0c←"\r\n' + delimiter  # Both arrows start with one byte.

    def cell():
        cell = "".join(chance.choices(letters, k=chance.randint(0, longest)))
        return quoted(cell) if cell[:1] == '"' or {*cell} & {delimiter, "\r", "\n"} else cell

    rows = [[f"r{row}", *(cell() for _ in range(width - 1))] for row in range(200)]
    content = "".join(delimiter.join(row) + chance.choice(["\n", "\r\n", "\r"]) for row in rows)
    expected = csv.reader(io.StringIO(content, newline=""), delimiter=delimiter, strict=True)
    source = read(save("a.csv", content.encode()), header=False, delimiter=delimiter)
    assert through_splits(source, 3000) == list(map(tuple, expected))


def test_options_that_are_members_of_a_local_enum_can_be_sent(save):
    class Option(StrEnum):
        SEMICOLON = ";"
        REPLACE = "replace"

    path = save("a.csv", b"a;b\n1;\xff\n")
    [split] = read(path, delimiter=Option.SEMICOLON, errors=Option.REPLACE).splits(100)
    [batch] = pickle.loads(pickle.dumps(split)).read()
    assert list(batch.records) == [{"a": "1", "b": "\ufffd"}]


def test_a_quoted_file_is_cut_without_reading_it_all(save, through_splits, monkeypatch):
    path = save("a.csv", "n,text\n" + "".join(f'{n},"x\n{n},y"\n' for n in range(200_000)))
    counts = []
    scanner_read = delimited._Scanner._read
    monkeypatch.setattr(
        delimited._Scanner,
        "_read",
        lambda self, at, count: counts.append(count) or scanner_read(self, at, count),
    )
    splits = list(read(path).splits(1 << 20))
    assert len(splits) == 4
    assert sum(counts) < path.stat().st_size / 10
    batch = next(splits[2].read())
    assert batch.place(3).endswith(f"line {2 * int(batch.records[3]['n']) + 2}")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffid,user\r\n1,ann\r\n2,b b",
        "id,user\r\r\n1,ann\r\r\n2,b b\r\r\n",
        "\n\nid,user\n\n1,ann\n,\n  \n2,b b\n\n",
        "id;user\n1;ann\n2;b b\n",
        "id\tuser\n1\tann\n2\tb b\n",
        "id|user\n1|ann\n2|b b\n",
        "sep=;\nid;user\n1;ann\n2;b b\n",
        '"id","user"\n"1","ann"\n"2","b b"\n',
        " id , user \n1,ann\n2,b b\n",
        "id,user,,\n1,ann,,\n2,b b\n",
        "id,user\n1,ann,\n2,b b,\n",
        "Users\nid,user\n1,ann\n2,b b\n",
        "Users,\nid,user\n1,ann\n2,b b\n",
        '"Best" users\nsecond line\n\nid,user\n1,ann\n2,b b\n',
        "Users, by id, in May\n\nid,user\n1,ann\n2,b b\n",
        "Users, by id\nid;user\n1;ann\n2;b b\n",
        "Users;\n;\nid;user\n1;ann\n2;b b\n",
    ],
)
def test_files_as_people_save_them(save, through_splits, content):
    assert through_splits(read(save("A.CSV", content)), 1) == ROWS
    assert list(read(save("a.csv.gz", gzip.compress(content.encode())))) == ROWS
    assert list(read(save("b.csv", content.encode("utf-16")), encoding="utf-16")) == ROWS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", []),
        ("a,b\n", []),
        ("a;b\n1,5;2,5\n", [{"a": "1,5", "b": "2,5"}]),
        ("a,b\n1,x;y;z\n2,x;y;z\n", [{"a": "1", "b": "x;y;z"}, {"a": "2", "b": "x;y;z"}]),
        (",v\n0,x\n", [{"": "0", "v": "x"}]),
        ("a\nx\ny;z\n \n", [{"a": "x"}, {"a": "y;z"}, {"a": " "}]),
        ('a,b\n"",""\n 007 ,5"\n', [{"a": "", "b": ""}, {"a": " 007 ", "b": '5"'}]),
        ("a\nx\n\ny;z\n", [{"a": "x"}, {"a": "y;z"}]),
        ("a\nx; y\nz; w\n", [{"a": "x; y"}, {"a": "z; w"}]),
        ("a,b\na,b\n", [{"a": "a", "b": "b"}]),
        ("a, b\n1, 2\n", [{"a": "1", "b": " 2"}]),
    ],
)
def test_no_row_is_dropped_or_changed(save, content, expected):
    assert list(read(save("a.csv", content))) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a,b\n"1\n",2\n3\n', "line 4: this row has 1 cell but the header names 2"),
        ("a,b\n1,2\n1,2,3\n", "line 3: this row has 3 cells"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: this row has 3 cells"),
        ("a, b\n1,2,3\n4,5,6\n", "line 2: this row has 3 cells"),
        ("Title\n\na,b\n1,2\n3,4\n5\n", "line 6: this row has 1 cell"),
        ("name\nSmith, J\nDoe, J\n", "line 2: this row has 2 cells"),
        ("name\nann\nSmith, J\nbob\n", "line 3: this row has 2 cells"),
        ('a,b\n1,2\n3,"x\n4,5\n', "line 3: a quote opens in this row and never closes"),
        ('a,b\n1,2\n3,"x"y\n', "line 3: 'y' follows a closing quote"),
        ("user, User\n1,2\n", "line 1: the header names two columns 'user' and 'User'"),
        ("a;b,c\n1;2,3\n", "line 1: the delimiter could be"),
        ("tags\na;b\nc;d\n", "line 1: the delimiter could be"),
    ],
)
@pytest.mark.parametrize("target", [1, 1000])
def test_broken_files_name_line_and_cause(save, through_splits, content, message, target):
    with pytest.raises(InputError, match=f"a.csv, {message}"):
        through_splits(read(save("a.csv", content)), target)


def test_each_file_has_its_own_header(save, tmp_path):
    save("a.csv", "id,user\n1,ann\n")
    save("b.tsv", "user\tid\nb b\t2\n")
    assert list(read(tmp_path)) == ROWS


def test_a_cell_larger_than_any_buffer(save, through_splits):
    cell = 'x,"\n' * 100_000
    path = save("a.csv", f"1,{quoted(cell)}\n2,z\n")
    assert through_splits(read(path, header=False), 50_000) == [("1", cell), ("2", "z")]


def test_fields_are_found_in_any_case_or_spacing(save):
    (row,) = read(save("a.csv", " User ,n\nann,1\n"))
    row = pickle.loads(pickle.dumps(row))
    assert row == {"User": "ann", "n": "1"}
    assert row["user"] == row.get("USER ") == "ann"
    assert "N" in row
    assert row.get("other", 5) == 5
    with pytest.raises(KeyError, match="other"):
        row["other"]


def test_a_cycle_through_a_row_is_collected(save):
    class Holder:
        pass

    (row,) = read(save("a.csv", "x,y\n1,2\n"))
    row["x"] = holder = Holder()
    holder.row, alive = row, weakref.ref(holder)
    del row, holder
    gc.collect()
    assert alive() is None
