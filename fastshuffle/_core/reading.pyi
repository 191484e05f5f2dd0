from collections.abc import Callable, Sequence
from typing import Any, final

from fastshuffle._core.decoder import Decoder
from fastshuffle._core.sources import Source
from fastshuffle._core.spool import Spool

class Reading:
    @property
    def partition(self) -> int: ...

@final
class Records(Reading):
    def __init__(self, source: Source, decoder: Decoder, suffixed: bool, shape: str) -> None: ...
    def take(self) -> list[Any]: ...

@final
class Groups(Reading):
    def __init__(
        self,
        source: Source,
        decoder: Decoder,
        suffixed: bool,
        open_spool: Callable[[], tuple[Spool, Callable[[], Sequence[Any]]]],
        sides: int = 0,
    ) -> None: ...
    def take(self) -> list[Any]: ...
