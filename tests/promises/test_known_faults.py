"""Faults that users of other shuffles have met, each on the smallest input that shows it."""

import pytest
from programs import run_code, run_python, run_within

import fastshuffle as fs

both_places = pytest.mark.parametrize("workers", [0, 2])


def test_writers_with_different_hash_seeds_agree_on_partitions(tmp_path):
    code = """
        import sys, fastshuffle as fs
        with fs.Writer(sys.argv[1], 16) as writer:
            writer.extend([("x", 1), (None, 1), ((None, 1), 1)])
    """
    paths = [tmp_path / seed for seed in "12"]
    for path in paths:
        run_code(code, path, env={"PYTHONHASHSEED": path.name})
    groups = [group for n in range(16) for group in fs.Reader(paths, n).groups()]
    assert len(groups) == 3
    assert dict(groups) == {"x": [1, 1], None: [1, 1], (None, 1): [1, 1]}


@pytest.mark.parametrize("partitions", range(1, 9))
def test_an_int_joins_an_equal_float(partitions):
    sides = [(fs.mapreduce([pair]), lambda pair: [pair]) for pair in [(1, "a"), (1.0, "b")]]
    joined = fs.mapreduce(sides, reducer=lambda *group: [group], partitions=partitions)
    assert list(joined) == [(1, ["a"], ["b"])]


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "en_US.UTF-8"])
def test_order_ignores_the_locale(locale):
    code = """
        import contextlib, locale, fastshuffle as fs
        with contextlib.suppress(locale.Error):
            locale.setlocale(locale.LC_ALL, "")
        print(*fs.reduce("a A a B".split(), "count", key=str))
    """
    env = {"LC_ALL": locale}
    assert run_code(code, env=env) == "('A', 1) ('B', 1) ('a', 2)\n"
    done = run_python("-m", "fastshuffle", "sort", input="a\nA\na\nB\n", env=env)
    assert done.stdout == "A\nB\na\na\n"


def test_separate_nans_are_one_key():
    keys = [float("nan"), 3.0, float("nan")]
    for items in [(key, 1) for key in keys], fs.Columns(keys, 1):
        assert repr(list(fs.reduce(items, "count"))) == "[(3.0, 1), (nan, 2)]"


def test_numbers_sort_as_numbers_across_parts(tmp_path):
    pairs = [(key, "") for key in (10, 9, -1, 100)]
    fs.mapreduce(pairs, sort=True, partitions=3, output=f"{tmp_path}/out/")
    parts = sorted(tmp_path.glob("out/part-*"))
    assert len(parts) == 3
    assert "".join(part.read_text() for part in parts).split() == ["-1", "9", "10", "100"]


@both_places
def test_partial_counts_are_added_and_not_counted(tmp_path, workers):
    (tmp_path / "input").write_text("a\n" * 4)
    source, mapper = fs.read(tmp_path / "input"), lambda line: [(line, "")]
    result = fs.mapreduce(source, mapper, "count", split_size=4, workers=workers)
    assert (list(result), result.counters["MAP_TASKS"]) == ([("a", 4)], 2)
    with pytest.raises(fs.ConfigError, match="cannot be a combiner"):
        fs.mapreduce(source, mapper, combiner="count")


def test_an_accumulator_changed_in_place_is_not_shared():
    start = []
    pairs = [("a", start), ("b", start), ("a", [1]), ("b", [2])]
    assert dict(fs.reduce(pairs, list.__iadd__)) == {"a": [1], "b": [2]}
    assert start == []


def test_values_can_be_looped_over_twice():
    def reducer(_, values):
        yield sum(values), sum(1 for _ in values)

    assert list(fs.mapreduce([("k", 2), ("k", 4)], None, reducer)) == [(6, 2)]


def test_three_times_the_budget_goes_through_two_workers(tmp_path, scratch):
    code = """
        import sys, fastshuffle as fs

        def mapper(thousand):
            return [((thousand * 1000 + n) * 7919 % 50_000, "x" * 1000) for n in range(1000)]

        def reducer(key, values):
            yield sum(map(len, values))

        settings = dict(memory="64MB", workers=2, tmp=sys.argv[1])
        print(sum(fs.mapreduce(range(200), mapper, reducer, **settings)))
    """
    assert run_within(64, tmp_path, code, scratch) == "200000000\n"


def test_a_line_far_larger_than_the_sort_buffer_goes_through(tmp_path, scratch):
    lines = ["c", "b" * (8 << 20), "a"]
    (tmp_path / "input").write_text("\n".join(lines))
    with fs.sort(fs.read(tmp_path / "input"), sort_buffer="1MB", tmp=scratch) as result:
        assert list(result) == lines[::-1]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_tiny_splits_keep_no_byte_order_mark(tmp_path, encoding):
    (tmp_path / "input").write_text("é\nb\n", encoding)
    source = fs.read(tmp_path / "input", encoding=encoding.removesuffix("-sig"))
    assert list(fs.sort(source, split_size=3, workers=0)) == ["b", "é"]


def test_a_quoted_newline_ends_no_record(tmp_path):
    (tmp_path / "input.csv").write_text('1,"x\ny"\n2,z\n')
    source = fs.read(tmp_path / "input.csv", header=False)
    assert list(fs.sort(source, split_size=3, workers=0)) == [("1", "x\ny"), ("2", "z")]
