from collections.abc import Callable
from typing import Any, final

REDUCER_NAMES: tuple[str, ...]

@final
class Encoder:
    def __init__(
        self, classes: list[type], raw: bool = False, keep: Callable[[Any], bytes] | None = None
    ) -> None: ...
    @property
    def raw(self) -> bool: ...
    def encode(self, value: Any) -> bytes: ...
