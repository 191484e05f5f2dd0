from collections.abc import Callable
from typing import Any, final

@final
class Decoder:
    def __init__(
        self, raw: bool = False, restore: Callable[[bytes], Any] | None = None
    ) -> None: ...
    def decode(self, value: bytes) -> Any: ...
    def describe_key(self, key: bytes) -> str: ...
