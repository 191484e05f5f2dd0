"""The tasks of the Dask backend."""

import os
import pickle
import sys
import weakref
from collections import UserList
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain, groupby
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

Blocks = list[tuple[int, Any]]  # Each with its partition.
Process = tuple[str, int]

# If all maps together make less than this, they hand it over without files.
_INLINE_BYTES = 256 << 10
# Blocks need no sorting to speak of, so a larger buffer would only cost fresh memory.
_MAX_WRITER_BYTES = 64 << 20
_UNPICKLED_GROWTH = 3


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

    def __init__(self, output: "fs.MapOutput", owner: Process | None) -> None:
        self.output, self._owner = output, owner
        if owner == _this_process():
            _owned[output.path] = self
            weakref.finalize(self, _remove, output.path, owner)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.output, self._owner)


_owned: weakref.WeakValueDictionary[str, Stored] = weakref.WeakValueDictionary()


def _restore(output: "fs.MapOutput", owner: Process | None) -> Stored:
    return _owned.get(output.path) or Stored(output, owner)


def _remove(path: str, owner: Process) -> None:
    if owner == _this_process():
        with suppress(FileNotFoundError):
            os.unlink(path)


class Groups(UserList[Any]):
    """A partition that streams when it is looped over, and is a list for any other use."""

    def __init__(self, items: Iterable[Any] = (), stream: Callable[[], Pairs] | None = None):
        self._stream = stream
        if stream is None:
            self.data = list(items)

    @cached_property
    def data(self) -> list[Any]:  # type: ignore[override]
        return list(iter(self))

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
        blocks = self._blocks(items, pickled=True)
        head, room = [], _INLINE_BYTES // self.maps
        for block in blocks:
            head.append(block)
            if (room := room - len(block[1])) < 0:
                break
        else:
            return head
        config = self._task().config
        memory = max(min(int(config.memory or 0), _MAX_WRITER_BYTES), int(config.sort_buffer or 0))
        with fs.Writer(scratch, self.partitions, raw=True, config=config, memory=memory) as writer:
            for partition, data in chain(head, blocks):
                writer.add(b"", data, partition)
        # A cluster copies and spills results, so there the file waits for the scratch space.
        return Stored(writer.output, None if _cluster_worker() else self.builder)

    def read(self, partition: int, outputs: Iterable[Any]) -> Groups:
        task = self._task()

        def blocks() -> Iterator[bytes]:
            for inline, run in groupby(outputs, lambda output: isinstance(output, list)):
                if inline:
                    yield from (data for at, data in chain.from_iterable(run) if at == partition)
                else:
                    files = [stored.output for stored in run]
                    with fs.Reader(files, partition, config=task.config) as reader:
                        yield from map(itemgetter(1), reader)

        return Groups(stream=lambda: self._groups(blocks(), task))

    def scatter(self, items: Iterable[Any]) -> Blocks:
        # Under threads, Dask passes records on as they are, even those that cannot be pickled.
        return list(self._blocks(items, pickled=self.builder != _this_process()))

    def gather(self, lists: Iterable[Blocks]) -> Groups:
        blocks = [data for _, data in chain.from_iterable(lists)]
        pickled = all(isinstance(block, bytes) for block in blocks)
        task = replace(self._task(), may_spill=pickled)
        return Groups(stream=lambda: self._groups(blocks, task))

    def _blocks(self, items: Iterable[Any], pickled: bool) -> Iterator[tuple[int, Any]]:
        return buckets.scatter(
            buckets.keyed(items, self.grouper if callable(self.grouper) else getter(self.grouper)),
            buckets.ByEncoding(self.partitions, _token),
            _dumps if pickled else None,
            Task(self.config).batch_bytes(self.partitions),
            share_keys=True,
        )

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
