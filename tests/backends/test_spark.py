"""RDD programs give the same partitions with and without the backend, on a real local Spark."""

import doctest
import os
import random
import shutil
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cmp_to_key
from itertools import product
from operator import add
from pathlib import Path

import numpy
import psutil
import pyspark
import pytest
from engine_programs import KEYS, ORDERED_KEYS, concatenated, random_pairs
from py4j.protocol import Py4JJavaError
from pyspark.resultiterable import ResultIterable
from spark_settings import on_loopback

from fastshuffle._core.buckets import BySparkHash
from fastshuffle.backends import spark as backend
from fastshuffle.backends import spark_tasks

ROOT = Path(__file__).resolve().parents[2]
TINY = {"memory": "1MB", "sort_buffer": "32KB", "merge_factor": 2}


@pytest.fixture(scope="module")
def sc(require, tmp_path_factory):
    require(shutil.which("java"), "java")
    folder = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYTHONHASHSEED", "0")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), str(ROOT / "tests")]))
        # The doctests expect four cores.
        conf = on_loopback(folder)
        with pyspark.SparkContext("local[4]", "tests", conf=conf) as context:
            context.setCheckpointDir(str(folder / "checkpoints"))
            yield context
            assert not list(folder.rglob("fastshuffle-scratch-*/*"))


def plain(value):
    if isinstance(value, ResultIterable):
        assert len(value) == len(list(value))
        return list(value)
    return tuple(map(plain, value)) if type(value) is tuple else value


def outcome(rdd, ordered):
    parts = [[repr(plain(item)) for item in part] for part in rdd.glom().collect()]
    return [part if ordered else sorted(part) for part in parts], rdd.partitioner is None


# Each takes two RDDs of pairs and a number of partitions, or None.
STEPS = {
    "groupByKey": lambda a, b, n: a.groupByKey(n),
    "groupBy": lambda a, b, n: a.groupBy(lambda pair: pair[0], n, lambda key: -len(repr(key))),
    "reduceByKey": lambda a, b, n: a.mapValues(repr).reduceByKey(add, n),
    "combineByKey": lambda a, b, n: a.combineByKey(
        lambda value: [value], lambda values, value: values.append(value) or values, concatenated, n
    ),
    "aggregateByKey": lambda a, b, n: a.aggregateByKey(0, lambda count, _: count + 1, add, n),
    "distinct": lambda a, b, n: a.keys().distinct(n),
    "join": lambda a, b, n: a.join(b, n),
    "leftOuterJoin": lambda a, b, n: a.map(lambda pair: [*pair, 0]).leftOuterJoin(b, n),
    "rightOuterJoin": lambda a, b, n: a.partitionBy(2).rightOuterJoin(b, n),
    "fullOuterJoin": lambda a, b, n: a.partitionBy(3).fullOuterJoin(b.partitionBy(3), n),
    "groupWith": lambda a, b, n: b.groupWith(a, b),
    "regroup": lambda a, b, n: a.partitionBy(2).groupByKey(2).mapValues(len).reduceByKey(add, 2),
}
ORDERED_STEPS = {
    "partitionBy": lambda a, b, n: a.partitionBy(n),
    "sortByKey": lambda a, b, n: a.sortByKey(True, n),
    "descending": lambda a, b, n: a.sortByKey(False, n),
    "sortBy": lambda a, b, n: a.sortBy(lambda pair: (len(repr(pair[1])), pair[0]), n != 3, n),
    "within": lambda a, b, n: a.repartitionAndSortWithinPartitions(
        n, ascending=False, keyfunc=lambda key: len(repr(key))
    ),
}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 12))]
)
@pytest.mark.parametrize("step", [*STEPS, *ORDERED_STEPS])
def test_random_programs(sc, step, seed):
    rng = random.Random(f"{step} {seed}")
    ordered = step in ORDERED_STEPS
    kind = rng.choice([*ORDERED_KEYS] if ordered else [*KEYS, "mixed", "mixed"])
    count = rng.choice([0, 40, 3000, 30_000]) if seed else 20_000
    left = sc.parallelize(random_pairs(rng, kind, count), rng.choice([1, 2, 3]))
    right = sc.parallelize(random_pairs(rng, kind, 8), rng.choice([1, 2]))
    partitions = rng.choice([None, 1, 2, 3])
    program = {**STEPS, **ORDERED_STEPS}[step]
    expected = outcome(program(left, right, partitions), ordered)
    for budget in ({}, TINY):
        with backend.install(**budget):
            assert outcome(program(left, right, partitions), ordered) == expected


