from collections.abc import Callable, Iterable
from typing import Any, final

@final
class Lines:
    def __init__(
        self,
        write: Callable[[bytes], object],
        protocol_write: Callable[[Any, Any], bytes],
        format: str | None,
        keyed: bool,
    ) -> None: ...

@final
class Pairs:
    def __init__(
        self,
        lines: Iterable[bytes],
        protocol_read: Callable[[bytes], tuple[Any, Any]],
        format: str | None,
        keyed: bool,
    ) -> None: ...
