from collections.abc import Iterable, Sequence
from typing import Any

from fastshuffle._core.kvbuffer import KVBuffer
from fastshuffle._core.sources import Source

class LineOrder:
    terminator: bytes
    unique: bool
    suffixed: bool
    sized_by_totals: bool
    def __init__(
        self,
        keys: Sequence[tuple[Any, ...]],
        *,
        separator: bytes | None = None,
        terminator: bytes = b"\n",
        reverse: bool = False,
        stable: bool = False,
        unique: bool = False,
    ) -> None: ...
    def size_of_lines(self, records: int, key_bytes: int, value_bytes: int) -> int: ...
    def add(self, buffer: KVBuffer, lines: memoryview, rank: bytes) -> None: ...

class LineSource(Source):
    def __init__(self, order: LineOrder, chunks: Iterable[Any]) -> None: ...

class LineReader:
    lines: int
    def __init__(self, order: LineOrder, source: Source) -> None: ...
    def readinto(self, buffer: memoryview) -> int: ...
    def measure(self) -> int: ...
    def find_disorder(self) -> bytes | None: ...
