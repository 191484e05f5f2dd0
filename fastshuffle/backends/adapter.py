"""Groups, folds and sorts one task's records by Python's rules, whatever the keys' types.

Records stay in dicts or a list while that is faster and they fit. Past that they go through a
Writer and a Reader: groups under the hash of their key, with `==` to settle collisions.
"""

import os
import resource
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import Any

import fastshuffle as fs
from fastshuffle._core import distinct, tables
from fastshuffle.config import Config
from fastshuffle.shuffle.budget import MIB, peak_bytes

Pairs = Iterator[tuple[Any, Any]]
Function = Callable[..., Any]

# Half of the memory is for dicts, where a record costs at least half of this.
_RECORD_BYTES = 128
_MAX_KEY_SET_BYTES = 2 << 30  # Its table can grow no further.
_MIN_TABLE_RECORDS = 128
# Up to here, `list.sort` is done before a Writer and a Reader have started.
_SMALL_SORT_RECORDS = 4096


def pairs_in(block: list[Any]) -> Pairs:
    """Pair up a list of keys and values in turn."""
    items = iter(block)
    return zip(items, items, strict=True)


def resident_bytes() -> int:
    try:
        with open("/proc/self/statm", "rb", buffering=0) as file:
            return int(file.read().split()[1]) * resource.getpagesize()
    except OSError:
        return peak_bytes()


class _Gauge:
    """Says when dicts are full: by their entries, or by how much `meter` has grown."""

    def __init__(self, memory_bytes: int, meter: Callable[[], int]) -> None:
        self._max_entries = memory_bytes // _RECORD_BYTES
        self._max_records = sys.maxsize
        self._allowed_bytes, self._meter = memory_bytes // 2, meter
        self._start_bytes = self._full_bytes = 0

    def __call__(self, entries: int, records: int) -> bool:
        used_bytes = self._meter()
        self._start_bytes = self._start_bytes or used_bytes
        if used_bytes - self._start_bytes >= self._allowed_bytes:
            # Freed objects rarely shrink a process, so from now on go by what it took to fill it.
            self._max_records, self._full_bytes = records, used_bytes
        elif entries < self._max_entries and records < self._max_records:
            return False
        elif records < _MIN_TABLE_RECORDS and used_bytes - self._full_bytes < MIB:
            self._max_records = records + 1  # So few may not have been what filled it.
        self._start_bytes = used_bytes
        return True


