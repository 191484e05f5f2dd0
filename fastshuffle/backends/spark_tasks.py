"""What the PySpark backend runs in Spark's Python workers. Each function maps a partition."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import pyspark
from pyspark import shuffle
from pyspark.rddsampler import RDDSampler
from pyspark.resultiterable import ResultIterable
from pyspark.serializers import UTF8Deserializer, pack_long

from fastshuffle._core import buckets, distinct, tables
from fastshuffle.backends.adapter import Function, Pairs, Task, pairs_in, resident_bytes
from fastshuffle.config import Config

Batches = Iterator[tuple[int, Iterable[Any]]]

_SIDE_BYTES = 2
_SAMPLE_SEED = 1
_PICKLED, _PACKED = b"\0", b"\1"


@dataclass(frozen=True, eq=False)
class Ranges:
    """The partition function of a sorted RDD."""

    bounds: list[Any]
    keyfunc: Function | None
    ascending: bool

    def placement(self) -> buckets.Placement:
        return buckets.ByRange(len(self.bounds) + 1, self.bounds, self.keyfunc, self.ascending)

    def __call__(self, key: Any) -> int:
        return self.placement()(key)


class BulkTextDeserializer(UTF8Deserializer):  # type: ignore[misc]
    """Reads `textFile` a buffer at a time. Line by line, that costs more than the shuffle."""

    def load_stream(self, stream: Any) -> Any:
        one_by_one = super().load_stream(stream)

        def batches() -> Iterator[list[str]]:
            while True:
                texts, used_bytes = buckets.framed_texts(stream.peek())
                stream.read(used_bytes)
                yield texts
                # What follows runs past the buffer, or is a marker such as the end's.
                if not (following := list(islice(one_by_one, 1))):
                    return
                yield following

        return chain.from_iterable(batches()) if hasattr(stream, "peek") else one_by_one


@dataclass(frozen=True)
class Stage:
    config: Config
    serializer: Any

    def send(
        self,
        partitioner: Any,
        prepare: Function,
        items: Iterable[Any],
        *,
        side: int | None = 0,
        share_keys: bool = False,
        shape: str = "flat",
    ) -> Iterator[bytes]:
        """Yield partition numbers and blocks in turn. Without `side`, blocks are Spark's kind."""
        blocks = buckets.scatter(
            prepare(items),
            _placement(partitioner.numPartitions, partitioner.partitionFunc),
            self._dump_keys if shape == "keys" else self.serializer.dumps,
            self._task().batch_bytes(partitioner.numPartitions),
            share_keys=share_keys,
            shape=shape,
        )
        for partition, block in blocks:
            yield pack_long(partition)
            yield block if side is None else side.to_bytes(_SIDE_BYTES) + block

    def keep(self, side: int, items: Iterable[Any]) -> Iterator[bytes]:
        """Yield the blocks of pairs that are already in their partition."""
        whole = pyspark.core.rdd.Partitioner(1, pyspark.core.rdd.portable_hash)
        return islice(self.send(whole, buckets.first_two, items, side=side), 1, None, 2)

    def receive(self, blocks: Iterable[bytes]) -> Batches:
        for block in blocks:
            side = int.from_bytes(block[:_SIDE_BYTES])
            yield side, pairs_in(self.serializer.loads(block[_SIDE_BYTES:]))

    def receive_pairs(self, blocks: Iterable[bytes]) -> Pairs:
        return chain.from_iterable(pairs for _, pairs in self.receive(blocks))

    def group(self, pairs: Iterable[Any]) -> Pairs:
        return tables.wrapped(self._task().group([(0, pairs)]), ResultIterable)

    def cogroup(self, sides: int, shape: Function, batches: Batches) -> Any:
        return shape(self._task().group(batches, sides))

    def fold_partly(self, create: Function | None, merge: Function, pairs: Iterable[Any]) -> Pairs:
        return self._task().fold_partly(pairs, create, merge)

    def fold(self, merge: Function, pairs: Iterable[Any]) -> Pairs:
        return self._task().fold(pairs, merge)

    def thin(self, keys: Iterable[Any]) -> Iterator[Any]:
        return self._task().thin(keys)

    def distinct(self, blocks: Iterable[bytes]) -> Iterator[Any]:
        return self._task().distinct(map(self._load_keys, blocks))

    def sort(self, key: Function | None, ascending: bool, items: Iterable[Any]) -> Iterator[Any]:
        task = self._task()
        sorter = shuffle.ExternalSorter(0.9 * task.memory_bytes / (1 << 20), self.serializer)
        return task.sort(items, key, ascending, sorter.sorted)

    def _dump_keys(self, keys: list[Any]) -> bytes:
        packed = distinct.packed(keys)
        return _PICKLED + self.serializer.dumps(keys) if packed is None else _PACKED + packed

    def _load_keys(self, block: bytes) -> Any:
        return block[1:] if block.startswith(_PACKED) else self.serializer.loads(block[1:])

    def _task(self) -> Task:
        folders = os.environ.get("SPARK_LOCAL_DIRS")
        config = self.config
        if config.tmp is None and folders:
            config = replace(config, tmp=folders.split(","))
        return Task(config, resident_bytes, _count_spill)


def _count_spill(memory_bytes: int, disk_bytes: int) -> None:
    shuffle.MemoryBytesSpilled += memory_bytes
    shuffle.DiskBytesSpilled += disk_bytes


def _placement(partitions: int, function: Function) -> buckets.Placement:
    if function is pyspark.core.rdd.portable_hash:
        return buckets.BySparkHash(partitions)
    if isinstance(function, Ranges) and len(function.bounds) == partitions - 1:
        return function.placement()
    return buckets.ByFunction(partitions, function)


def of_key(keyfunc: Function | None) -> Function | None:
    return None if keyfunc is None else lambda pair: keyfunc(pair[0])


def sample(
    key: Function, wanted: float, known_total: int, partition: int, items: Iterable[Any]
) -> Iterator[tuple[int, list[tuple[float, Any]]]]:
    sampler = RDDSampler(False, 1.0, _SAMPLE_SEED)
    sampler.initRandomGenerator(partition)
    yield buckets.sample_candidates(items, key, sampler._random.random, wanted, known_total)
