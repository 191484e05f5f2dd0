"""`Writer`: makes one map output."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from fastshuffle._core.collector import Bulk, Collector, Field
from fastshuffle._core.runs import MAX_PARTITIONS
from fastshuffle.config import Config, checked_count, configure
from fastshuffle.errors import ClosedError, ConfigError, OutputError, OutputExistsError
from fastshuffle.shuffle import budget
from fastshuffle.shuffle.map_output import MapOutput
from fastshuffle.shuffle.new_file import NewFile, ScratchFile
from fastshuffle.shuffle.scratch import Scratch
from fastshuffle.shuffle.sorter import Sorter
from fastshuffle.shuffle.workspace import Combiner, Layout, Workspace, check_combiner


def getter(name: str, given: Any) -> Any:
    """Return the function that a function, a field or a tuple of fields stands for."""
    if given is None or callable(given):
        return given
    fields = given if isinstance(given, tuple | list) else [given]
    if not fields or not all(isinstance(field, str | int) for field in fields):
        raise ConfigError(f"{name} must be a function, a field or a tuple of fields, got {given!r}")
    return Field(tuple(given) if fields is given else given)


def check_raw(raw: bool, combiner: Combiner, order: Any = None) -> None:
    if raw and (order is not None or combiner in ("sum", "min", "max", "last")):
        raise ConfigError(
            "raw=True leaves values opaque, so it takes no order, and of the named combiners "
            "only 'first'"
        )


class Writer:
    """Sorts records by partition and key into the file `path`, in bounded memory.

    The file appears only when the `with` block ends cleanly, or on `close()`. Given a `Scratch`
    for a path, it makes a new file there, in whichever folder has room.
    """

    add: Callable[..., None]
    """add(key, value, partition=None)"""

    def __init__(
        self,
        path: str | os.PathLike[str] | Scratch,
        partitions: int = 1,
        *,
        combiner: Combiner = None,
        partitioner: Callable[[Any, int], int] | None = None,
        order: Any = None,
        raw: bool = False,
        config: Config | None = None,
        **settings: Any,
    ) -> None:
        config = configure(config, settings)
        partitions = checked_count("partitions", partitions, 1, MAX_PARTITIONS)
        check_combiner(combiner, order)
        check_raw(raw, combiner, order)
        if partitioner is not None and not callable(partitioner):
            raise ConfigError(f"partitioner must be a function, got {partitioner!r}")
        self._path = path if isinstance(path, Scratch) else os.path.abspath(path)
        self._closing = threading.Lock()
        self._overwrite = config.overwrite
        self._check_path()
        self._workspace = Workspace(
            config,
            budget.share(config, budget.total_memory(config)),
            Scratch.of(config),
            Layout(partitions, bool(raw), order is not None),
            combiner,
        )
        self._sorter: Sorter | None = Sorter(self._workspace)
        self._collector = Collector(
            self._sorter,
            self._workspace.encoder(),
            fold=combiner if isinstance(combiner, str) else None,
            partitioner=partitioner,
            order=getter("order", order),
        )
        self._output: MapOutput | None = None
        self.add = self._collector.add
        self.counters = self._workspace.tally.counters

    def extend(self, pairs: Iterable[Any] | Bulk) -> None:
        """Add (key, value) pairs, or `Columns`."""
        if isinstance(pairs, Mapping):  # Its keys might pass for pairs.
            raise TypeError("extend takes pairs, not a mapping: pass its .items()")
        self._collector.map([pairs] if isinstance(pairs, Bulk) else pairs)

    @property
    def output(self) -> MapOutput:
        """The handle to give to readers."""
        if self._output is None:
            raise ClosedError("a writer has an output only after it has closed without an error")
        return self._output

    def close(self) -> MapOutput:
        """Finish the file and return its handle."""
        with self._ending():
            if self._sorter is not None:
                try:
                    self._collector.flush()
                    self._collector.close()
                    self._output = self._publish(self._sorter)
                finally:
                    self._free()
        return self.output

    def abort(self) -> None:
        """Free memory and scratch space, and write nothing more."""
        with self._ending():
            self._free()

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is not None:
            self.abort()
        elif self._sorter is not None:
            self.close()

    @contextmanager
    def _ending(self) -> Iterator[None]:
        if not self._closing.acquire(blocking=False):
            raise RuntimeError("this writer is being closed, by another thread or a callback")
        try:
            yield
        finally:
            self._closing.release()

    def _publish(self, sorter: Sorter) -> MapOutput:
        if isinstance(self._path, Scratch):
            file: NewFile = ScratchFile(self._path, "map")
            return sorter.write_output(file, self._pickled_classes).output
        file = NewFile(f"{self._path}.{os.urandom(4).hex()}.partial", self._path)
        self._workspace.scratch.guard(file.path)
        run = sorter.write_output(file, self._pickled_classes)
        self._check_path()
        try:
            os.replace(file.path, self._path)
        except OSError as error:
            raise file.failure(error, run.size_bytes) from error
        return replace(run.output, path=self._path)

    def _free(self) -> None:
        self._collector.close()
        try:
            if self._sorter is not None:
                self._sorter.close()
        finally:
            self._sorter = None
            self._workspace.scratch.close()

    def _check_path(self) -> None:
        if isinstance(self._path, Scratch):
            return
        folder = os.path.dirname(self._path)
        if not os.path.isdir(folder) or os.path.isdir(self._path):
            raise OutputError(f"cannot write {self._path}: it must be a file in an existing folder")
        if os.path.lexists(self._path) and not self._overwrite:
            raise OutputExistsError(f"{self._path} exists: set overwrite=True to replace it")

    def _pickled_classes(self) -> bytes:
        if not self._workspace.classes:
            return b""
        from fastshuffle._core.classes import dumps

        return dumps(self._workspace.classes)
