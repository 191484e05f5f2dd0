"""Makes each seeded input once and keeps it."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np


@dataclass(frozen=True)
class Input:
    """A file or folder. Its name, size and seed identify it: rename it when `write` changes."""

    name: str  # With its extension.
    write: Callable[[BinaryIO, int, np.random.Generator], None]
    size: int  # At scale 1, in the unit that `write` takes: bytes or rows.
    scales: bool = True
    seed: int = 1
    needs: Path | None = None  # Without this file, its workloads are skipped.
    file_bytes: int | None = None  # Makes it a folder of files of about this size.

    def missing(self) -> list[str]:
        return [str(self.needs)] if self.needs and not self.needs.exists() else []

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
                if self.file_bytes:
                    _cut(unfinished, self.file_bytes, path)
                else:
                    unfinished.rename(path)
            finally:
                unfinished.unlink(missing_ok=True)
        return path


def _cut(whole: Path, file_bytes: int, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as name, whole.open("rb") as file:
        unfinished = Path(name, "files")
        unfinished.mkdir()
        for number, lines in enumerate(iter(lambda: file.readlines(file_bytes), [])):
            (unfinished / f"{number:06}.txt").write_bytes(b"".join(lines))
        unfinished.rename(folder)
