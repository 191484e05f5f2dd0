"""The tasks of the Dask backend."""

import os
import pickle
import sys
import weakref
from collections import UserList
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from io import BytesIO
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

import cloudpickle
import dask
from dask.base import tokenize
from tlz.itertoolz import getter  # type: ignore[import-untyped]

import fastshuffle as fs
from fastshuffle._core import buckets, tables
from fastshuffle.backends.adapter import Function, Pairs, Task, pairs_in
from fastshuffle.config import Config
from fastshuffle.shuffle.scratch import remove_file

Blocks = list[tuple[int, Any]]  # Each with its partition.
Process = tuple[str, int]

# If all maps together make less than this, they hand it over without files.
_INLINE_BYTES = 256 << 10
# Blocks need no sorting to speak of, so a larger buffer would only cost fresh memory.
_MAX_WRITER_BYTES = 64 << 20
_UNPICKLED_GROWTH = 3
# Past about half as many keys, merging sorted files beats filling dicts.
_MAX_SAMPLE_RECORDS = 4096


def _this_process() -> Process:
    return os.uname().nodename, os.getpid()


def _cluster_worker() -> Any:
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].get_worker()
    return None


@cache
def _scratch(parents: tuple[str, ...], process: Process) -> fs.Scratch:
    return fs.Scratch(parents)


class Stored:
    """A map's file. It goes when the scheduler, in the process `owner`, lets go of this."""

    def __init__(self, output: "fs.MapOutput", owner: Process | None, is_sorted: bool) -> None:
        self.output, self._owner, self.is_sorted = output, owner, is_sorted
        if owner == _this_process():
            _owned[output.path] = self
            weakref.finalize(self, _remove, output.path, owner)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.output, self._owner, self.is_sorted)


_owned: weakref.WeakValueDictionary[str, Stored] = weakref.WeakValueDictionary()


def _restore(output: "fs.MapOutput", owner: Process | None, is_sorted: bool) -> Stored:
    return _owned.get(output.path) or Stored(output, owner, is_sorted)


def _remove(path: str, owner: Process) -> None:
    if owner == _this_process():
        remove_file(path)


class Groups(UserList[Any]):
    """A partition that streams when it is looped over, and is a list for any other use."""

    def __init__(self, items: Iterable[Any] = (), stream: Callable[[], Pairs] | None = None):
        self._stream = stream
        if stream is None:
            self.data = list(items)

    def __getattr__(self, name: str) -> Any:
        """Before Python 3.12, a `cached_property` would let only one thread at a time merge."""
        if name != "data":
            raise AttributeError(name)
        return vars(self).setdefault(name, list(iter(self)))

    def __iter__(self) -> Iterator[Any]:
        # Chosen at the first item, since `list` may ask for the length after the iterator.
        def source() -> Iterator[Iterable[Any]]:
            yield self._stream() if self._stream and "data" not in vars(self) else self.data

        return chain.from_iterable(source())

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


def _dumps(block: list[Any]) -> bytes:
    with suppress(pickle.PicklingError, AttributeError, TypeError):
        pickled = pickle.dumps(block, pickle.HIGHEST_PROTOCOL)
        if b"__main__" not in pickled:  # The reader's may be another.
            return pickled
    return cloudpickle.dumps(block, pickle.HIGHEST_PROTOCOL)  # type: ignore[no-any-return]


def _head(blocks: Iterator[tuple[int, bytes]], room_bytes: int) -> tuple[Blocks, bool]:
    """Take blocks until one does not fit. Also return whether they ran out before that."""
    head = []
    for block in blocks:
        head.append(block)
        if (room_bytes := room_bytes - len(block[1])) < 0:
            return head, False
    return head, True


def _pairs(blocks: Iterable[bytes]) -> Pairs:
    return chain.from_iterable(pairs_in(pickle.loads(data)) for data in blocks)


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module not in ("datetime", "decimal"):
            raise LookupError(name)
        return super().find_class(module, name)


def _plain_keys(blocks: Blocks) -> int:
    """Count their keys, or give 0 if records hold objects that may be quicker to pickle in bulk."""
    try:
        return len(
            {key for _, data in blocks for key in _PlainUnpickler(BytesIO(data)).load()[::2]}
        )
    except LookupError:
        return 0


def _is_sorted(output: Any) -> bool:
    return isinstance(output, Stored) and output.is_sorted


def _token(key: Any) -> int:
    return int(tokenize(key), 16)


def merge_folds(combine: Function, folds: Iterable[dict[Any, Any]]) -> dict[Any, Any]:
    pairs = chain.from_iterable(fold.items() for fold in folds)
    return next(tables.fold(pairs, combine, lambda *_: False))[0]


