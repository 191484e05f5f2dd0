"""What a workload is made of: an input, contenders and a target."""

import importlib.util
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from bench.contenders.cores import CORES
from bench.digests import Digest, ordered
from bench.inputs import Input

MEMORY_MIB = 256


class Files(NamedTuple):
    """One run's paths. `output` does not exist yet and `scratch` is an empty folder."""

    input: Path
    output: Path
    scratch: Path


@dataclass(frozen=True)
class Contender:
    """One whole process that reads the input and leaves a file or a folder of parts."""

    name: str
    command: Callable[[Files], Sequence[str | Path]]  # Called before the clock starts.
    modules: tuple[str, ...] = ()  # Without these modules or programs it is skipped.
    programs: tuple[str, ...] = ()
    extra: bool = False  # A peer that the target ignores and that runs only on request.
    input: Input | None = None  # In place of the workload's.
    memory_mib: int | None = MEMORY_MIB  # The budget that ours is held to, if any.

    def missing(self) -> list[str]:
        modules = [name for name in self.modules if importlib.util.find_spec(name) is None]
        return modules + [name for name in self.programs if shutil.which(name) is None]


@dataclass(frozen=True)
class Speedup:
    """The fastest peer takes at least `times` our time per byte of input."""

    times: float
    memory_growth: float | None = None  # Our peak is at most this many times that peer's.


@dataclass(frozen=True)
class Overhead:
    """We take less than `seconds` more than the floor."""

    seconds: float


@dataclass(frozen=True)
class Workload:
    name: str
    summary: str
    input: Input
    ours: Contender
    target: Speedup | Overhead
    peers: tuple[Contender, ...] = ()
    floor: Contender | None = None  # Timed, and has no output.
    references: tuple[Contender, ...] = ()  # Run once, untimed, to check outputs against.
    digest: Digest = ordered
    sampled: bool = False  # Timed runs save only a sample: see bench.contenders.saving.


def script(name: str, module: str, *arguments: str, **options: Any) -> Contender:
    """Run `python -m bench.contenders.MODULE INPUT OUTPUT ARGUMENTS...`."""
    python = [sys.executable, "-m", f"bench.contenders.{module}"]
    return Contender(name, lambda files: [*python, *files[:2], *arguments], **options)


def shell(name: str, line: str, **options: Any) -> Contender:
    """Run a bash line, with {input}, {output}, {scratch}, {python} and {cores} filled in."""

    def command(files: Files) -> list[str]:
        fields = {**files._asdict(), "python": sys.executable, "cores": CORES}
        quoted = {field: shlex.quote(str(value)) for field, value in fields.items()}
        return ["bash", "-o", "pipefail", "-c", line.format(**quoted)]

    return Contender(name, command, **options)
