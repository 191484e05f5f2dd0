"""Bags give the same groups with and without the backend, on every scheduler."""

import gc
import os
import random
import subprocess
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from operator import itemgetter
from pathlib import Path
from xml.etree import ElementTree

import dask
import dask.bag as db
import pytest
from dask_cluster import ROOT, DaskCluster
from engine_programs import KEYS, Odd, concatenated, last_digits, random_pairs

from fastshuffle import ConfigError
from fastshuffle.backends import dask as backend

BUDGETS = [{}, {"memory": "1MB", "sort_buffer": "32KB", "merge_factor": 2, "codec": "lz4"}]
# Dask's tests that cannot apply. docs/backends.md gives the reasons.
NOT_FOR_US = ["test_temporary_directory", "test_from_url", "test_from_s3"]


@pytest.fixture(scope="module")
def schedulers(tmp_path_factory):
    with (
        ProcessPoolExecutor(2, get_context("spawn")) as pool,
        DaskCluster(tmp_path_factory.mktemp("cluster")) as cluster,
    ):
        cluster.grow_to(2)
        yield {
            "threads": {"scheduler": "threads"},
            "processes": {"scheduler": "processes", "pool": pool},
            "cluster": {"scheduler": cluster.client},
        }


def files_in(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file()]


def by_key(groups, ordered=True):
    found = {key: values if ordered else sorted(map(repr, values)) for key, values in groups}
    assert len(found) == len(groups)
    assert all(type(values) is list for _, values in groups)
    return found


def random_program(rng, kind):
    """Return a function that builds a grouped bag, given the shuffle method."""
    count = rng.choice([0, 30, 2000, 9000 if kind == "int" else 500])
    pairs = random_pairs(rng, kind, count)
    maps, grouper = rng.choice([1, 2, 7]), rng.choice([itemgetter(0), last_digits])
    options = {"npartitions": rng.choice([None, 1, 3]), "max_branch": rng.choice([None, 2, 3])}
    regroup = rng.random() < 0.3

    def build(shuffle):
        bag = db.from_sequence(pairs, npartitions=maps)
        if regroup:
            bag = bag.groupby(last_digits, shuffle=shuffle, **options).pluck(1).flatten()
        return bag.groupby(grouper, shuffle=shuffle, **options)

    return build, not regroup


@pytest.mark.parametrize("scheduler", ["threads", "processes", "cluster"])
@pytest.mark.parametrize("kind", KEYS)
def test_random_programs(schedulers, tmp_path, scheduler, kind):
    rng = random.Random(f"{kind} {scheduler}")
    build, ordered = random_program(rng, kind)
    # Dask's own disk method turns tuples into lists, so its other one is the reference.
    expected = by_key(build("tasks").compute(scheduler="sync"), ordered)
    for shuffle, budget in zip(["disk", "tasks"], rng.sample(BUDGETS, 2), strict=True):
        partitions = build(shuffle).npartitions
        with backend.install(tmp=tmp_path, **budget):
            bag = build(shuffle)
        assert bag.name.startswith("fastshuffle-")
        assert bag.npartitions == partitions
        assert by_key(bag.compute(**schedulers[scheduler]), ordered) == expected


@pytest.mark.parametrize("scheduler", ["threads", "processes", "cluster"])
@pytest.mark.parametrize("shuffle", ["disk", "tasks"])
def test_many_keys_twice(schedulers, tmp_path, scheduler, shuffle):
    with backend.install(tmp=tmp_path, **BUDGETS[1]):
        bag = db.range(24_000, 2).groupby(lambda n: (None, f"{n % 9000}"), shuffle=shuffle)
    first, second = (bag.compute(**schedulers[scheduler]) for _ in range(2))
    # The order of groups follows the hash seed, which these workers do not share.
    assert first == second if scheduler == "threads" else dict(first) == dict(second)
    assert by_key(first) == {(None, f"{n}"): list(range(n, 24_000, 9000)) for n in range(9000)}
    if (scheduler, shuffle) != ("cluster", "disk"):
        assert not files_in(tmp_path)


