from collections.abc import Sequence
from typing import Any, final

from fastshuffle._core.skimming import Picker

ROW_START: int
BROKEN: int
STATES: tuple[int, ...]

class Malformed(Exception): ...

@final
class Parser:
    names: tuple[str, ...] | None
    width: int
    lines: int
    first_row_line: int
    is_between_rows: bool
    def __init__(
        self, delimiter: str, header: bool, names: tuple[str, ...] | None, width: int, lines: int
    ) -> None: ...
    def pass_over(self, text: memoryview, lines: int) -> None: ...
    def feed(self, given: memoryview) -> tuple[list[Any], Sequence[int]]: ...
    def finish(self) -> None: ...

@final
class CsvPicker(Picker):
    def __init__(self, parser: Parser, indexes: Sequence[int]) -> None: ...

def scan(data: bytes, delimiter: int, state: int) -> int: ...
def row_end(data: bytes, delimiter: int, state: int) -> int: ...
