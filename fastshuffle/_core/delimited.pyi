from collections.abc import Sequence
from typing import Any

ROW_START: int
BROKEN: int
STATES: tuple[int, ...]

class Malformed(Exception): ...

class Parser:
    names: tuple[str, ...] | None
    width: int
    lines: int
    first_row_line: int
    def __init__(
        self, delimiter: str, header: bool, names: tuple[str, ...] | None, width: int, lines: int
    ) -> None: ...
    def feed(self, text: str) -> tuple[list[Any], Sequence[int]]: ...
    def finish(self) -> None: ...

def scan(data: bytes, delimiter: int, state: int) -> int: ...
def row_end(data: bytes, delimiter: int, state: int) -> int: ...
