"""The parts of a Result, and how their records are read."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fastshuffle._core.sources import Source
from fastshuffle.config import Config
from fastshuffle.shuffle import budget
from fastshuffle.shuffle.map_output import MapOutput
from fastshuffle.shuffle.merging import open_merged
from fastshuffle.shuffle.new_file import ScratchFile
from fastshuffle.shuffle.remote import Remote
from fastshuffle.shuffle.runs import Run, Selection, StoredRun, StoredSegment
from fastshuffle.shuffle.scratch import Scratch
from fastshuffle.shuffle.values import Values
from fastshuffle.shuffle.workspace import Layout, RunWriter, Shape, Workspace


class Shelf(NamedTuple):
    """All that it takes to read a Result's records, in this process or a worker."""

    config: Config
    layout: Layout
    shape: Shape
    remote: Remote | None = None
    scratch: Scratch | None = None  # For large groups. None makes its own.
    owner: object = None  # Keeps the stored files alive.
    spare_bytes: int = 0  # A large group up to this size needs no scratch space.

    def lent(self) -> "Shelf":
        """Return a shelf to pickle. Its lender must outlive it."""
        return self._replace(scratch=None, owner=None, spare_bytes=0)

    def run(self, output: MapOutput) -> StoredRun:
        return StoredRun(output, self.remote.place(output) if self.remote and output.url else None)

    def batches(self, source: Source) -> Iterator[list[Any]]:
        scratch = self.scratch or Scratch.of(self.config)
        workspace = Workspace(self.config, budget.share(self.config, 0), scratch, self.layout)
        workspace.group_bytes = self.spare_bytes
        reading = workspace.reading(source, self.shape, self._restore)
        while batch := reading.take():
            yield batch

    def _restore(self, payload: bytes) -> Values:
        import pickle

        return Values(self.run(pickle.loads(payload)), self.owner, owns_file=False)


class ResultPart(NamedTuple):
    """The merge of `selection` from `runs`. Most parts are one run, whole."""

    runs: Sequence[Run]
    selection: Selection = Selection()

    @property
    def records(self) -> int:
        if self.selection == Selection():
            return sum(run.records for run in self.runs)
        low, high = self.selection
        return sum(run.count_before(high) - run.count_before(low) for run in self.runs)

    @property
    def size_bytes(self) -> int:
        return sum(segment.size_bytes for segment in self._segments())

    def open(self) -> Source:
        return open_merged(self._segments())

    def slices(self, target_bytes: int, shelf: Shelf, scratch: Scratch) -> Iterator[StoredSegment]:
        """Cut it into segments that a worker can read, writing it out first if need be."""
        run = self.runs[0]
        if (
            len(self.runs) > 1
            or not isinstance(run, StoredRun)
            or run.whole().in_memory
            or (self.selection != Selection())
        ):
            file, layout = ScratchFile(scratch, "result"), shelf.layout._replace(partitions=1)
            with RunWriter(file, 0, layout, shelf.config.codec) as writer:
                writer.blocks.write(self.open())
                run = writer.finish()
        # A cut between blocks could divide a group.
        return iter([run.whole()]) if shelf.shape == "groups" else run.slices(target_bytes)

    def _segments(self) -> list[Any]:
        if self.selection == Selection():
            return [run.whole() for run in self.runs]
        return [run.segment(self.selection) for run in self.runs]
