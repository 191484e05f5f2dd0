from collections.abc import Callable, Iterable
from typing import Any, final

from fastshuffle._core.encoder import Encoder
from fastshuffle._core.formatter import Formatter
from fastshuffle._core.reading import Groups
from fastshuffle._core.sources import Source

@final
class Pairwise:
    def __init__(self, function: Callable[[Any, Any], Any]) -> None: ...
    def __call__(self, key: Any, values: Iterable[Any]) -> list[tuple[Any, Any]]: ...

@final
class Reduction(Source):
    def __init__(
        self,
        groups: Groups,
        function: Callable[..., Any],
        encoder: Encoder,
        *,
        combining: bool = False,
        on_partition: Callable[[int], None] | None = None,
    ) -> None: ...
    @property
    def partition(self) -> int: ...
    def take(self) -> list[Any]: ...
    def format(self, formatter: Formatter) -> int: ...
