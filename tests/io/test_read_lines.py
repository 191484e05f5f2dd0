import bz2
import glob
import gzip
import json
import lzma
import math
import os
import subprocess
import sys
import threading
from pathlib import Path

import lz4.frame
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from fastshuffle.errors import ConfigError, InputError, MissingInputError
from fastshuffle.io import chunks, text
from fastshuffle.io.source import read

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstandard.compress,
    "lz4": lz4.frame.compress,
}


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text("ab\r\né\u2028\x0c", max_size=60), st.integers(1, 30), st.integers(1, 20))
def test_any_split_gives_the_lines(tmp_path_factory, through_splits, content, target, batch):
    expected = content.replace("\r\n", "\n").split("\n")
    expected = expected if expected[-1] else expected[:-1]
    for name, pack in ("a", bytes), ("a.gz", gzip.compress):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(pack(content.encode()))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(text, "BATCH_BYTES", batch)
            assert through_splits(read(path), target) == expected
        assert through_splits(read(path, "bytes"), target) == [s.encode() for s in expected]
        splits = list(read(path).splits(target))
        for terminator in b"\n", b"a":
            found = [(c.offset, bytes(c.data)) for s in splits for c in s.chunks(terminator)]
            assert b"".join(data for _, data in found) == content.encode()
            assert all(content.encode().startswith(data, offset) for offset, data in found)
            assert all(data.endswith(terminator) for _, data in found[:-1])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252", "cp500"])
def test_encodings_survive_tiny_splits(save, through_splits, encoding):
    path = save("a.txt", "é\r\nb\n".encode(encoding))
    assert through_splits(read(path, encoding=encoding), 3) == ["é", "b"]


def test_byte_order_mark_is_dropped_unasked(save):
    path = save("a.txt", "\ufeffa\nb")
    assert list(read(path)) == ["a", "b"]
    assert list(read(path, "bytes")) == [b"a", b"b"]


@pytest.mark.parametrize("target", [1000, 1 << 30])
def test_bad_byte_names_its_line_and_the_setting(save, through_splits, target):
    path = save("a.txt", b"fine\n" * 30000 + b"caf\xe9\n")
    with pytest.raises(InputError, match=r"a.txt, line 30001: .*0xe9.*encoding="):
        through_splits(read(path), target)
    assert list(read(path, errors="replace"))[-1] == "caf\ufffd"


def test_utf16_needs_its_encoding_and_must_be_whole(save):
    with pytest.raises(InputError, match=r"line 1: .*encoding="):
        list(read(save("a.txt", "a\n".encode("utf-16"))))
    with pytest.raises(InputError, match="line 3: not utf-16"):
        list(read(save("a.txt", "a\nb\nc".encode("utf-16")[:-1]), encoding="utf-16"))


def test_places_and_progress(save):
    files = read(save("a.txt", "".join(f"{n}\n" for n in range(1, 60001))))
    splits = list(files.splits(150_000))
    assert len(splits) == 3
    assert sum(split.size_bytes for split in splits) == files.size_bytes
    for split in splits:
        batches = list(split.read())
        assert sum(batch.size_bytes for batch in batches) == pytest.approx(split.size_bytes, abs=8)
        for batch in batches:
            assert batch.place(5).endswith(f"a.txt, line {batch.records[5]}")


