"""`Reader`: merges one partition of many map outputs."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from fastshuffle._core.flat import Flat
from fastshuffle.config import Config, checked_count, configure
from fastshuffle.errors import ClosedError, ConfigError, LostOutputError
from fastshuffle.shuffle import budget
from fastshuffle.shuffle.fetcher import DEFAULT_COPIES, Fetcher
from fastshuffle.shuffle.map_output import MapOutput, read_handle
from fastshuffle.shuffle.merging import open_merged
from fastshuffle.shuffle.remote import EngineRemote, HttpRemote, Remote
from fastshuffle.shuffle.runs import Segment, Selection, StoredRun, read_place
from fastshuffle.shuffle.scratch import Scratch
from fastshuffle.shuffle.workspace import Combiner, Layout, Workspace, check_combiner
from fastshuffle.shuffle.writer import check_raw


class Reader:
    """Gives the pairs of `partition` in key order; equal keys come in the order of `outputs`.

    An output is a handle, a path, or the URL of a server followed by a file's name. One given
    twice counts once. With `fetch(output, offset, length)`, all bytes come from that function.
    `tls` holds the `ca`, `certificate`, `key` or `ssl_context` for https.
    """

    def __init__(
        self,
        outputs: Iterable[MapOutput | str | os.PathLike[str]],
        partition: int = 0,
        *,
        combiner: Combiner = None,
        raw: bool | None = None,
        secret: str | bytes | None = None,
        tls: dict[str, Any] | None = None,
        fetch: Callable[[Any, int, int], Any] | None = None,
        config: Config | None = None,
        **settings: Any,
    ) -> None:
        config = configure(config, settings)
        if isinstance(outputs, str | bytes | os.PathLike):
            raise TypeError("a Reader takes a list of outputs, not a single one")
        given: dict[Any, Any] = {}
        self._remote: Remote | None = None
        if fetch is not None:
            # The engine gets each output back in the form that it gave.
            self._remote = EngineRemote(
                lambda output, *span: fetch(given.get(output, output), *span), config.copy_backoff
            )
        elif secret is not None:
            self._remote = HttpRemote(secret, config.copy_backoff, partial(dict, tls or {}))
        self._engine_fetches = fetch is not None
        given.update((self._handle(output), output) for output in outputs)
        handles = list({handle.id: handle for handle in given}.values())
        layout = _common_layout(handles)
        if raw is not None and handles and raw != layout.raw:
            raise ConfigError(f"{handles[0]} was written with raw={layout.raw}")
        partition = checked_count(
            "partition", partition, 0, layout.partitions - 1 if handles else None
        )
        check_combiner(combiner, layout.suffixed or None)
        check_raw(layout.raw, combiner)
        self._workspace = Workspace(
            config,
            budget.share(config, budget.total_memory(config)),
            Scratch.of(config),
            layout,
            combiner,
        )
        self.counters = self._workspace.tally.counters
        self._fetcher = Fetcher(
            self._workspace,
            Selection.of_partitions(partition, partition + 1),
            len(handles),
            self._remote,
            lambda run: fetch is not None or run.output.url is not None,
            DEFAULT_COPIES if fetch is None else 1,  # An engine's fetch may not be thread-safe.
        )
        self._segments: list[Segment] | None = None
        try:
            self._classes = [_unpickle(blob) for blob in {each.classes for each in handles} if blob]
            for number, handle in enumerate(handles):
                self._fetcher.offer(number, StoredRun(handle))
            self._segments = list(self._fetcher.gather())
        except BaseException:
            self.close()
            raise
        finally:
            if self._remote:
                self._remote.close()

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return Flat(self._batches("pairs"))

    def groups(self) -> Iterator[tuple[Any, Any]]:
        """Give (key, values) for each key."""
        return Flat(self._batches("groups"))

    def close(self) -> None:
        self._segments = None
        self._fetcher.close()
        self._workspace.scratch.close()

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _batches(self, shape: str) -> Iterator[list[Any]]:
        merged = open_merged(self._open_segments())
        reading = self._workspace.reading(self._workspace.combined(merged), shape)
        while batch := reading.take():
            yield batch
            self._open_segments()

    def _open_segments(self) -> list[Segment]:
        if self._segments is None:
            raise ClosedError("this reader is closed")
        return self._segments

    def _handle(self, output: Any) -> MapOutput:
        is_handle = isinstance(output, MapOutput)
        name = str(output) if is_handle else os.fsdecode(output)
        if self._engine_fetches or name.startswith(("http://", "https://")):
            if self._remote is None:
                raise ConfigError(f"reading {name} needs the server's secret=")
            url, _, path = (None, "", name) if self._engine_fetches else name.rpartition("/")
            return output if is_handle else read_handle(path, url, self._remote.place(output))  # type: ignore[arg-type]
        path = os.path.abspath(name)
        try:
            found = read_handle(path, None, partial(read_place, path))
        except LostOutputError as error:
            error.output = output
            raise
        if is_handle and found.id != output.id:
            raise output.lost("another output has taken its place")
        return found


def _common_layout(handles: list[MapOutput]) -> Layout:
    layouts = {Layout(each.partitions, each.raw, each.suffixed): each for each in handles}
    if len(layouts) > 1:
        described = "; ".join(
            f"{handle} has partitions={layout.partitions}, raw={layout.raw} and "
            f"{'an' if layout.suffixed else 'no'} order"
            for layout, handle in layouts.items()
        )
        raise ConfigError(f"these outputs are not of one shuffle: {described}")
    return next(iter(layouts), Layout())


def _unpickle(blob: bytes) -> Any:
    import pickle

    return pickle.loads(blob)
