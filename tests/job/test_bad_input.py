"""Bad input gets a clear error, and leaves no output or scratch behind."""

import os
from pathlib import Path

import pytest

import fastshuffle as fs


@pytest.fixture
def refused(tmp_path, scratch, monkeypatch):
    """Run a word count with some arguments changed. Give its error's message and notes."""
    monkeypatch.chdir(tmp_path)
    Path("words.txt").write_text("a b\n" * 999 + "last\n")

    def refused(kind, **changes):
        before = sorted(os.listdir())
        arguments = {
            "source": fs.read("words.txt"),
            "mapper": lambda line: [(word, 1) for word in line.split()],
            "output": "out/",
            "sort_buffer": "4KB",
            "tmp": scratch,
        }
        with pytest.raises(kind) as raised:
            fs.mapreduce(**arguments | changes)
        assert sorted(os.listdir()) == before
        assert not os.listdir(scratch)
        return "\n".join([str(raised.value), *getattr(raised.value, "__notes__", [])])

    return refused


def at_the_end(given):
    return lambda line: given if line == "last" else [(line, 1)]


@pytest.mark.parametrize("name", ["absent.txt", "*.absent"])
def test_a_missing_file_or_an_empty_glob(tmp_path, name):
    with pytest.raises(FileNotFoundError, match="absent") as raised:
        fs.mapreduce(fs.read(tmp_path / name), output=tmp_path / "out")
    assert isinstance(raised.value, fs.ShuffleError)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_byte_that_is_not_utf8(refused, workers):
    Path("latin.txt").write_bytes(b"fine\n" * 700 + b"caf\xe9\n")
    message = refused(fs.InputError, source=fs.read("latin.txt"), workers=workers, split_size=999)
    for part in ("latin.txt, line 701", "encoding=", "errors="):
        assert part in message


@pytest.mark.parametrize(
    "given",
    [None, 5, "ab", {"ab": 1}, ("ab", 1), ["ab"], [b"ab"], [(1, 2, 3)], [(1,)], [{1, 2}], [None]],
    ids=repr,
)
def test_a_mapper_that_gives_something_other_than_pairs(refused, given):
    message = refused(fs.RecordError, mapper=at_the_end(given))
    assert "pair" in message
    assert "words.txt, line 1000" in message


@pytest.mark.parametrize("workers", [0, 2])
def test_an_unsupported_key(refused, workers):
    message = refused(TypeError, mapper=at_the_end([((1, {2}), 1)]), workers=workers)
    assert "type set" in message
    assert "words.txt, line 1000" in message


@pytest.mark.parametrize("partition", [-1, 4, 2**32, 2**32 - 1, 1.0, "1", None])
def test_a_partitioner_out_of_range(refused, partition):
    message = refused(
        fs.RecordError, partitions=4, partitioner=lambda key, _: partition if key == "last" else 0
    )
    assert f"'last' is {partition!r}, but must be an integer from 0 to 3" in message


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"memroy": "1GB"}, "did you mean 'memory'"),
        ({"memory": "plenty"}, "memory"),
        ({"workers": -1}, "workers"),
        ({"spill_percent": 80}, "spill_percent"),
        ({"merge_factor": 1}, "merge_factor"),
        ({"codec": "zip"}, "zstd"),
        ({"partitions": 0}, "partitions"),
        ({"partitions": 2.5}, "partitions"),
        ({"mapper": "words"}, "mapper"),
        ({"reducer": "total"}, "'sum'"),
        ({"combiner": "count"}, "use it as the reducer"),
        ({"combiner": "mean"}, "use it as the reducer"),
        ({"combiner": "sum", "order": abs}, "order"),
        ({"combiner": "sum", "reducer": "count"}, "combines by itself"),
        ({"sort": True, "partitioner": max}, "partitioner"),
    ],
    ids=str,
)
def test_arguments_that_are_misspelt_out_of_range_or_at_odds(refused, changes, expected):
    assert expected in refused(fs.ConfigError, **changes)


@pytest.mark.parametrize("changes", [{"combiner": "sum"}, {"reducer": "sum"}, {"mapper": str}])
def test_a_join_takes_no_combiner_or_common_mapper(refused, changes):
    sides = [(fs.read("words.txt"), lambda line: [(line, 1)])] * 2
    assert "join" in refused(fs.ConfigError, **{"source": sides, "mapper": None, **changes})


def test_a_list_of_other_pairs_is_not_a_join():
    assert list(fs.mapreduce([([2], len), ([1], max)])) == [([1], max), ([2], len)]


@pytest.mark.parametrize("source", ["words.txt", b"words.txt", Path("words.txt"), {"ab": 1}])
def test_a_source_that_would_be_iterated_by_mistake(refused, source):
    assert "a source cannot be" in refused(TypeError, source=source)


@pytest.mark.parametrize("output", ["words.txt", "folder/"])
def test_an_existing_output(refused, output):
    os.makedirs("folder/kept")
    assert "overwrite=True" in refused(FileExistsError, output=output)
    assert os.listdir("folder") == ["kept"]
    assert Path("words.txt").read_text().endswith("last\n")


def test_a_combiner_that_changes_the_key(refused):
    message = refused(fs.RecordError, combiner=lambda key, _: [(key.upper(), 1)])
    assert "'a' into 'A'" in message


@pytest.mark.parametrize(
    "reducer",
    [lambda k, v: sum(v), lambda k, v: (k, sum(v)), lambda k, v: k, lambda k, v: {k: 1}],
    ids=["number", "pair", "str", "dict"],
)
def test_a_reducer_that_returns_one_record(refused, reducer):
    assert "must yield its records" in refused(fs.RecordError, reducer=reducer)


@pytest.mark.parametrize("output", ["out/", "out.txt"])
@pytest.mark.parametrize("key", ["z\tz", "z\nz"])
def test_a_record_that_lines_cannot_hold(refused, output, key):
    assert "jsonl" in refused(fs.ShuffleError, mapper=at_the_end([(key, 1)]), output=output)


def test_values_that_cannot_be_summed(refused):
    message = refused(TypeError, mapper=at_the_end([("key", "12")]), reducer="sum")
    assert "str" in message
    assert "line 1000" in message


def test_scratch_space_that_cannot_be_made(refused):
    assert "`tmp`" in refused(fs.ScratchError, tmp="words.txt/below")
