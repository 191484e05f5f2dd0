"""Word count over real text equals `collections.Counter`."""

import gzip
import sysconfig
from collections import Counter
from pathlib import Path

import pytest

import fastshuffle as fs

DICTIONARY = Path("/usr/share/dictd/gcide.dict.dz")


def counted(paths):
    counts = Counter()
    for path in paths:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            for line in file:
                counts.update(line.split())
    return paths, counts


@pytest.fixture(scope="module")
def dictionary(require, tmp_path_factory):
    require(DICTIONARY.exists(), "Debian's dict-gcide")
    path = tmp_path_factory.mktemp("dictionary") / "gcide.txt"
    path.write_bytes(gzip.decompress(DICTIONARY.read_bytes()))
    yield counted([path])
    path.unlink()


@pytest.fixture(scope="module")
def library():
    return counted(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))


def check(corpus, reducer, workers, small_buffer, scratch):
    paths, expected = corpus
    with fs.mapreduce(
        fs.read(paths, errors="replace"),
        lambda line: [(word, 1) for word in line.split()],
        reducer,
        workers=workers,
        sort_buffer=small_buffer or "256MB",
        memory="1GB",
        tmp=scratch,
    ) as result:
        assert sorted(result) == sorted(expected.items())
    counters = result.counters
    assert counters["MAP_OUTPUT_RECORDS"] == expected.total()
    if small_buffer:
        assert counters["SPILLS"] >= 200
    else:
        assert counters["SPILLS"] == counters["MAP_TASKS"]


@pytest.mark.parametrize("workers", [0, 1, 2])
@pytest.mark.parametrize("small_buffer", [None, "32KB"], ids=["one spill", "hundreds"])
def test_pythons_library(library, workers, small_buffer, scratch):
    check(library, "sum", workers, small_buffer, scratch)


def test_pythons_library_with_a_reducer_in_python(library, scratch):
    check(library, lambda word, ones: [(word, sum(ones))], 2, "32KB", scratch)


@pytest.mark.parametrize(
    ("workers", "small_buffer"),
    [
        (0, None),
        (2, "256KB"),
        *(
            pytest.param(*each, marks=pytest.mark.long)
            for each in [(1, None), (2, None), (0, "256KB"), (1, "256KB")]
        ),
    ],
)
def test_a_dictionary(dictionary, workers, small_buffer, scratch):
    check(dictionary, "sum", workers, small_buffer, scratch)


def test_the_dictionarys_stray_bytes_are_found(dictionary, scratch):
    (path,), _ = dictionary
    text = path.read_text(errors="replace")
    line = text.count("\n", 0, text.index("\N{REPLACEMENT CHARACTER}")) + 1
    with pytest.raises(fs.InputError, match=rf"gcide.txt.*\b{line}\b.*errors="):
        fs.mapreduce(fs.read(path), lambda _: [], workers=0, split_size="1MB", tmp=scratch)
