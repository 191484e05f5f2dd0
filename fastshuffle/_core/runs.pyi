from collections.abc import Callable
from typing import Any, TypeAlias

from fastshuffle._core.sources import Source

_Totals: TypeAlias = tuple[int, int, int]
_Mark: TypeAlias = tuple[tuple[int, bytes], int, _Totals]

MAGIC: bytes
VERSION: int
MAX_SEPARATOR_BYTES: int
BLOCK_BYTES: int
MAX_PARTITIONS: int

class BlockWriter:
    def __init__(
        self,
        make_path: Callable[[], str],
        memory_bytes: int,
        explain: Callable[[Any, int], BaseException],
        *,
        compress: Callable[[memoryview], bytes] | None = None,
        codec: int = 0,
        separators: bool = False,
        suffixed: bool = False,
        move: Callable[[OSError, int], tuple[str, int]] | None = None,
    ) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    @property
    def path(self) -> str | None: ...
    @property
    def size_bytes(self) -> int: ...
    def write(self, source: Source, progress: Callable[[], None] | None = None) -> None: ...
    def finish(self) -> tuple[int, _Totals, int, int, bytes]: ...
    def close(self, trailer: bytes) -> None: ...
    def abandon(self) -> None: ...

def checksum(data: bytes, portable: bool = False) -> int: ...
def parse_marks(page: bytes) -> list[_Mark]: ...
def parse_directory(directory: bytes) -> list[tuple[_Mark, int, int, int]]: ...