def test_placement_is_sparks(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    keys = [KEYS["mixed"](n) for n in range(500)] + [-1, (), (-1, (-2, None)), pyspark.Row(a=1)]
    for partitions in (1, 7, 200):
        expected = [pyspark.core.rdd.portable_hash(key) % partitions for key in keys]
        assert list(map(BySparkHash(partitions), keys)) == expected


def test_a_sorted_rdd_is_placed_as_sparks_with_or_without_a_count(sc, monkeypatch):
    pairs = sc.range(3000, numSlices=2).map(lambda n: (n * 7919 % 3001, n))
    expected = outcome(pairs.sortByKey(numPartitions=3), True)
    monkeypatch.setattr(backend, "_MAX_SAMPLE_CANDIDATES", 0)
    with backend.install():
        ordered = pairs.sortByKey(numPartitions=3)
    assert outcome(ordered, True) == expected
    assert ordered.lookup(7919 * 2999 % 3001) == [2999]


@pytest.mark.parametrize("use_unicode", [True, False])
def test_text_of_any_length_is_read_whole(sc, tmp_path, use_unicode):
    rng = random.Random(1)
    lines = [rng.choice("aé\0😀") * rng.choice([0, 1, 70, 300]) for _ in range(5000)]
    lines.insert(2000, "long" * 50_000)
    (tmp_path / "text").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    with backend.install():
        found = sc.textFile(str(tmp_path / "text"), 2, use_unicode).sortBy(len).collect()
    assert found == sorted(lines if use_unicode else map(str.encode, lines), key=len)


def test_sort_keys_need_not_be_picklable(sc):
    pairs = sc.range(9000, numSlices=1).map(lambda n: (n, n))
    with backend.install():
        ordered = pairs.sortByKey(keyfunc=lambda key: cmp_to_key(lambda a, b: b - a)(key))
    assert ordered.keys().collect() == list(range(8999, -1, -1))


def test_aligned_rdds_are_not_shuffled_again(sc):
    with backend.install():
        pairs = sc.parallelize([(1, 2)], 2).partitionBy(2)
        result = pairs.join(pairs.mapValues(str)).groupByKey()
    assert result.toDebugString().count(b"ShuffledRDD") == 2  # The same one, once for each side.
    assert result.mapValues(list).lookup(1) == [[(2, "2")]]


def test_spills_show_in_sparks_metrics(sc):
    def spilled():
        sc._jsc.sc().listenerBus().waitUntilEmpty()
        store = sc._jsc.sc().statusStore()
        job = sc.statusTracker().getJobInfo(max(sc.statusTracker().getJobIdsForGroup()))
        stage = store.lastStageAttempt(max(job.stageIds))
        return stage.memoryBytesSpilled(), stage.diskBytesSpilled()

    pairs = sc.range(100_000, numSlices=1).map(lambda n: (n % 2, f"{n:020}"))
    with backend.install():
        pairs.groupByKey().count()
    assert spilled() == (0, 0)
    with backend.install(**TINY):
        assert len(pairs.groupByKey().cache().first()[1]) == 50_000
    assert min(spilled()) > 2_000_000


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (lambda rdd: rdd.reduceByKey(lambda *_: next(iter([]))), "StopIteration"),
        (lambda rdd: rdd.sortBy(lambda _: next(iter([]))), "StopIteration"),
        (lambda rdd: rdd.partitionBy(2, lambda _: next(iter([]))), "StopIteration"),
        (lambda rdd: rdd.map(lambda pair: ([1], 1)).groupByKey(), "unhashable"),
    ],
)
def test_errors_fail_the_job(sc, program, message):
    with backend.install(), pytest.raises(Py4JJavaError, match=message):
        program(sc.parallelize([(1, 1), (1, 2)], 1)).collect()


