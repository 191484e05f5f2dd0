"""Makes one Parquet file of several with one schema, without decoding their pages.

A file is MAGIC, row groups, a footer that says where they are, its length and MAGIC again. So the
row groups are copied as they are, and only the footer is made anew, which Arrow cannot do.
"""

from collections.abc import Sequence

from fastshuffle.io import thrift
from fastshuffle.io.parts import Part, Stretch
from fastshuffle.io.paths import open_file

_MAGIC = b"PAR1"
_TAIL_BYTES = 8

# Field numbers in parquet.thrift. We write no page index, which has offsets outside the footer.
_FILE_ROWS, _FILE_GROUPS = 3, 4
_GROUP_CHUNKS, _GROUP_OFFSETS, _GROUP_ORDINAL = 1, (5,), 7
_CHUNK_DETAILS, _CHUNK_OFFSETS = 3, (2,)
_DETAILS_OFFSETS = 9, 10, 11, 14  # Data pages, index page, dictionary page, Bloom filter.


def joined_stretches(parts: Sequence[Part], footer_path: str) -> list[Stretch]:
    """Write a footer for all of `parts`, and return what the joined file is made of."""
    stretches: list[Stretch] = []
    groups, rows, size_bytes = [], 0, 0
    for part in parts:
        footer, end = _footer_of(part)
        start = len(_MAGIC) if stretches else 0
        rows += footer[_FILE_ROWS][1]
        groups += [_moved(group, size_bytes - start) for group in footer[_FILE_GROUPS][1][1]]
        stretches.append(Stretch(part.path, start, end))
        size_bytes += end - start
    footer[_FILE_ROWS][1], footer[_FILE_GROUPS][1] = rows, (thrift.STRUCT, groups)
    encoded = thrift.dump(footer)
    with open_file(footer_path, "wb") as file:
        file.write(encoded + len(encoded).to_bytes(4, "little") + _MAGIC)
    return [*stretches, Stretch(footer_path, 0, len(encoded) + _TAIL_BYTES)]


def _footer_of(part: Part) -> tuple[thrift.Struct, int]:
    """Return the footer, and where it starts."""
    with open_file(part.path, "rb") as file:
        file.seek(part.size_bytes - _TAIL_BYTES)
        length = int.from_bytes(file.read(4), "little")
        file.seek(start := part.size_bytes - _TAIL_BYTES - length)
        return thrift.load(file.read(length)), start


def _moved(group: thrift.Struct, distance: int) -> bytes:
    def move(struct: thrift.Struct, numbers: Sequence[int]) -> None:
        for number in numbers:
            if number in struct and struct[number][1]:  # Zero stands for none.
                struct[number][1] += distance

    group.pop(_GROUP_ORDINAL, None)  # Optional, and only 16 bits wide.
    move(group, _GROUP_OFFSETS)
    for chunk in group[_GROUP_CHUNKS][1][1]:
        move(chunk, _CHUNK_OFFSETS)
        move(chunk[_CHUNK_DETAILS][1], _DETAILS_OFFSETS)
    return thrift.dump(group)
