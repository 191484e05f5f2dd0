"""The run format as docs/format.md words it, written apart from the library's own code."""

import struct
from dataclasses import dataclass

from fastshuffle._core.runs import checksum

HEADER = struct.Struct("<8sIQ")
BLOCK = struct.Struct("<IIIII")
MARK = struct.Struct("<IIQQQQ")
SUMMARY = struct.Struct("<16sI??QQQQQQI")
PAGE = struct.Struct("<QII")
FOOTER = struct.Struct("<II")


@dataclass
class Block:
    raw_bytes: int
    records: int
    partition: int
    codec: int
    stored: bytes

    def __bytes__(self):
        place = self.partition | self.codec << 24
        rest = BLOCK.pack(0, len(self.stored), self.raw_bytes, self.records, place)[4:]
        return checksum(rest + self.stored).to_bytes(4, "little") + rest + self.stored


@dataclass
class Run:
    """Taken apart, so that it can be changed and put together with valid checksums."""

    blocks: list[Block]
    pages: list[bytes]
    first_marks: list[bytes]
    facts: bytes  # The summary, up to the size of its directory.
    classes: bytes

    @classmethod
    def parse(cls, data):
        assert HEADER.unpack_from(data) == (b"FSHUFFLE", 1, len(data))
        summary_bytes, _ = FOOTER.unpack(data[-FOOTER.size :])
        summary = data[-FOOTER.size - summary_bytes : -FOOTER.size]
        _, _, _, _, blocks_end, *_, directory_bytes = SUMMARY.unpack_from(summary)
        run = cls(
            [], [], [], summary[: SUMMARY.size - 4], summary[SUMMARY.size + directory_bytes :]
        )
        at = HEADER.size
        while at < blocks_end:
            _, size, raw_bytes, records, place = BLOCK.unpack_from(data, at)
            at += BLOCK.size + size
            stored = data[at - size : at]
            run.blocks.append(Block(raw_bytes, records, place & 0xFFFFFF, place >> 24, stored))
        at = SUMMARY.size
        while at < SUMMARY.size + directory_bytes:
            offset, size, _ = PAGE.unpack_from(summary, at)
            mark_bytes = MARK.size + MARK.unpack_from(data, offset)[1]
            at += PAGE.size + mark_bytes
            run.pages.append(data[offset : offset + size])
            run.first_marks.append(summary[at - mark_bytes : at])
        return run

    def __bytes__(self):
        body, directory = b"".join(map(bytes, self.blocks)), b""
        for page, mark in zip(self.pages, self.first_marks, strict=True):
            directory += PAGE.pack(HEADER.size + len(body), len(page), checksum(page)) + mark
            body += page
        summary = self.facts + len(directory).to_bytes(4, "little") + directory + self.classes
        body += summary + FOOTER.pack(len(summary), checksum(summary))
        return HEADER.pack(b"FSHUFFLE", 1, HEADER.size + len(body)) + body


def varint(data, at):
    """Return the number at `at`, and where it ends."""
    end = next(place for place in range(at, len(data)) if data[place] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[at:end])), end


def records_in(raw):
    at = 0
    while at < len(raw):
        key_bytes, at = varint(raw, at)
        value_bytes, at = varint(raw, at)
        yield raw[at : at + key_bytes], raw[at + key_bytes : at + key_bytes + value_bytes]
        at += key_bytes + value_bytes
