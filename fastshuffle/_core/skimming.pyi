from collections.abc import Iterable
from typing import Any, final

from fastshuffle._core.collector import Collector

class Picker: ...

@final
class JsonPicker(Picker):
    def __init__(self, names: Iterable[str]) -> None: ...

@final
class Skimmer:
    def __init__(self, picker: Picker, keys: Any, values: Any) -> None: ...
    def skim(self, text: memoryview, collector: Collector | None) -> tuple[int, int, int]: ...
