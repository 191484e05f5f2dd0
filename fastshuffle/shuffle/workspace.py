"""What the stages of one task share: limits, scratch space, counters, and how records look."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from fastshuffle import codecs
from fastshuffle._core.decoder import Decoder
from fastshuffle._core.encoder import REDUCER_NAMES, Encoder
from fastshuffle._core.reading import Groups, Records
from fastshuffle._core.reducing import Reduction
from fastshuffle._core.runs import BlockWriter
from fastshuffle._core.sources import Fold, Source
from fastshuffle._core.spool import Spool
from fastshuffle.config import Config
from fastshuffle.errors import ConfigError
from fastshuffle.shuffle.budget import Budget
from fastshuffle.shuffle.map_output import MapOutput
from fastshuffle.shuffle.new_file import NewFile, ScratchFile
from fastshuffle.shuffle.runs import StoredRun
from fastshuffle.shuffle.scratch import Scratch
from fastshuffle.shuffle.tally import Tally
from fastshuffle.shuffle.values import Values


class NativeCombiner(NamedTuple):
    """`combine` makes a source that needs no GIL, so it can run on a spill's own thread."""

    combine: Callable[[Source], Source]


Combiner = str | NativeCombiner | Callable[..., Any] | None
# What records are read as: "keys", "values", "pairs", "groups", or a function of their source.
Shape = str | Callable[[Source], "Batches"]


class Batches(Protocol):
    @property
    def partition(self) -> int: ...

    def take(self) -> Any:
        """Return the next few records, all from `partition`; none at the end."""


class Layout(NamedTuple):
    """What the records of a shuffle look like. Suffixed keys carry `order` or a join's side."""

    partitions: int = 1
    raw: bool = False
    suffixed: bool = False


def check_combiner(combiner: Any, order: Any) -> None:
    names = [name for name in REDUCER_NAMES if name not in ("count", "mean")]
    if combiner in ("count", "mean"):
        raise ConfigError(
            f"{combiner!r} cannot be a combiner, since it would be applied to its own results: "
            "use it as the reducer, where it combines by itself"
        )
    if combiner is not None and not callable(combiner) and combiner not in names:
        raise ConfigError(f"combiner must be a function or one of {names}, got {combiner!r}")
    if combiner is not None and order is not None:
        raise ConfigError("a combiner would run before `order` has applied: drop one of them")


class RunWriter:
    """Writes one run. Leaving its `with` block by an exception removes the file."""

    def __init__(self, file: NewFile, memory_bytes: int, layout: Layout, codec: str | None) -> None:
        self._file, self._layout = file, layout
        chosen = codecs.by_name(codec or "none")
        self.blocks = BlockWriter(
            file.name,
            memory_bytes,
            file.failure,
            move=file.move,
            compress=chosen.compressor(),
            codec=chosen.number,
            separators=layout.partitions == 1,
            suffixed=layout.suffixed,
        )

    def __enter__(self) -> "RunWriter":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is not None:
            self.abandon()

    def finish(self, classes: bytes = b"") -> StoredRun:
        blocks_end, totals, largest_block_bytes, digest, directory = self.blocks.finish()
        facts: list[Any] = [*self._layout, blocks_end, *totals, largest_block_bytes, digest]
        output = MapOutput("", None, 0, os.urandom(16), *facts, directory, classes)  # type: ignore[call-arg]
        self.blocks.close(output.trailer())
        path = self.blocks.path
        output = replace(output, path=path or "in memory", size_bytes=self.blocks.size_bytes)
        return StoredRun(output, path or memoryview(self.blocks))

    def abandon(self) -> None:
        self.blocks.abandon()
        self._file.remove()


class Workspace:
    """For one thread. `classes` gathers the unimportable classes that values refer to."""

    def __init__(
        self,
        config: Config,
        budget: Budget,
        scratch: Scratch,
        layout: Layout,
        combiner: Combiner = None,
    ) -> None:
        self.config = config
        self.budget = budget
        self.scratch = scratch
        self.layout = layout
        self.combiner = combiner
        self.tally = Tally()
        self.classes: list[type] = []
        self.group_bytes = 0  # A large group up to this size needs no scratch space.

    def new_run(
        self, kind: str, *, memory_bytes: int = 0, file: NewFile | None = None
    ) -> RunWriter:
        """Start a sorted run. It stays in memory until it passes `memory_bytes`."""
        file = file or ScratchFile(self.scratch, kind)
        return RunWriter(file, memory_bytes, self.layout, self.config.codec)

    def encoder(self, keep: Callable[[Any], bytes] | None = None) -> Encoder:
        return Encoder(self.classes, self.layout.raw, keep)

    def combined(self, source: Source) -> Source:
        if self.combiner is None:
            return source
        if isinstance(self.combiner, NativeCombiner):
            return self.combiner.combine(source)
        if isinstance(self.combiner, str):
            return Fold(source, self.combiner, False, self.encoder())
        return Reduction(self.groups(source), self.combiner, self.encoder(), combining=True)

    @contextmanager
    def combining(self, source: Source, wanted: bool = True) -> Iterator[Source]:
        """Give `source`, through the combiner if there is one and it is wanted, and count it."""
        combined = self.combined(source) if wanted else source
        yield combined
        if combined is not source:
            self.tally.count_combined(source.records, combined.records)

    def groups(self, source: Source, sides: int = 0) -> Groups:
        return Groups(
            source, Decoder(self.layout.raw), self.layout.suffixed, self._open_spool, sides
        )

    def reading(
        self, source: Source, shape: Shape, restore: Callable[[bytes], Any] | None = None
    ) -> Batches:
        if callable(shape):
            return shape(source)
        if shape == "groups":
            return self.groups(source)
        return Records(source, Decoder(self.layout.raw, restore), self.layout.suffixed, shape)

    def _open_spool(self) -> tuple[Spool, Callable[[], Sequence[Any]]]:
        file = ScratchFile(self.scratch, "values")
        writer = RunWriter(file, self.group_bytes, Layout(raw=self.layout.raw), self.config.codec)
        spool = Spool(writer.blocks, self.encoder())

        def finish() -> Values:
            run = writer.finish()
            return Values(run, self.scratch, owns_file=not run.memory_bytes)

        return spool, finish
