"""Reduces outputs to short values, and fails when two that should be equal differ."""

import hashlib
import subprocess
from collections.abc import Callable, Hashable
from pathlib import Path

Digest = Callable[[Path], Hashable]


class BenchError(Exception):
    """A contender failed or gave a wrong output."""


def parts(output: Path) -> list[Path]:
    """Return the file itself, or a folder's files in order, without markers and checksums."""
    if not output.is_dir():
        return [output]
    return sorted(path for path in output.iterdir() if not path.name.startswith((".", "_")))


def size_bytes(path: Path) -> int:
    return sum(part.stat().st_size for part in parts(path))


def ordered(output: Path) -> Hashable:
    """Equal for the same bytes, however they are cut into parts."""
    digest = hashlib.sha256()
    for part in parts(output):
        with part.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def unordered(output: Path) -> Hashable:
    """Equal for the same lines, as often each, in any order. Valid within one process."""
    total = 0
    for part in parts(output):
        with part.open("rb") as file:
            total += sum(map(hash, file))
    return total


def unpacked(program: str) -> Digest:
    """Like `ordered`, for one file that `program` decompresses."""

    def digest(output: Path) -> Hashable:
        with output.open("rb") as file:
            ended = subprocess.run([program, "-dc"], stdin=file, capture_output=True)
        if ended.returncode:
            raise BenchError(f"{program} cannot read the output: {ended.stderr.decode()}")
        return hashlib.sha256(ended.stdout).hexdigest()

    return digest


def json_values(output: Path) -> Hashable:
    """Equal for the same JSON Lines in the same order, however numbers are spelled."""
    import msgspec

    values = msgspec.json.Decoder().decode_lines(output.read_bytes())
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()


def parquet_rows(output: Path) -> Hashable:
    """Equal for the same rows in the same order, whatever the columns' names and encodings."""
    import pyarrow.csv
    import pyarrow.parquet

    text = pyarrow.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pyarrow.parquet.read_table(output), text, options)
    return hashlib.sha256(text.getvalue()).hexdigest()


class Agreement:
    """Holds each output against the first one that answered the same question."""

    def __init__(self, digest: Digest) -> None:
        self._digest = digest
        self._first: dict[Hashable, tuple[str, Hashable]] = {}
        self.confirmed: set[str] = set()  # Contenders that agreed with a different one.

    def check(self, question: Hashable, name: str, output: Path) -> None:
        if not output.exists():
            raise BenchError(f"{name} wrote no output")
        found = self._digest(output)
        first, expected = self._first.setdefault(question, (name, found))
        if found != expected:
            raise BenchError(f"OUTPUTS DIFFER: {name} gave {found}, but {first} gave {expected}")
        if first != name:
            self.confirmed |= {first, name}
