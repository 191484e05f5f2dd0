"""Merges segments, in several passes when there are too many to open at once.

Only neighbours are merged, which is what keeps equal keys in input order.
"""

from collections.abc import Sequence
from itertools import accumulate

from fastshuffle._core.sources import Merge, Source
from fastshuffle.shuffle.runs import BufferSegment, Segment, StoredSegment
from fastshuffle.shuffle.workspace import Workspace

# Readers may always use this much, out of the process's fixed overhead.
_FREE_READER_BYTES = 8 << 20
# A task holds a large record as read, as objects, encoded, in a block and compressed.
RECORD_COPIES = 5


def first_pass_width(count: int, fan_in: int) -> int:
    """Return how many runs to merge next. A narrow first pass lets all later ones be full."""
    return count if count <= fan_in else (count - 2) % (fan_in - 1) + 2


def lightest_window(sizes: Sequence[int], width: int) -> int:
    """Return where the `width` neighbours with the fewest bytes start."""
    sums = [0, *accumulate(sizes)]
    return min(range(len(sizes) - width + 1), key=lambda start: sums[start + width] - sums[start])


def copies_bytes(segments: Sequence[Segment]) -> int:
    """Return the memory to leave for the copies of their large records, if they have any."""
    sizes = (each.large_bytes for each in segments if isinstance(each, StoredSegment))
    return RECORD_COPIES * max(sizes, default=0)


def fan_in(workspace: Workspace, segments: Sequence[Segment], memory_bytes: int) -> int:
    """Return `merge_factor`, or less if descriptors or `memory_bytes` demand it."""
    sizes = sorted((each.reader_bytes for each in segments if not each.in_memory), reverse=True)
    if aside_bytes := copies_bytes(segments):
        buffers = (each.region.memory_bytes for each in segments if isinstance(each, BufferSegment))
        memory_bytes -= aside_bytes + max(buffers, default=0)
    room = max(memory_bytes, _FREE_READER_BYTES)
    limits = [workspace.budget.max_open_files, workspace.config.merge_factor or 1 << 30]
    if sum(sizes) > room:
        limits.append(sum(total <= room for total in accumulate(sizes)))
    return max(2, min(limits))


def open_merged(segments: Sequence[Segment], *later: Source) -> Source:
    sources = [*(segment.open() for segment in segments if segment.records), *later]
    return sources[0] if len(sources) == 1 else Merge(sources)


def merge_to_run(
    workspace: Workspace, segments: Sequence[Segment], *, combine: bool, memory_bytes: int = 0
) -> StoredSegment:
    """Merge `segments` into a temporary run that replaces them."""
    with (
        workspace.tally.span("merge"),
        workspace.new_run("merge", memory_bytes=memory_bytes) as writer,
        workspace.combining(open_merged(segments), combine) as source,
    ):
        writer.blocks.write(source)
        merged = writer.finish().whole(temporary=True)
    for segment in segments:
        segment.discard()
    if not merged.in_memory:
        workspace.tally.counters["SPILLED_RECORDS"] += merged.records
    return merged


def narrow(workspace: Workspace, segments: Sequence[Segment], width: int) -> list[Segment]:
    """Merge until at most `width` segments are on disk. Each pass counts in MERGE_PASSES."""
    segments = [segment for segment in segments if segment.records]
    while len(places := [at for at, each in enumerate(segments) if not each.in_memory]) > width:
        taken = first_pass_width(len(places), width)
        first = lightest_window([segments[at].size_bytes for at in places], taken)
        window = slice(places[first], places[first + taken - 1] + 1)
        segments[window] = [merge_to_run(workspace, segments[window], combine=False)]
        workspace.tally.counters["MERGE_PASSES"] += 1
    return segments