@pytest.mark.parametrize("scheduler", ["threads", "processes", "cluster"])
def test_maps_with_many_keys_meet_maps_with_few(schedulers, tmp_path, scheduler):
    class Local(int):
        """Only after a map's first records, where it cannot keep the map from sorting."""

    many, late = range(3000), [Odd(1), Odd(2), Odd(1), 1.0, *[7] * 500]
    keys = [many, [7, 8] * 2000, [*many, *late], [Odd(1), 7], [], many, [Odd(2), *many]]
    pairs = [
        [(key, Local(at) if key == 2999 else at, "x" * 3000 * (key == 7)) for key in each]
        for at, each in enumerate(keys)
    ]
    expected = {}
    for pair in chain(*pairs):
        expected.setdefault(pair[0], []).append(pair)
    with backend.install(tmp=tmp_path, memory="1MB"):
        source = db.from_sequence(pairs, npartitions=len(pairs)).flatten()
        bag = source.groupby(0, npartitions=3, shuffle="disk")
    found = by_key(bag.compute(**schedulers[scheduler]))
    assert found == expected
    assert type(found[2999][0][1]) is Local

    writes = sorted(key for key in bag.dask if key[0].startswith("fastshuffle-write"))
    kinds = [getattr(each, "is_sorted", None) for each in dask.get(bag.dask, writes)]
    assert kinds == [True, False, True, None, None, True, False]


MANY_THREADS = """
import resource, sys, threading
import dask.bag as db
from fastshuffle.backends import dask as backend

resource.setrlimit(resource.RLIMIT_NOFILE, (96, 96))
backend.install(tmp=sys.argv[1], memory="4MB")
all_merging = threading.Barrier(8)

def records(number):
    return [(n, f"{n:1200}") for n in range(4000)]

def count(groups):
    groups = iter(groups)
    first = next(groups)
    all_merging.wait(60)
    return [len(first[1]) + sum(len(values) for _, values in groups)]

bag = db.range(16, npartitions=16).map(records).flatten().groupby(0, npartitions=8)
print(sum(bag.map_partitions(count).compute(scheduler="threads", num_workers=8)))
"""


def test_threads_share_the_limit_on_open_files(tmp_path):
    command = [sys.executable, "-c", MANY_THREADS, tmp_path]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "64000\n"


def test_a_list_is_no_key_even_after_many_others():
    with backend.install(memory="1MB"):
        bag = db.from_sequence([*range(3000), [1]], npartitions=1).groupby(
            lambda n: n, npartitions=2
        )
    with pytest.raises(TypeError, match="unhashable"):
        bag.compute(scheduler="sync")


@pytest.mark.parametrize("scheduler", ["threads", "processes", "cluster"])
@pytest.mark.parametrize(
    "options", [{}, {"split_every": 2}, {"initial": (), "combine_initial": ()}]
)
def test_foldby_is_unchanged(schedulers, scheduler, options):
    pairs = random_pairs(random.Random(scheduler), "mixed", 500)
    bag = db.from_sequence(pairs, npartitions=5)
    expected = bag.foldby(0, concatenated, **options).compute(scheduler="sync")
    with backend.install():
        folded = bag.foldby(0, concatenated, **options)
    assert ("merge_folds" in str(dict(folded.dask))) == ("initial" not in options)
    assert folded.compute(**schedulers[scheduler]) == expected


def test_files_are_in_dasks_folder_and_go_after_an_error(tmp_path):
    def fail(group):
        raise LookupError(len(files_in(tmp_path)))

    with backend.install(), dask.config.set(temporary_directory=str(tmp_path)):
        bag = db.range(200_000, 2).groupby(lambda n: n % 5).map(fail)
        with pytest.raises(LookupError, match="2"):
            bag.compute(scheduler="sync")
    gc.collect()
    assert not files_in(tmp_path)


