"""The handle of a stored run, and the summary at its end that holds the same facts."""

import os
import struct
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fastshuffle._core.runs import MAGIC, MAX_PARTITIONS, VERSION, checksum, parse_directory
from fastshuffle.errors import LostOutputError

Totals = tuple[int, int, int]  # Records, key bytes and value bytes.

HEADER = struct.Struct("<8sIQ")
_SUMMARY = struct.Struct("<16sI??QQQQQQI")
_FOOTER = struct.Struct("<II")


@dataclass(frozen=True)
class MapOutput:
    """Names one map output and says where its index is. Small, hashable and picklable."""

    path: str
    url: str | None
    size_bytes: int
    id: bytes = field(repr=False)
    partitions: int
    raw: bool = field(repr=False)
    suffixed: bool = field(repr=False)
    blocks_end: int = field(repr=False)
    records: int
    key_bytes: int = field(repr=False)
    value_bytes: int = field(repr=False)
    largest_block_bytes: int = field(repr=False)
    digest: int = field(repr=False)
    directory: bytes = field(repr=False)
    classes: bytes = field(repr=False)

    def __str__(self) -> str:
        return f"{self.url}/{self.name}" if self.url else self.path

    def __fspath__(self) -> str:
        return self.path

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def at(self, url: str | None) -> "MapOutput":
        """Return a handle for this output as served by the shuffle server at `url`."""
        return replace(self, url=url)

    def lost(self, cause: object, offset: int | None = None) -> LostOutputError:
        cause = getattr(cause, "strerror", None) or cause
        place = "" if offset is None else f" at byte {offset}"
        return LostOutputError(f"the map output {self} is lost or damaged{place}: {cause}", self)

    def trailer(self) -> bytes:
        summary = _SUMMARY.pack(
            self.id,
            self.partitions,
            self.raw,
            self.suffixed,
            self.blocks_end,
            self.records,
            self.key_bytes,
            self.value_bytes,
            self.largest_block_bytes,
            self.digest,
            len(self.directory),
        )
        summary += self.directory + self.classes
        return summary + _FOOTER.pack(len(summary), checksum(summary))


def read_handle(path: str, url: str | None, read: Callable[[int, int], bytes]) -> MapOutput:
    """Make the handle of a stored run, given `read(offset, length)`. Nothing is unpickled."""
    name = f"{url}/{path}" if url else path

    def damaged(cause: object) -> LostOutputError:
        return LostOutputError(f"the map output {name} is lost or damaged: {cause}", name)

    def exactly(offset: int, length: int) -> bytes:
        if not 0 <= offset < 1 << 62:
            raise damaged("it states an impossible size")
        try:
            data = bytes(read(offset, length))
        except OSError as error:
            raise damaged(error.strerror or error) from error
        if len(data) != length:
            raise damaged("it is cut short")
        return data

    magic, version, size_bytes = HEADER.unpack(exactly(0, HEADER.size))
    if magic != MAGIC:
        raise damaged("it does not start as a map output does")
    if version != VERSION:
        raise damaged(f"it has format version {version}, and this release reads {VERSION}")
    summary_end = size_bytes - _FOOTER.size
    summary_bytes, expected = _FOOTER.unpack(exactly(summary_end, _FOOTER.size))
    summary = exactly(summary_end - summary_bytes, summary_bytes)
    if checksum(summary) != expected or summary_bytes < _SUMMARY.size:
        raise damaged("its summary fails its checksum")
    *facts, directory_bytes = _SUMMARY.unpack_from(summary)
    rest = summary[_SUMMARY.size :]
    facts += rest[:directory_bytes], rest[directory_bytes:]
    output = MapOutput(path, url, size_bytes, *facts)
    if not _is_plausible(output):
        raise damaged("its summary is malformed")
    return output


def _is_plausible(output: MapOutput) -> bool:
    """A checksum shows that the bytes are as written, not that they were written well."""
    try:
        pages = parse_directory(output.directory)
    except ValueError:
        return False
    starts = [mark[0] for mark, *_ in pages] + [(output.partitions, b"")]
    return (
        1 <= output.partitions <= MAX_PARTITIONS
        and HEADER.size <= output.blocks_end <= output.size_bytes
        and bool(pages) == bool(output.records)
        and starts == sorted(starts)
        and all(offset + size <= output.size_bytes for _, offset, size, _ in pages)
    )
