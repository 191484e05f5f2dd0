"""The verbs on lines, and on CSV and JSON Lines by fields, with no object for an input row."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from fastshuffle._core.collector import Collector, Field
from fastshuffle.errors import InputError
from fastshuffle.io.pieces import Piece
from fastshuffle.io.skimming import Skimmed, Wanted, skim
from fastshuffle.io.source import Batch, Files, Split
from fastshuffle.job.inputs import FileInput, Input
from fastshuffle.job.plan import Plan
from fastshuffle.job.python_job import Feed, PythonJob
from fastshuffle.shuffle.budget import MIB

# Odd rows and an output's records are objects, which threads cannot make side by side. Past this
# size that may cost more than starting processes does.
_MAX_THREADED_BYTES = 256 * MIB
_MAX_THREADED_SORT_BYTES = 64 * MIB  # Its output has every line.


def for_text(
    job: PythonJob, files: Files, key: Field, value: Any
) -> tuple[PythonJob, Input] | None:
    """Return None where a function or the result needs whole rows."""
    has_values = isinstance(value, Field) or (value is None and job.fold == "count")
    if files.batches or job.order or not has_values:
        return None
    wanted = Wanted(key.name, value and value.name)
    threaded = (
        not callable(job.combiner)
        and (job.fold is not None or job.output is None)
        and files.is_seekable
        and files.size_bytes <= _MAX_THREADED_BYTES
        and _starts_plainly(files, wanted)
    )
    return _skimming(job, files, wanted, threaded)


def for_lines(job: PythonJob, files: Files) -> tuple[PythonJob, Input] | None:
    """For a sort without a key. Return None for other records than lines."""
    if files.batches or files.formats != {"lines"}:
        return None
    is_small = files.is_seekable and files.size_bytes <= _MAX_THREADED_SORT_BYTES
    return _skimming(job, files, Wanted(None, None), is_small)


def _skimming(
    job: PythonJob, files: Files, wanted: Wanted, threaded: bool
) -> tuple[PythonJob, Input]:
    job = replace(job, feeds=[partial(_feed, job.feeds[0])], threaded=threaded)
    return job, SkimmedInput(files, wanted)


def _starts_plainly(files: Files, wanted: Wanted) -> bool:
    first = files.members[0]
    with suppress(InputError):  # Its map will meet that again.
        for batch in islice(skim(Piece(first, first.size_bytes), wanted), 2):
            if isinstance(rows := batch.records, Skimmed):
                rows.add_to(None)
                return rows.is_whole
    return False


def _feed(feed_objects: Feed, collector: Collector, records: Any) -> None:
    if isinstance(records, Skimmed):
        records.add_to(collector)
    else:
        feed_objects(collector, records)


class SkimmedInput(FileInput):
    def __init__(self, files: Files, wanted: Wanted) -> None:
        super().__init__(files)
        self._wanted = wanted

    def splits(self, plan: Plan) -> Iterator[Any]:
        for split in super().splits(plan):
            yield SkimmedSplit(split, self._wanted) if isinstance(split, Split) else split


class SkimmedSplit:
    def __init__(self, split: Split, wanted: Wanted) -> None:
        self._split, self._wanted = split, wanted
        self.size_bytes, self.local_only = split.size_bytes, split.local_only

    def __str__(self) -> str:
        return str(self._split)

    def read(self) -> Iterator[Batch]:
        for piece in self._split.pieces:
            yield from skim(piece, self._wanted)