@pytest.mark.parametrize("shuffle", ["disk", "tasks"])
def test_a_partition_serves_as_a_list(shuffle):
    def use(part):
        return [(len(list(iter(part))), sum(1 for _ in part), len(part), part[0], part[1:] == [])]

    with backend.install():
        bag = db.range(3, 1).groupby(lambda n: "k", shuffle=shuffle)
    assert bag.map_partitions(use).compute(scheduler="sync") == [(1, 1, 1, ("k", [0, 1, 2]), True)]


def test_a_partition_of_large_records_is_never_whole_in_memory():
    with backend.install(memory="4MB"):
        bag = db.range(3000, 2).map(lambda n: (n, f"{n:020000}")).groupby(0, npartitions=1)
    bag.take(1, compute=False).compute(scheduler="sync")  # Imports are not to be counted.
    tracemalloc.start()
    try:
        assert bag.pluck(0).count().compute(scheduler="sync") == 3000
        assert tracemalloc.get_traced_memory()[1] < 15 << 20
    finally:
        tracemalloc.stop()


def test_equal_keys_of_unlike_types_meet():
    keys = [1, 1.0, True, (2, 0.0), (2.0, -0.0), Odd(1), Odd(1), Odd(2)]
    with backend.install():
        bag = db.from_sequence(keys, npartitions=8).groupby(lambda key: key)
    found = {repr(key): len(values) for key, values in bag.compute(scheduler="sync")}
    assert found == {"1": 3, "(2, 0.0)": 2, "Odd(1)": 2, "Odd(2)": 1}


def test_threads_pass_on_records_that_cannot_be_pickled():
    lock = threading.Lock()
    with backend.install(**BUDGETS[1]):
        bag = db.range(20_000, 2).map(lambda n: (n % 2, lock)).groupby(0, shuffle="tasks")
    assert dict(bag.compute(scheduler="threads"))[1] == [(1, lock)] * 10_000


def test_classes_of_a_function_come_back(schedulers):
    class Local:
        def __init__(self, number):
            self.number = number

    with backend.install(**BUDGETS[1]):
        bag = db.range(10_000, 2).map(Local).groupby(lambda item: item.number % 2, npartitions=1)
    groups = dict(bag.compute(**schedulers["processes"]))
    assert [item.number for item in groups[1]] == list(range(1, 10_000, 2))
    assert set(map(type, groups[1])) == {Local}


def is_installed():
    return db.range(4, 2).groupby(bool, shuffle="tasks").name.startswith("fastshuffle-")


def test_installing_nests_and_repeats():
    original = db.core.groupby_disk
    with backend.install():
        with backend.install(memory="8MB"):
            assert is_installed()
        assert is_installed()
    assert not is_installed()
    backend.install()
    backend.install()
    backend.uninstall()
    backend.uninstall()
    with pytest.raises(ConfigError, match="memory"):
        backend.install(memroy="1GB")
    assert db.core.groupby_disk is original


def test_an_engine_that_has_changed_is_left_alone(monkeypatch):
    monkeypatch.setattr(db.core, "groupby_disk", lambda bag, grouper, novelty: None)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        backend.install()
        with backend.install():
            assert not is_installed()
        backend.uninstall()
    assert [(each.filename, "groupby_disk" in str(each.message)) for each in said] == [
        (__file__, True)
    ]


def run_dasks_tests(folder, *selection):
    """Return the names of the tests that ran, and of those in which our tasks' graph was built."""
    report = folder / "report.xml"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "dask_bag_plugin", "-p"]
    command += ["no:cacheprovider", f"--junitxml={report}", "--pyargs", *selection]
    path = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    environment = {**os.environ, "PYTHONPATH": path, "TMPDIR": str(folder)}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
    cases = list(ElementTree.parse(report).iter("testcase"))
    return cases, [case.get("name") for case in cases if case.find(".//property") is not None]


def test_dasks_own_bag_tests(tmp_path):
    skipped = " or ".join(NOT_FOR_US)
    cases, ours = run_dasks_tests(tmp_path, "dask.bag.tests.test_bag", "-k", f"not ({skipped})")
    assert len(cases) > 150
    assert len(ours) > 20
    assert {"test_groupby", "test_groupby_tasks", "test_repeated_groupby"} <= set(ours)
