"""List and verify map outputs. Nothing in them is unpickled, so any file is safe to inspect."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from itertools import groupby, pairwise

from fastshuffle._core.sources import Census
from fastshuffle.errors import ShuffleError
from fastshuffle.shuffle.map_output import HEADER, read_handle
from fastshuffle.shuffle.runs import Mark, StoredRun, StoredSegment, read_place

_ROW = "{:>10} {:>14} {:>14} {:>14} {:>14} {:>14}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="as a Writer makes them")
    parser.add_argument("-q", "--quiet", action="store_true", help="only report damage")


def run(arguments: argparse.Namespace) -> int:
    status = 0
    for path in arguments.files:
        try:
            for line in _inspect(path):
                if not arguments.quiet:
                    print(line)
        except ShuffleError as error:
            sys.stdout.flush()
            print(f"fastshuffle inspect: {error}", file=sys.stderr)
            status = 1
    return status


def _inspect(path: str) -> Iterator[str]:
    output = read_handle(path, None, partial(read_place, path))
    if read_place(path, output.size_bytes, 1):
        raise output.lost("other bytes follow its end", output.size_bytes)
    traits = {"raw": output.raw, "ordered values": output.suffixed, "classes": output.classes}
    facts = [f"{output.size_bytes:,} bytes", f"partitions: {output.partitions:,}"]
    yield f"{path!r}: {', '.join(facts + [name for name in traits if traits[name]])}"
    yield _ROW.format("partition", "records", "keys", "key bytes", "value bytes", "stored bytes")
    all_keys = 0
    for ((partition, _), begin, before), (_, end, after) in pairwise(_starts(StoredRun(output))):
        totals = [later - earlier for earlier, later in zip(before, after, strict=True)]
        if not HEADER.size <= begin <= end <= output.blocks_end or min(totals) < 0:
            raise output.lost(f"its index is out of order at partition {partition}")
        census = Census(StoredSegment(output, path, begin, end, totals[0]).open(), output.suffixed)
        census.drain()
        all_keys += census.groups
        yield _row(partition, totals[0], census.groups, *totals[1:], end - begin)
    stored_bytes = output.blocks_end - HEADER.size
    yield _row("all", output.records, all_keys, output.key_bytes, output.value_bytes, stored_bytes)
    yield "verified: every checksum and record count is right"


def _starts(run: StoredRun) -> Iterator[Mark]:
    """The first mark of each partition that has records, then the one for the end."""
    return (next(marks) for _, marks in groupby(run.marks(), key=lambda mark: mark[0][0]))


def _row(name: int | str, *numbers: int) -> str:
    return _ROW.format(name, *(f"{number:,}" for number in numbers))
