"""Map outputs shrink as reducers finish, and no answer changes for it."""

import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster_jobs import is_first
from dask_cluster import wait_until

import fastshuffle as fs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has fallocate")
LINES, FILLER = 3000, "x" * 8000


@pytest.fixture
def run(tmp_path, scratch):
    path = tmp_path / "numbers.txt"
    path.write_text("".join(f"{number:04}\n" for number in range(LINES)))

    def job(mapper, reducer, source=None, **options):
        options |= {"workers": 1, "split_size": 5000, "partitions": 8, "tmp": scratch}
        with fs.mapreduce(source or fs.read(path), mapper, reducer, **options) as result:
            assert sorted(result) == list(range(LINES))
            return result.counters

    return job


def steadily(line):
    yield int(line), (int(line), FILLER)


def randomly(line):
    yield random.random(), (int(line), FILLER)


def numbers(values):
    return [number for number, filler in values if filler == FILLER]


def kept_shares(scratch):
    stats = [path.stat() for path in scratch.glob("*/map-*")]
    return [stat.st_blocks * 512 / stat.st_size for stat in stats]


@pytest.mark.parametrize("options", [{}, {"sort": True}, {"transport": "http"}], ids=str)
def test_map_outputs_shrink_before_the_last_reducer_ends(run, scratch, options):
    def reducer(key, values):
        if fs.task().partition == 7:
            wait_until(lambda: sum(kept_shares(scratch)) < len(kept_shares(scratch)) / 2, 30)
            fs.task().count("SAW_IT")
        return numbers(values)

    counters = run(steadily, reducer, **options)
    assert counters["SAW_IT"] and not counters["RERUN_MAPS"]


@pytest.mark.parametrize(("mapper", "reruns"), [(steadily, 1), (randomly, 3)])
def test_freed_outputs_are_made_again_only_if_finished_reducers_must_run_again(
    run, scratch, tmp_path, mapper, reruns
):
    def reducer(key, values):
        if fs.task().partition == 5 and is_first(tmp_path / "harmed"):
            wait_until(lambda: max(kept_shares(scratch)) < 0.9, 30)
            os.unlink(next(scratch.glob("*/map-*")))
        return numbers(values)

    counters = run(mapper, reducer, max_attempts=2)
    assert (counters["MAP_TASKS"], counters["RERUN_MAPS"]) == (3, reruns)


def test_the_output_of_a_map_that_cannot_run_again_stays_whole(run, scratch, tmp_path):
    def reducer(key, values):
        if fs.task().partition == 7 and is_first(tmp_path / "looked"):
            time.sleep(0.5)
            fs.task().count("WHOLE", min(kept_shares(scratch)) >= 1)
        return numbers(values)

    lines = tmp_path / "pipe"
    os.mkfifo(lines)
    with ThreadPoolExecutor() as pool:
        pool.submit(lines.write_text, (tmp_path / "numbers.txt").read_text())
        assert run(steadily, reducer, fs.read(lines))["WHOLE"]
