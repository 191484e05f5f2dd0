from collections.abc import Callable, Iterable, Iterator
from typing import Any, final

from fastshuffle._core.encoder import Encoder
from fastshuffle._core.kvbuffer import KVBuffer

MAX_JOIN_SOURCES: int

class Bulk:
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[tuple[Any, Any]]: ...
    def add_to(self, collector: Collector) -> None: ...

@final
class Field:
    def __init__(self, name: Any) -> None: ...
    @property
    def name(self) -> Any: ...
    def __call__(self, record: Any) -> Any: ...

@final
class Collector:
    def __init__(
        self,
        buffer: KVBuffer,
        encoder: Encoder,
        *,
        fold: str | None = None,
        partitioner: Callable[[Any, int], int] | None = None,
        order: Callable[[Any], Any] | None = None,
        side: int = 0,
        keep_keys: bool = True,
        reverse: bool = False,
    ) -> None: ...
    @property
    def position(self) -> int: ...
    def add(self, key: Any, value: Any, partition: int | None = None) -> None: ...
    def map(self, records: Iterable[Any], mapper: Callable[[Any], Any] | None = None) -> None: ...
    def select(
        self,
        items: Iterable[Any],
        key: Callable[[Any], Any] | None,
        value: Callable[[Any], Any] | None,
    ) -> None: ...
    def add_each(
        self, keys: Iterable[Any], values: Iterable[Any] | None = None, constant: Any = None
    ) -> None: ...
    def add_keys(self, keys: Iterable[Any]) -> None: ...
    def flush(self) -> None: ...
    def close(self) -> None: ...
