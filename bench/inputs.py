"""Makes each seeded input once and keeps it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np


@dataclass(frozen=True)
class Input:
    """One file. Its name, size and seed identify it, so rename it when `write` changes."""

    name: str  # With its extension.
    write: Callable[[BinaryIO, int, np.random.Generator], None]
    size: int  # At scale 1, in the unit that `write` takes: bytes or rows.
    scales: bool = True
    seed: int = 1

    def make(self, folder: Path, scale: float = 1) -> Path:
        size = max(1, round(self.size * scale)) if self.scales else self.size
        stem, dot, extension = self.name.partition(".")
        path = folder / f"{stem}-{size}-seed{self.seed}{dot}{extension}"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            unfinished = folder / f".{path.name}.{os.getpid()}"
            try:
                with unfinished.open("wb") as file:
                    self.write(file, size, np.random.default_rng(self.seed))
                    file.flush()
                    os.fsync(file.fileno())  # Or write-back would disturb the first runs.
                unfinished.rename(path)
            finally:
                unfinished.unlink(missing_ok=True)
        return path
