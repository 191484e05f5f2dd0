"""Sorted runs, stored or still in the kvbuffer, and the segments that readers take of them."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from fastshuffle import codecs
from fastshuffle._core.kvbuffer import LARGE_RECORD_BYTES, Region
from fastshuffle._core.runs import (
    BLOCK_BYTES,
    MAX_PARTITIONS,
    MAX_SEPARATOR_BYTES,
    checksum,
    parse_directory,
    parse_marks,
)
from fastshuffle._core.sources import BlockReader, KeyRange, Source
from fastshuffle.errors import LostOutputError
from fastshuffle.shuffle.map_output import HEADER, MapOutput, Totals
from fastshuffle.shuffle.scratch import remove_file

Bound = tuple[int, bytes]  # A partition and a key.
Mark = tuple[Bound, int, Totals]
Page = tuple[Mark, int, int, int]
# A run's path, its bytes, or a function of (offset, length) that gives them.
Place = Any

_FETCH_BYTES = 1 << 20
_READER_BYTES = 10 << 10
_BUFFER_SAMPLES = 256


class Selection(NamedTuple):
    """The records from `low` up to, not including, `high`."""

    low: Bound = (0, b"")
    high: Bound = (MAX_PARTITIONS, b"")

    @classmethod
    def of_partitions(cls, first: int, end: int) -> "Selection":
        return cls((first, b""), (end, b""))

    def within(self, run: "Run") -> "Selection":
        """Return the bounds that apply to `run`."""
        return self


def read_place(place: Place, offset: int, length: int) -> bytes:
    if isinstance(place, str):
        with open(place, "rb", buffering=0) as file:
            return os.pread(file.fileno(), length, offset)
    return bytes(place(offset, length) if callable(place) else place[offset : offset + length])


@dataclass(frozen=True)
class StoredSegment:
    """Consecutive blocks of a stored run. With key bounds, the outer ones hold other keys too."""

    output: MapOutput
    place: Place
    begin: int
    end: int
    records: int
    selection: Selection = Selection()  # noqa: RUF009
    owner: int = 0  # If it is temporary, the process that removes it.

    @property
    def size_bytes(self) -> int:
        return self.end - self.begin

    @property
    def in_memory(self) -> bool:
        return not isinstance(self.place, str) and not callable(self.place)

    @property
    def reader_bytes(self) -> int:
        """The memory that reading it takes: a block as stored, and one decompressed."""
        output = self.output
        block_bytes = output.largest_block_bytes
        if self.large_bytes and output.blocks_end > output.key_bytes + output.value_bytes:
            return _READER_BYTES + block_bytes  # No large block is compressed.
        return _READER_BYTES + block_bytes + min(max(block_bytes, BLOCK_BYTES), self.size_bytes)

    @property
    def large_bytes(self) -> int:
        """About the size of its run's largest record, if that is a large one."""
        block_bytes = self.output.largest_block_bytes
        return block_bytes if self.records and block_bytes > LARGE_RECORD_BYTES else 0

    def copied_to(self, place: Place) -> "StoredSegment":
        return replace(self, place=place, begin=0, end=self.size_bytes, owner=os.getpid())

    def blocks(self) -> BlockReader:
        decompressor = cache(lambda number: codecs.by_number(number).decompressor())

        def decompress(codec: int, block: memoryview, raw_bytes: int) -> bytes:
            try:
                return decompressor(codec)(block, raw_bytes)  # type: ignore[misc]
            except LostOutputError as error:
                raise self.output.lost(error) from error

        read_bytes = _FETCH_BYTES if callable(self.place) else BLOCK_BYTES // 2
        return BlockReader(
            self.place, self.begin, self.end, self.records, decompress, self.output.lost, read_bytes
        )

    def open(self) -> Source:
        (_, low), (_, high) = self.selection
        return KeyRange(self.blocks(), low, high or None) if low or high else self.blocks()

    def discard(self) -> None:
        if self.owner == os.getpid() and isinstance(self.place, str):
            remove_file(self.place)


