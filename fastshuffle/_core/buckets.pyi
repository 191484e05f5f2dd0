from collections.abc import Callable, Iterable, Iterator
from typing import Any

class Placement:
    def __init__(self, partitions: int, /) -> None: ...
    def __call__(self, key: Any) -> int: ...

class BySparkHash(Placement): ...

class ByFunction(Placement):
    def __init__(self, partitions: int, function: Callable[[Any], int], /) -> None: ...

class ByRange(Placement):
    def __init__(
        self,
        partitions: int,
        bounds: Iterable[Any],
        function: Callable[[Any], Any] | None,
        ascending: bool,
        /,
    ) -> None: ...

class ByEncoding(Placement):
    def __init__(self, partitions: int, fallback: Callable[[Any], int], /) -> None: ...
    def add_entries(self, pairs: Iterable[Any], add: Callable[[int, Any, int], None]) -> None: ...

def scatter(
    items: Iterable[Any],
    placement: Placement,
    dumps: Callable[[list[Any]], bytes] | None,
    batch_bytes: int,
    *,
    share_keys: bool = False,
    shape: str = "flat",
) -> Iterator[tuple[int, Any]]: ...
def keyed(items: Iterable[Any], function: Callable[[Any], Any]) -> Iterator[tuple[Any, Any]]: ...
def first_two(items: Iterable[Any]) -> Iterator[tuple[Any, Any]]: ...
def sample_candidates(
    items: Iterable[Any],
    key: Callable[[Any], Any],
    draw: Callable[[], float],
    wanted: float,
    known_total: int,
) -> tuple[int, list[tuple[float, Any]]]: ...
def framed_texts(data: bytes) -> tuple[list[str], int]: ...
