from collections.abc import Callable, Iterable
from typing import Any, final

from fastshuffle._core.encoder import Encoder

class Source:
    @property
    def records(self) -> int: ...
    def drain(self) -> int: ...

@final
class BlockReader(Source):
    def __init__(
        self,
        place: Any,
        begin: int,
        end: int,
        records: int,
        decompress: Callable[[int, memoryview, int], bytes],
        explain: Callable[[Any, int], BaseException],
        read_bytes: int = ...,
    ) -> None: ...
    def check(self) -> None: ...

@final
class KeyRange(Source):
    def __init__(self, source: Source, low: bytes, high: bytes | None) -> None: ...
    def count_skipped(self) -> tuple[int, int, int]: ...

@final
class Merge(Source):
    def __init__(self, sources: Iterable[Source]) -> None: ...

@final
class Census(Source):
    def __init__(self, source: Source, suffixed: bool) -> None: ...
    @property
    def groups(self) -> int: ...
    @property
    def heaviest(self) -> list[tuple[int, int, bytes]]: ...

@final
class Fold(Source):
    def __init__(self, source: Source, name: str, suffixed: bool, encoder: Encoder) -> None: ...
