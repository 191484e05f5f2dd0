"""A `Result`: its lifetime, its output, and Hadoop's counters."""

import os
import time

import pytest

import fastshuffle as fs

PAIRS = [(f"{number % 100:03}", 1) for number in range(3000)]


@pytest.fixture
def run(tmp_path, scratch):
    (path := tmp_path / "keys.txt").write_text("".join(f"{key}\n" for key, _ in PAIRS))

    def run(reducer=None, **options):
        options = {"workers": 0, "partitions": 4, "split_size": 4000, "tmp": scratch, **options}
        return fs.mapreduce(fs.read(path), lambda key: [(key, 1)], reducer, **options)

    return run


@pytest.mark.parametrize("workers", [0, 2])
def test_the_counters_of_a_plain_job(run, workers):
    counters = run(lambda key, _: [key, key], workers=workers).counters
    expected = {
        "MAP_TASKS": 3,
        "MAP_INPUT_RECORDS": 3000,
        "MAP_OUTPUT_RECORDS": 3000,
        "MAP_OUTPUT_BYTES": 3000 * (5 + 2),
        "COMBINE_INPUT_RECORDS": 0,
        "COMBINE_OUTPUT_RECORDS": 0,
        "SPILLS": 3,
        "SPILLED_RECORDS": 2 * 3000,
        "MERGE_PASSES": 0,
        "SHUFFLED_MAPS": 3 * 4,
        "MERGED_MAP_OUTPUTS": 3 * 4,
        "FAILED_SHUFFLE": 0,
        "REDUCE_INPUT_GROUPS": 100,
        "REDUCE_INPUT_RECORDS": 3000,
        "REDUCE_OUTPUT_RECORDS": 200,
    }
    assert {name: counters[name] for name in expected} == expected
    assert counters["REDUCE_SHUFFLE_BYTES"] == counters["MAP_OUTPUT_MATERIALIZED_BYTES"]
    assert counters["MAP_OUTPUT_MATERIALIZED_BYTES"] > counters["MAP_OUTPUT_BYTES"]


@pytest.mark.parametrize("sort_buffer", ["8KB", "1MB"])
@pytest.mark.parametrize("combiner", ["sum", lambda key, values: [(key, sum(values))]])
def test_the_combiners_counters_account_for_every_record(run, combiner, sort_buffer):
    options = {"combiner": combiner, "sort_buffer": sort_buffer, "min_spills_for_combine": 1}
    counters = run(lambda key, _: [key], **options).counters
    combined_away = counters["COMBINE_INPUT_RECORDS"] - counters["COMBINE_OUTPUT_RECORDS"]
    assert counters["MAP_OUTPUT_RECORDS"] == 3000
    assert counters["REDUCE_INPUT_RECORDS"] == 3000 - combined_away == 3 * 100


def test_extra_passes_and_compression_show_in_the_counters(run):
    wide, narrow = (run(sort_buffer="2KB", merge_factor=width).counters for width in (100, 2))
    assert wide["MERGE_PASSES"] == 3 < narrow["MERGE_PASSES"]
    assert 2 * 3000 < wide["SPILLED_RECORDS"] < narrow["SPILLED_RECORDS"]
    packed = run(codec="zstd").counters
    assert packed["MAP_OUTPUT_MATERIALIZED_BYTES"] < packed["MAP_OUTPUT_BYTES"] / 2


def test_a_result_is_read_any_number_of_times_until_it_is_closed(run, scratch):
    with run() as result:
        assert list(result) == list(result)
        assert sorted(result) == sorted(PAIRS)
        assert all(path.stat().st_mode & 0o077 == 0 for path in scratch.rglob("*"))
    assert not os.listdir(scratch)
    with pytest.raises(fs.ClosedError):
        list(result)


def test_a_dropped_result_lasts_as_long_as_its_iterator(run, scratch):
    records = iter(run())
    assert len(list(records)) == len(PAIRS)
    del records
    assert not os.listdir(scratch)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_folder_has_a_part_for_each_partition(run, tmp_path, workers):
    partitioner = {"partitioner": lambda key, _: 2 * (int(key) >= 98), "workers": workers}
    run("count", output=f"{tmp_path}/out/", **partitioner)
    files = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert files == {
        "part-00000": "".join(f"{key:03}\t30\n" for key in range(98)),
        "part-00001": "",
        "part-00002": "098\t30\n099\t30\n",
        "part-00003": "",
        "_SUCCESS": "",
    }


@pytest.mark.parametrize("workers", [0, 2])
def test_one_file_holds_the_records_in_the_results_order(run, tmp_path, workers):
    (path := tmp_path / "out.txt").write_text("old")
    run("count", output=path, overwrite=True, workers=workers)
    assert path.read_text() == "".join(f"{key}\t{count}\n" for key, count in run("count"))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_large_group_that_a_reducer_yields_is_streamed(tmp_path, scratch, workers):
    options = {"workers": workers, "tmp": scratch}
    expected = list(range(60_000))
    pairs = [("key", number) for number in expected]
    with fs.mapreduce(pairs, None, lambda *group: [group], **options) as result:
        ((_, values),) = result
        assert not isinstance(values, list)
        assert values == expected
        path = tmp_path / "out.jsonl"
        again = fs.mapreduce(result, None, lambda _, lists: lists, output=path, **options)
        assert list(again) == [expected]
    with pytest.raises(fs.ClosedError):
        list(values)


@pytest.mark.parametrize("name", ["out.txt", "out.csv", "out.csv.gz"])
def test_parts_are_joined_while_the_last_reducer_runs(tmp_path, name):
    def reducer(key, values):
        row = {"a": str(key), "b": "x"} if key < 500 else {"b": "x", "a": str(key)}
        deadline = time.monotonic() + 30
        while key == 999 and len(list(tmp_path.glob(".fastshuffle-*/*"))) > 2:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        yield row if "csv" in name else str(key)

    pairs = [(key, None) for key in range(1000)]
    options = {"partitioner": lambda key, _: key // 125, "partitions": 8, "workers": 2}
    result = fs.mapreduce(pairs, reducer=reducer, output=tmp_path / name, **options)
    keys = [row["a"] if "csv" in name else row for row in result]
    assert keys == list(map(str, range(1000)))
