from collections.abc import Iterable
from typing import Any

from fastshuffle._core.collector import Collector

def add_sums(collector: Collector, chunks: Iterable[tuple[Any, Any]], rows: int) -> int: ...
