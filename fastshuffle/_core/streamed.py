"""What a sink must know of a group too large for memory."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any


class Streamed(Sequence[Any]):
    """Stands for a list that lives in scratch space."""

    @abstractmethod
    def batches(self) -> Iterator[list[Any]]:
        """Yield the items in order, a few at a time."""