class StoredRun:
    """A run in the stored format, with its index."""

    def __init__(self, output: MapOutput, place: Place = None) -> None:
        self.output = output
        self.place = output.path if place is None else place
        self.records = output.records
        self.size_bytes = output.size_bytes
        self.memory_bytes = 0 if isinstance(self.place, str) else self.size_bytes

    def whole(self, temporary: bool = False) -> StoredSegment:
        end, owner = self.output.blocks_end, os.getpid() if temporary else 0
        return StoredSegment(self.output, self.place, HEADER.size, end, self.records, owner=owner)

    def segment(
        self, selection: Selection, read: Callable[[int, int], bytes] | None = None
    ) -> StoredSegment:
        """Find the blocks that hold `selection`. `read` may stand in for reading index pages."""
        selection = selection.within(self)
        before, at = self._marks_around(selection.low, read)
        # A key can lie inside the blocks after a mark, but a partition always starts at one.
        first = before if selection.low[1] else at
        last = self._marks_around(selection.high, read)[1]
        return replace(self._between(first, last), selection=selection)

    def pages_for(self, selection: Selection) -> set[tuple[int, int]]:
        """Return the offsets and lengths that `segment` will read."""
        pages = parse_directory(self.output.directory)
        found = (self._page_before(pages, bound) for bound in selection)
        return {(pages[number][1], pages[number][2]) for number in found if number is not None}

    def totals_before(self, bound: Bound) -> Totals:
        before, at = self._marks_around(bound, None)
        if not bound[1]:
            return at[2]
        blocks = self._between(before, at).blocks()
        records, key_bytes, value_bytes = KeyRange(blocks, bound[1], None).count_skipped()
        return before[2][0] + records, before[2][1] + key_bytes, before[2][2] + value_bytes

    def count_before(self, bound: Bound) -> int:
        return self.totals_before(bound)[0]

    def samples(self) -> Iterator[tuple[bytes, int]]:
        """Yield some keys, in order, each with the bytes from it to the next."""
        for mark, following in pairwise(self._page_starts()):
            yield mark[0][1], following[1] - mark[1]

    def slices(self, target_bytes: int) -> Iterator[StoredSegment]:
        """Cut the whole run into segments of about this size, without reading it."""
        first, *rest = self._page_starts()
        for mark in rest:
            if mark[1] - first[1] >= target_bytes or mark is rest[-1]:
                yield self._between(first, mark)
                first = mark

    def marks(self) -> Iterator[Mark]:
        """Yield every mark of the index, and last one for the end of the blocks."""
        for page in parse_directory(self.output.directory):
            yield from self._read_page(page, None)
        yield self._end()

    def _between(self, first: Mark, last: Mark) -> StoredSegment:
        begin, end, records = first[1], last[1], last[2][0] - first[2][0]
        in_order = HEADER.size <= begin <= end <= self.output.blocks_end
        if not in_order or records < 0 or bool(records) != (begin < end):
            raise self.output.lost("its index is out of order")
        return StoredSegment(self.output, self.place, begin, end, records)

    def _end(self) -> Mark:
        output = self.output
        totals = output.records, output.key_bytes, output.value_bytes
        return (output.partitions, b""), output.blocks_end, totals

    def _page_starts(self) -> list[Mark]:
        return [page[0] for page in parse_directory(self.output.directory)] + [self._end()]

    def _page_before(self, pages: list[Page], bound: Bound) -> int | None:
        """Return the page with the last mark before `bound`, unless the ends settle it."""
        number = bisect_left(pages, bound, key=lambda page: page[0][0]) - 1
        return None if number < 0 or bound >= self._end()[0] else number

    def _marks_around(
        self, bound: Bound, read: Callable[[int, int], bytes] | None
    ) -> tuple[Mark, Mark]:
        """Return the last mark before `bound` and the first one from it on."""
        pages = parse_directory(self.output.directory)
        number = self._page_before(pages, bound)
        if number is None:
            edge = pages[0][0] if pages and bound < self._end()[0] else self._end()
            return edge, edge
        marks = self._read_page(pages[number], read)
        marks.append(pages[number + 1][0] if number + 1 < len(pages) else self._end())
        at = bisect_left(marks, bound, key=itemgetter(0))
        return marks[at - 1], marks[at]

    def _read_page(self, page: Page, read: Callable[[int, int], bytes] | None) -> list[Mark]:
        _, offset, length, expected = page
        try:
            data = read(offset, length) if read else read_place(self.place, offset, length)
        except OSError as error:
            raise self.output.lost(error, offset) from error
        if checksum(data) != expected or len(data) != length:
            raise self.output.lost("its index fails its checksum", offset)
        try:
            return parse_marks(data)
        except ValueError as error:
            raise self.output.lost(error, offset) from error


@dataclass(frozen=True)
class BufferSegment:
    """Consecutive records of a sorted region."""

    region: Region
    begin: int
    end: int

    in_memory = True
    reader_bytes = _READER_BYTES

    @property
    def records(self) -> int:
        return self.end - self.begin

    @property
    def size_bytes(self) -> int:
        return self.region.data_bytes * self.records // max(len(self.region), 1)

    def open(self) -> Source:
        return self.region.source(self.begin, self.end)

    def discard(self) -> None:
        pass


class BufferRun:
    """A sorted region of a kvbuffer, read where it lies."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self.records = len(region)
        self.size_bytes = region.data_bytes
        self.memory_bytes = region.memory_bytes

    def whole(self) -> BufferSegment:
        return BufferSegment(self._region, 0, self.records)

    def segment(self, selection: Selection) -> BufferSegment:
        begin, end = (self._region.seek(*bound) for bound in selection.within(self))
        return BufferSegment(self._region, begin, end)

    def totals_before(self, bound: Bound) -> Totals:
        return self._region.totals(self._region.seek(*bound))

    def count_before(self, bound: Bound) -> int:
        return self._region.seek(*bound)

    def samples(self) -> Iterator[tuple[bytes, int]]:
        step = max(1, self.records // _BUFFER_SAMPLES)
        for index in range(0, self.records, step):
            key = self._region.group_key(index, MAX_SEPARATOR_BYTES)
            yield key, self.size_bytes * step // self.records


Run = StoredRun | BufferRun
Segment = StoredSegment | BufferSegment