def route(unit: int, base: int, lists: Iterable[Blocks]) -> list[Blocks]:
    """Sort blocks by one digit of their partition."""
    routes: list[Blocks] = [[] for _ in range(base)]
    for block in chain.from_iterable(lists):
        routes[block[0] // unit % base].append(block)
    return routes


@dataclass(frozen=True, eq=False)
class Shuffle:
    config: Config
    grouper: Any
    maps: int
    partitions: int
    builder: Process = field(default_factory=_this_process)

    def scratch(self) -> fs.Scratch:
        """Space that lasts as long as this process, as a graph may outlive its bag."""
        return _scratch(tuple(self._task().config.tmp or ()), _this_process())  # type: ignore[arg-type]

    def write(self, scratch: fs.Scratch, items: Iterable[Any]) -> Stored | Blocks:
        """Write blocks, or if the first records have many keys, entries sorted by hash."""
        task, placement, pairs = self._task(), self._placement(), self._keyed(items)
        config = task.config
        # A cluster copies and spills results, so there the file waits for the scratch space.
        owner = None if _cluster_worker() else self.builder
        sample_records = min(task.memory_bytes >> 10, _MAX_SAMPLE_RECORDS)
        sample = self._blocks(islice(pairs, sample_records), placement, pickled=True)
        head, is_whole = _head(sample, task.memory_bytes // 8)
        if is_whole and self.partitions > 1 and _plain_keys(head) > sample_records // 2:
            with fs.Writer(scratch, self.partitions, config=config) as writer:
                placement.add_entries(chain(_pairs(data for _, data in head), pairs), writer.add)
            return Stored(writer.output, owner, is_sorted=True)
        blocks = chain(head, sample, self._blocks(pairs, placement, pickled=True))
        head, is_whole = _head(blocks, _INLINE_BYTES // self.maps)
        if is_whole:
            return head
        memory = max(min(task.memory_bytes, _MAX_WRITER_BYTES), int(config.sort_buffer or 0))
        with fs.Writer(scratch, self.partitions, raw=True, config=config, memory=memory) as writer:
            for partition, data in chain(head, blocks):
                writer.add(b"", data, partition)
        return Stored(writer.output, owner, is_sorted=False)

    def read(self, partition: int, outputs: Sequence[Any]) -> Groups:
        task = self._task()

        def blocks(outputs: Iterable[Any]) -> Iterator[bytes]:
            for inline, run in groupby(outputs, lambda output: isinstance(output, list)):
                if inline:
                    yield from (data for at, data in chain.from_iterable(run) if at == partition)
                else:
                    files = [stored.output for stored in run]
                    with fs.Reader(files, partition, config=task.config) as reader:
                        yield from map(itemgetter(1), reader)

        def sorted_files(scratch: fs.Scratch) -> Iterator["fs.MapOutput"]:
            """Keep the maps' order, and sort what those with few keys left in blocks."""
            for is_sorted, run in groupby(outputs, _is_sorted):
                if is_sorted:
                    yield from (stored.output for stored in run)
                    continue
                with fs.Writer(scratch, self.partitions, config=task.config) as writer:
                    self._placement().add_entries(
                        _pairs(blocks(run)),
                        lambda hashed, entry, _: writer.add(hashed, entry, partition),
                    )
                yield writer.output

        def merged() -> Iterator[Pairs]:
            with (
                closing(fs.Scratch.of(task.config)) as scratch,
                fs.Reader(list(sorted_files(scratch)), partition, config=task.config) as reader,
            ):
                groups = tables.groups_in_entries(reader.groups(), 1, listed=True)
                yield tables.wrapped(groups, list)

        if any(map(_is_sorted, outputs)):
            return Groups(stream=lambda: chain.from_iterable(merged()))
        return Groups(stream=lambda: self._groups(blocks(outputs), task))

    def scatter(self, items: Iterable[Any]) -> Blocks:
        # Under threads, Dask passes records on as they are, even those that cannot be pickled.
        pickled = self.builder != _this_process()
        return list(self._blocks(self._keyed(items), self._placement(), pickled))

    def gather(self, lists: Iterable[Blocks]) -> Groups:
        blocks = [data for _, data in chain.from_iterable(lists)]
        pickled = all(isinstance(block, bytes) for block in blocks)
        task = replace(self._task(), may_spill=pickled)
        return Groups(stream=lambda: self._groups(blocks, task))

    def _keyed(self, items: Iterable[Any]) -> Pairs:
        return buckets.keyed(
            items, self.grouper if callable(self.grouper) else getter(self.grouper)
        )

    def _placement(self) -> buckets.ByEncoding:
        return buckets.ByEncoding(self.partitions, _token)

    def _blocks(
        self, pairs: Pairs, placement: buckets.ByEncoding, pickled: bool
    ) -> Iterator[tuple[int, Any]]:
        batch_bytes = Task(self.config).batch_bytes(self.partitions)
        dumps = _dumps if pickled else None
        return buckets.scatter(pairs, placement, dumps, batch_bytes, share_keys=True)

    def _groups(self, blocks: Iterable[Any], task: Task) -> Pairs:
        # Unlike the size of the process, this is the same in every run, and so then is the order.
        loaded_bytes = 0

        def batches() -> Iterator[tuple[int, Pairs]]:
            nonlocal loaded_bytes
            for block in blocks:
                if isinstance(block, bytes):
                    loaded_bytes += len(block)
                    block = pickle.loads(block)
                yield 0, pairs_in(block)

        metered = replace(task, meter=lambda: loaded_bytes * _UNPICKLED_GROWTH)
        return tables.wrapped(metered.group(batches()), list)

    def _task(self) -> Task:
        worker = _cluster_worker()
        folder = worker.local_directory if worker else dask.config.get("temporary_directory", None)
        return Task(replace(self.config, tmp=self.config.tmp or folder or None))