@pytest.mark.parametrize("suffix", PACKERS)
def test_every_member_is_read_and_damage_is_reported(save, suffix):
    pack = PACKERS[suffix]
    lines = [str(n * n) for n in range(30000)]
    packed = pack("\n".join(lines).encode())
    whole = save(f"A.TXT.{suffix.upper()}", pack(b"a\n") + pack(b"") + packed)
    assert list(read(whole)) == ["a", *lines]
    for bad in (
        b"",
        packed[: len(packed) // 2],
        packed[:-1],
        packed + b"?" + packed[1:],
        b"plain text\n",
    ):
        with pytest.raises(InputError, match=f"bad.{suffix}: truncated, damaged"):
            list(read(save(f"bad.{suffix}", bad)))


def test_xz_padding_hides_no_member(save):
    assert list(read(save("a.xz", lzma.compress(b"a\n") + bytes(8) + lzma.compress(b"b")))) == [
        "a",
        "b",
    ]


@pytest.mark.parametrize(("name", "pack"), [("a", bytes), ("a.gz", gzip.compress)])
def test_long_lines_pass_up_to_the_limit(save, through_splits, monkeypatch, name, pack):
    lines = ["a", "x" * (8 << 20), "b"]
    path = save(name, pack("\n".join(lines).encode()))
    assert through_splits(read(path), 1 << 20) == lines
    monkeypatch.setattr(chunks, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(InputError, match=f"{name}: the line at byte 2 is over the limit"):
        list(read(path))


def test_folders_and_globs_come_in_path_order(save, tmp_path, monkeypatch):
    for name in "d/b", "d/a", "d/sub/c", "d/_SUCCESS", "d/.crc", "d/_tmp/x", "e[1]":
        save(name, name)
    (tmp_path / "d/sub/loop").symlink_to(tmp_path / "d")
    monkeypatch.chdir(tmp_path)
    folder, twice, wild, literal = read("d"), read(["d/b", "d/a", "d/b"]), read("d/?"), read("e[1]")
    monkeypatch.chdir("/")
    assert list(folder) == ["d/a", "d/b", "d/sub/c"]
    assert list(twice) == ["d/a", "d/b", "d/b"]
    assert list(wild) == ["d/a", "d/b"]
    assert list(literal) == ["e[1]"]
    assert len(list(folder.splits(100))) == 1


@pytest.mark.parametrize("pattern", ["d/**/*.txt", "d/**", "d/**/*", "d/*", "**/*.txt", "d/**/"])
def test_a_glob_does_not_go_round_a_link(save, tmp_path, monkeypatch, pattern):
    names = ["d/a.txt", "d/sub/b.txt"]
    for name in names:
        save(name, name)
    for link in "d/sub/up", "d/sub/up too", "d/here":
        (tmp_path / link).symlink_to(tmp_path / "d")
    monkeypatch.chdir(tmp_path)
    assert list(read(pattern)) == names


@pytest.mark.parametrize(
    "pattern",
    ["d/**/*.txt", "./d//*/b.txt", "d/*/../a.txt", "d/**/x[[]1]/*", "d/*/**/c.*", "d/.*/*.txt"],
)
def test_a_glob_finds_what_pythons_does(save, tmp_path, monkeypatch, pattern):
    for name in "d/a.txt", "d/sub/b.txt", "d/sub/x[1]/c.txt", "d/.hid/e.txt", "far/b.txt":
        save(name, name)
    (tmp_path / "d/link").symlink_to(tmp_path / "far")
    monkeypatch.chdir(tmp_path)
    expected = sorted({Path(name).read_text() for name in glob.glob(pattern, recursive=True)})
    assert expected
    assert sorted(read(pattern)) == sorted(read(f"{tmp_path}/{pattern}")) == expected


@pytest.mark.parametrize("name", ["absent.txt", "*.txt", "."])
def test_missing_input_is_refused_at_once(tmp_path, name):
    with pytest.raises(MissingInputError, match=tmp_path.name):
        read(tmp_path / name)


@pytest.mark.parametrize(
    "options", [{"format": "xls"}, {"encoding": "nope"}, {"errors": "nope"}, {"delimiter": "::"}]
)
def test_bad_options_are_refused(save, options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        read(save("a", ""), **options)


def test_a_file_that_changes_after_listing(save):
    path = save("a", "a\nb\n")
    files = read(path)
    path.write_text("a\nb\nc\n")
    assert list(files) == ["a", "b"]
    path.write_text("a\n")
    with pytest.raises(InputError, match="became shorter"):
        list(files)


def test_a_pipe_is_read_once_in_one_split(tmp_path):
    path = tmp_path / "pipe.csv"
    os.mkfifo(path)
    files = read(path)
    (split,) = files.splits(1)
    assert split.local_only
    feeder = threading.Thread(target=path.write_text, args=["a;b\n1;2\n"])
    feeder.start()
    assert [batch.records for batch in split.read()] == [[{"a": "1", "b": "2"}]]
    feeder.join()
    with pytest.raises(InputError, match="already read"):
        list(files)


def test_local_text_imports_no_heavy_library(save):
    script = (
        "import sys; from fastshuffle.io import sink, source;"
        f"assert list(source.read({str(save('a.csv', 'a,b'))!r}, header=False));"
        "assert list(source.read('/dev/stdin')) == ['x'];"
        "assert not {'fsspec', 'numpy', 'pyarrow', 'msgspec'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], input=b"x\n", check=True)


def test_json_lines(save, through_splits):
    values = [{"a": 10**30}, None, "\u2028", "\ud800", [math.inf], 0]
    path = save("a.NDJSON", "\ufeff" + "\r\n \r\n".join(map(json.dumps, values)))
    assert through_splits(read(path), 7) == list(read(path)) == values
    assert list(read(path, batches=True)) == [values]
    (batch,) = next(read(path).splits(1000)).read()
    assert batch.place(2).endswith("line 5")


@pytest.mark.parametrize("bad", ['{"a": ', "1 2", "{'a': 1}", "[" * 5000], ids=range(4))
def test_bad_json_names_its_line(save, through_splits, bad):
    with pytest.raises(InputError, match=r"a.jsonl, line 4: not one JSON value"):
        through_splits(read(save("a.jsonl", f"1\n\n2\n{bad}\n3\n")), 4)


@pytest.mark.parametrize(
    "lines", ["{} {}", '{"a":[{}\n{}]}', '{}{"a":"}\n{"}', '{}{"a":{}\n}', '{"a":[{},\n{}]}{}']
)
def test_json_values_neither_share_nor_span_lines(save, lines):
    with pytest.raises(InputError, match="line 2: not one JSON value"):
        list(read(save("a.jsonl", f"{{}}\n{lines}\n{{}}\n")))