def worker_growth_mib(call, mark):
    """Return what `call` does, and the most that a Python worker was above Spark's own daemon."""
    most_bytes = 0
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(call)
        while wait([outcome], 0.01).not_done:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if (daemon := process.parent()).environ().get("BUDGET_TEST") == mark:
                        grown = process.memory_info().rss - daemon.memory_info().rss
                        most_bytes = max(most_bytes, grown)
    return outcome.result(), most_bytes / 2**20


# Each takes pairs with distinct keys, and counts them again.
LARGE_SHUFFLES = {
    "many groups": lambda pairs: pairs.groupByKey(1).count(),
    "one group": lambda pairs: (
        pairs.map(lambda pair: (0, pair[1])).groupByKey(1).values().map(len).sum()
    ),
    "reduceByKey": lambda pairs: pairs.reduceByKey(max, 1).count(),
    "sortByKey": lambda pairs: pairs.sortByKey(False, 2).count(),
    "join": lambda pairs: pairs.join(pairs.mapValues(len), 1).count(),
    "distinct": lambda pairs: pairs.values().distinct(1).count(),
}


QUICK = [("many groups", 1000), ("one group", 10**6), ("reduceByKey", 10**6), ("sortByKey", 10**6)]


@pytest.mark.parametrize(
    ("name", "width"),
    [
        pytest.param(*case, marks=[] if case in QUICK else [pytest.mark.long])
        for case in product(LARGE_SHUFFLES, [100, 1000, 10**5, 10**6])
    ],
)
def test_python_workers_keep_to_the_budget(sc, monkeypatch, name, width):
    # Spark starts fresh workers for each environment.
    monkeypatch.setitem(sc.environment, "BUDGET_TEST", mark := f"{name} {width}")
    count = 150_000_000 // (width + 100)
    pairs = sc.range(count, numSlices=1).map(lambda n: (n, str(n).ljust(width)))
    with backend.install(memory="16MB"):
        counted, grown_mib = worker_growth_mib(lambda: LARGE_SHUFFLES[name](pairs), mark)
    assert counted == count
    assert 0 < grown_mib < 16 + 50


def test_an_engine_that_has_changed_is_left_alone(monkeypatch):
    monkeypatch.delattr(pyspark.core.rdd, "python_cogroup")
    original = pyspark.RDD.groupByKey
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        for _ in range(2):
            with backend.install():
                assert pyspark.RDD.groupByKey is original
    assert ["python_cogroup" in str(each.message) for each in said] == [True]


def test_pysparks_own_rdd_doctests(sc, monkeypatch):
    # Workers add to this whenever they make a task of ours.
    tasks_run = sc.accumulator(0)

    class Counted(spark_tasks.Stage):
        def _task(self):
            tasks_run.add(1)
            return super()._task()

    def placed_by_a_worker(partitioner, key):
        """`lookup` hashes on the driver, but this process has not the workers' hash seed."""
        hashed = sc.parallelize([key], 1).map(partitioner.partitionFunc).first()
        return hashed % partitioner.numPartitions

    monkeypatch.setattr(pyspark.core.rdd.Partitioner, "__call__", placed_by_a_worker)
    monkeypatch.setattr(backend, "Stage", Counted)
    module, reached, failures = pyspark.core.rdd, set(), []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    with backend.install(), numpy.printoptions(legacy="1.25"):
        for test in doctest.DocTestFinder().find(module, extraglobs={"sc": sc}):
            if test.name.endswith("Approx"):  # These race against a timeout of one second.
                continue
            before = tasks_run.value
            runner.run(test, out=failures.append)
            if tasks_run.value > before:
                reached.add(test.name.rpartition(".")[2])
    assert not failures, "".join(failures)
    assert runner.tries > 300
    expected = (
        "aggregateByKey cogroup combineByKey distinct foldByKey fullOuterJoin groupBy groupByKey "
        "groupWith intersection join leftOuterJoin partitionBy reduceByKey rightOuterJoin sortBy "
        "repartitionAndSortWithinPartitions sortByKey subtract subtractByKey"
    )
    assert set(expected.split()) <= reached