@dataclass(frozen=True)
class Task:
    """`config.memory` is this task's. `on_spill` is told the bytes encoded, and those stored.

    `meter` gives a number of bytes that grows as the task's records take up memory.
    Without `may_spill`, groups stay in dicts and hold the very objects that were given.
    """

    config: Config
    meter: Callable[[], int] = int
    on_spill: Callable[[int, int], None] | None = None
    may_spill: bool = True

    @property
    def memory_bytes(self) -> int:
        return int(self.config.memory or 0)

    def batch_bytes(self, partitions: int) -> int:
        """How much to scatter at a time: little enough for the cache, yet no tiny blocks."""
        return min(max(256 << 10, partitions << 15), self.memory_bytes // 16)

    def group(self, batches: Iterable[tuple[int, Iterable[Any]]], sides: int = 1) -> Pairs:
        """Give (key, values for each side), from batches of (side, pairs)."""

        def stages() -> Iterator[Pairs]:
            held: list[dict[Any, Any]] = [{} for _ in range(sides)]
            entries = tables.overflow(batches, held, self._gauge() if self.may_spill else None)
            if first := next(entries, None):
                for reader in self._shuffled(chain([first], entries)):
                    yield tables.groups_in_entries(reader.groups(), sides)
            else:
                yield tables.groups_in_tables(held)

        return chain.from_iterable(stages())

    def fold_partly(
        self, pairs: Iterable[Any], create: Function | None, merge: Function | None
    ) -> Pairs:
        """Fold values as far as that pays and fits, so a key may come out more than once."""
        return tables.fold_partly(pairs, create, merge, self._gauge())

    def fold(self, pairs: Iterable[Any], merge: Function | None) -> Pairs:
        """Give each key once, with its values merged in order, or without `merge` its first."""

        def stages() -> Iterator[Iterable[Any]]:
            folds = tables.fold(pairs, merge, self._gauge())
            first, is_last = next(folds)
            if is_last:
                yield first.items()
            else:
                batches = ((0, table.items()) for table, _ in chain([(first, False)], folds))
                yield tables.folded(self.group(batches), merge)

        return chain.from_iterable(stages())

    def thin(self, keys: Iterable[Any]) -> Iterator[Any]:
        """Drop repeats as far as that pays and fits."""
        return distinct.thinned(keys, self._gauge())

    def distinct(self, batches: Iterable[bytes | list[Any]]) -> Iterator[Any]:
        """Give the first of each key. A batch is a list of them, or what `packed` made of one."""

        def listed(batch: bytes | list[Any]) -> list[Any]:
            return distinct.KeySet().admit(batch) if isinstance(batch, bytes) else batch

        def stages() -> Iterator[Iterable[Any]]:
            rest, seen = iter(batches), distinct.KeySet()
            room_bytes = min(self.memory_bytes // 3, _MAX_KEY_SET_BYTES)
            for batch in rest:
                if isinstance(batch, bytes) and seen.size_bytes < room_bytes:
                    yield seen.admit(batch)
                else:
                    later = chain.from_iterable(map(listed, chain([batch], rest)))
                    are_new = chain(zip(seen.drain(), repeat(False)), zip(later, repeat(True)))
                    yield map(itemgetter(0), filter(itemgetter(1), self.fold(are_new, None)))

        return chain.from_iterable(stages())

    def sort(
        self, items: Iterable[Any], key: Function | None, ascending: bool, fallback: Function
    ) -> Iterator[Any]:
        """Sort stably by `key`. Without one, items are pairs, and are sorted by their keys.

        Keys that only Python can compare are left to `fallback`, which is called like `sorted`.
        """
        options: dict[str, Any] = {"key": key or itemgetter(0), "reverse": not ascending}

        def stages() -> Iterator[Iterable[Any]]:
            rest, gauge = iter(items), self._gauge()
            head: list[Any] = []
            while len(head) < _SMALL_SORT_RECORDS and not gauge(len(head), len(head)):
                if not (more := list(islice(rest, len(head) // 4 + 2))):
                    yield sorted(head, **options)
                    return
                head += more
            rest, head = chain(iter(head), rest), []
            refused: list[Any] = []
            pairs = tables.sortable(rest, key, ascending, refused)
            if not (first := next(pairs, None)):
                yield fallback(chain(refused, rest), **options)
                return
            for reader in self._shuffled(chain([first], pairs)):
                done: Iterable[Any] = reader
                if key is not None:
                    done = map(itemgetter(1), reader)
                elif not ascending:
                    done = tables.ascending_keys(reader)
                yield fallback(chain(done, refused, rest), **options) if refused else done

        return chain.from_iterable(stages())

    def _gauge(self) -> _Gauge:
        return _Gauge(self.memory_bytes, self.meter)

    def _shuffled(self, pairs: Pairs) -> Iterator["fs.Reader"]:
        """Yield one Reader of `pairs`, and remove their file when resumed or dropped."""
        memory = max(self.memory_bytes // 2, MIB, int(self.config.sort_buffer or 0))
        config = replace(self.config, memory=memory)
        scratch = fs.Scratch.of(config)
        try:
            with fs.Writer(scratch, config=config) as writer:
                writer.extend(pairs)
            if self.on_spill:
                self.on_spill(writer.counters["MAP_OUTPUT_BYTES"], os.path.getsize(writer.output))
            # Never closed, as the engine may keep a large group. Its space goes with the last one.
            yield fs.Reader([writer.output], config=config)
        finally:
            scratch.close()
