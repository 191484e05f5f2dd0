"""Puts PySpark's RDD shuffles on fastshuffle: call `install()` on the driver.

These functions build the RDDs. spark_tasks.py holds what runs in the workers, and the JVM still
carries the blocks between them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import itemgetter
from typing import Any

import pyspark

from fastshuffle._core import buckets, tables
from fastshuffle.backends import spark_tasks as tasks
from fastshuffle.backends.adapter import Function
from fastshuffle.backends.hooks import Backend, Hook
from fastshuffle.backends.spark_tasks import Stage
from fastshuffle.config import Config

__all__ = ["install", "uninstall"]

RDD = Any

_DEFAULT_PARALLELISM = "spark.default.parallelism"
# Up to here, a map in the JVM keeps a stream open for each partition.
_MAX_OPEN_PARTITIONS = 200
_MAX_HELD_OBJECTS = 32
_SAMPLES_PER_PARTITION = 20.0
# Sampling without a count sends the driver a whole sample from each partition.
_MAX_SAMPLE_CANDIDATES = 100_000


def _stage(config: Config, rdd: RDD) -> Stage:
    if config.memory is None:
        memory = max(max(rdd._memory_limit(), 1) << 20, int(config.sort_buffer or 0))
        config = replace(config, memory=memory)
    return Stage(config, rdd.ctx._unbatched_serializer)


def _partitioner(rdd: RDD, partitions: int | None, function: Function | None) -> Any:
    return pyspark.core.rdd.Partitioner(
        rdd._defaultReducePartitions() if partitions is None else partitions,
        function or pyspark.core.rdd.portable_hash,
    )


def _reading_in_bulk(stage: RDD) -> RDD:
    """Speed up the input of a stage of ours, if that is lines of text."""
    source = getattr(stage, "_prev_jrdd_deserializer", None)
    if source == pyspark.serializers.UTF8Deserializer(use_unicode=True):
        stage._prev_jrdd_deserializer = tasks.BulkTextDeserializer()
    return stage


def _union(sources: Sequence[tuple[RDD, Function]], preserve: bool = False) -> Any:
    """The JVM's union of the bytes that each source's function makes of its partitions."""
    parts = [_reading_in_bulk(rdd.mapPartitions(function, preserve)) for rdd, function in sources]
    for rdd in parts:
        rdd._bypass_serializer = True
    return reduce(lambda left, right: left.union(right), [rdd._jrdd for rdd in parts])


def _blocks(context: Any, java_rdd: Any, partitioner: Any, deserializer: Any = None) -> RDD:
    rdd = pyspark.RDD(java_rdd, context, deserializer or pyspark.serializers.NoOpSerializer())
    rdd.partitioner = partitioner
    return rdd


def _exchange(
    sources: Sequence[tuple[RDD, Function]], partitioner: Any, deserializer: Any = None
) -> RDD:
    """Have the JVM deliver the blocks that each source's function sends."""
    context = sources[0][0].ctx
    jvm = context._jvm
    with pyspark.core.rdd.SCCallSiteSync(context):
        pairs = jvm.PairwiseRDD(_union(sources).rdd()).asJavaPairRDD()
        placed = jvm.PythonPartitioner(partitioner.numPartitions, id(partitioner.partitionFunc))
    shuffled = pairs.partitionBy(placed)
    if partitioner.numPartitions <= _MAX_OPEN_PARTITIONS:
        # Spark would set up a Kryo for each partition of each map, which costs more than the
        # blocks do. Java's streams hold on to what they have written until they are reset.
        held = min(2 * _MAX_OPEN_PARTITIONS // partitioner.numPartitions, _MAX_HELD_OBJECTS)
        settings = jvm.SparkConf(False).set("spark.serializer.objectStreamReset", str(held))
        shuffled.rdd().setSerializer(jvm.org.apache.spark.serializer.JavaSerializer(settings))
    return _blocks(context, jvm.PythonRDD.valueOfPair(shuffled), partitioner, deserializer)


def _placed_pairs(
    stage: Stage, rdd: RDD, partitioner: Any, prepare: Function = iter, share_keys: bool = False
) -> RDD:
    """The pairs that `prepare` makes of each partition, where `partitioner` wants them."""
    if rdd.partitioner == partitioner:
        return rdd.mapPartitions(prepare, True)
    send = partial(stage.send, partitioner, prepare, share_keys=share_keys)
    return _exchange([(rdd, send)], partitioner).mapPartitions(stage.receive_pairs, True)


def _partition_by(
    config: Config, rdd: RDD, numPartitions: int | None, partitionFunc: Function | None = None
) -> RDD:
    partitioner = _partitioner(rdd, numPartitions, partitionFunc)
    if rdd.partitioner == partitioner:
        return rdd
    stage = _stage(config, rdd)
    # Spark's own format, since JVM methods may be given this RDD.
    deserializer = pyspark.serializers.BatchedSerializer(stage.serializer)
    send = partial(stage.send, partitioner, iter, side=None, shape="pairs")
    return _exchange([(rdd, send)], partitioner, deserializer)


def _group_by_key(
    config: Config,
    rdd: RDD,
    numPartitions: int | None = None,
    partitionFunc: Function | None = None,
) -> RDD:
    stage, partitioner = _stage(config, rdd), _partitioner(rdd, numPartitions, partitionFunc)
    return _placed_pairs(stage, rdd, partitioner, share_keys=True).mapPartitions(stage.group, True)


def _combine_by_key(
    config: Config,
    rdd: RDD,
    createCombiner: Function | None,
    mergeValue: Function,
    mergeCombiners: Function,
    numPartitions: int | None = None,
    partitionFunc: Function | None = None,
) -> RDD:
    stage, partitioner = _stage(config, rdd), _partitioner(rdd, numPartitions, partitionFunc)
    placed = _placed_pairs(
        stage, rdd, partitioner, partial(stage.fold_partly, createCombiner, mergeValue)
    )
    return placed.mapPartitions(partial(stage.fold, mergeCombiners), True)


def _reduce_by_key(
    config: Config,
    rdd: RDD,
    func: Function,
    numPartitions: int | None = None,
    partitionFunc: Function | None = None,
) -> RDD:
    return _combine_by_key(config, rdd, None, func, func, numPartitions, partitionFunc)


def _distinct(config: Config, rdd: RDD, numPartitions: int | None = None) -> RDD:
    stage, partitioner = _stage(config, rdd), _partitioner(rdd, numPartitions, None)
    send = partial(stage.send, partitioner, stage.thin, side=None, shape="keys")
    return _exchange([(rdd, send)], partitioner).mapPartitions(stage.distinct)


def _cogrouped(config: Config, rdds: Sequence[RDD], partitions: int | None, shape: Function) -> RDD:
    """Apply `shape` to each partition's groups, which have one side for each of `rdds`."""
    first = rdds[0]
    stage = _stage(config, first)
    aligned = first.partitioner is not None and all(
        rdd.partitioner == first.partitioner for rdd in rdds
    )
    # The default is that of the union of `rdds`, which has their partitions if they are aligned.
    if partitions is None and not (aligned or first.ctx._conf.contains(_DEFAULT_PARALLELISM)):
        partitions = sum(rdd.getNumPartitions() for rdd in rdds)
    partitioner = _partitioner(first, partitions, None)
    blocks = None
    if aligned and first.partitioner == partitioner:
        kept = [(rdd, partial(stage.keep, side)) for side, rdd in enumerate(rdds)]
        blocks = _blocks(first.ctx, _union(kept, preserve=True), partitioner)
    if blocks is None or blocks.getNumPartitions() != partitioner.numPartitions:
        send = partial(stage.send, partitioner, buckets.first_two, share_keys=True)
        sources = [(rdd, partial(send, side=side)) for side, rdd in enumerate(rdds)]
        blocks = _exchange(sources, partitioner)
    batches = blocks.mapPartitions(stage.receive, True)
    return batches.mapPartitions(partial(stage.cogroup, len(rdds), shape), True)


def _join(
    keep_left: bool, keep_right: bool, config: Config, rdd: RDD, other: RDD, numPartitions: int
) -> RDD:
    shape = partial(tables.joined, keep_left=keep_left, keep_right=keep_right)
    return _cogrouped(config, (rdd, other), numPartitions, shape)


def _cogroup(config: Config, rdds: Sequence[RDD], numPartitions: int | None) -> RDD:
    shape = partial(tables.wrapped, wrap=pyspark.resultiterable.ResultIterable, several=True)
    return _cogrouped(config, rdds, numPartitions, shape)


def _sample(rdd: RDD, key: Function, partitions: int) -> list[Any] | None:
    """The keys that Spark would draw, in one pass where it takes two. None if `rdd` is empty."""
    wanted = partitions * _SAMPLES_PER_PARTITION
    total = rdd.count() if wanted * rdd.getNumPartitions() > _MAX_SAMPLE_CANDIDATES else 0
    sampling = rdd.mapPartitionsWithIndex(partial(tasks.sample, key, wanted, total))
    found = _reading_in_bulk(sampling).collect()
    if not (total := sum(count for count, _ in found)):
        return None
    return [key for _, candidates in found for drawn, key in candidates if drawn < wanted / total]


def _sorted(
    config: Config,
    rdd: RDD,
    ascending: bool,
    partitions: int | None,
    keyfunc: Function | None = None,
    make_key: Function | None = None,
) -> RDD:
    """Sort pairs by `keyfunc` of their keys. With `make_key`, first pair items with their keys."""
    stage = _stage(config, rdd)
    prepare: Function = iter if make_key is None else partial(buckets.keyed, function=make_key)
    if partitions is None:
        partitions = rdd._defaultReducePartitions()
    if partitions == 1:
        whole = rdd.coalesce(1) if rdd.getNumPartitions() > 1 else rdd
        # Nothing has unpacked these items, so they may be more than pairs.
        key = None if make_key else tasks.of_key(keyfunc) or itemgetter(0)
        pairs = whole.mapPartitions(prepare, True)
        return pairs.mapPartitions(partial(stage.sort, key, ascending), True)
    samples = _sample(rdd, make_key or itemgetter(0), partitions)
    if samples is None:
        return rdd
    samples.sort(key=keyfunc)
    bounds = [samples[int(len(samples) * end / partitions)] for end in range(1, partitions)]
    ranges = _partitioner(rdd, partitions, tasks.Ranges(bounds, keyfunc, ascending))
    placed = _placed_pairs(stage, rdd, ranges, prepare)
    return placed.mapPartitions(partial(stage.sort, tasks.of_key(keyfunc), ascending), True)


def _sort_by_key(
    config: Config,
    rdd: RDD,
    ascending: bool = True,
    numPartitions: int | None = None,
    keyfunc: Function | None = None,
) -> RDD:
    return _sorted(config, rdd, ascending, numPartitions, keyfunc)


def _sort_by(
    config: Config,
    rdd: RDD,
    keyfunc: Function,
    ascending: bool = True,
    numPartitions: int | None = None,
) -> RDD:
    pairs = _sorted(config, rdd, ascending, numPartitions, make_key=keyfunc)
    return pairs.mapPartitions(partial(map, itemgetter(1)))


def _sort_within_partitions(
    config: Config,
    rdd: RDD,
    numPartitions: int | None = None,
    partitionFunc: Function | None = None,
    ascending: bool = True,
    keyfunc: Function | None = None,
) -> RDD:
    stage = _stage(config, rdd)
    placed = _placed_pairs(stage, rdd, _partitioner(rdd, numPartitions, partitionFunc))
    return placed.mapPartitions(partial(stage.sort, tasks.of_key(keyfunc), ascending), True)


def _hooks() -> Iterator[Hook]:
    module = pyspark.core.rdd
    placing = "numPartitions partitionFunc"
    private = (
        "_bypass_serializer _defaultReducePartitions _memory_limit _unbatched_serializer "
        "PairwiseRDD Partitioner PythonPartitioner SCCallSiteSync valueOfPair"
    )
    yield Hook(module.RDD, "partitionBy", f"self {placing}", _partition_by, private)
    methods: dict[str, tuple[str, Callable[..., RDD]]] = {
        "groupByKey": (placing, _group_by_key),
        "combineByKey": (f"createCombiner mergeValue mergeCombiners {placing}", _combine_by_key),
        "reduceByKey": (f"func {placing}", _reduce_by_key),
        "distinct": ("numPartitions", _distinct),
        "sortByKey": ("ascending numPartitions keyfunc", _sort_by_key),
        "sortBy": ("keyfunc ascending numPartitions", _sort_by),
        "repartitionAndSortWithinPartitions": (
            f"{placing} ascending keyfunc",
            _sort_within_partitions,
        ),
    }
    for name, (parameters, replacement) in methods.items():
        yield Hook(module.RDD, name, f"self {parameters}", replacement)
    for name, kept in {
        "python_join": (False, False),
        "python_left_outer_join": (True, False),
        "python_right_outer_join": (False, True),
        "python_full_outer_join": (True, True),
    }.items():
        yield Hook(module, name, "rdd other numPartitions", partial(_join, *kept))
    yield Hook(module, "python_cogroup", "rdds numPartitions", _cogroup)


_backend = Backend(pyspark, _hooks)
install = _backend.install
uninstall = _backend.uninstall
