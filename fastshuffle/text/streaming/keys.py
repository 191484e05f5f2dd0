"""How lines are cut into pairs, and how Hadoop places and orders their keys."""

import re
from typing import NamedTuple

from fastshuffle.errors import ConfigError

_POSITION = r"(\d{1,9})(?:\.(\d{1,9}))?([nr]*)"
_SPAN = f"-k{_POSITION}(?:,{_POSITION})?"


class Cut(NamedTuple):
    """A line's key ends at separator number `fields`."""

    separator: bytes = b"\t"
    fields: int = 1


class Span(NamedTuple):
    """One -k option. csrc/hadoop_keys.h explains the numbers."""

    begin_field: int = 1
    begin_char: int = 1
    end_field: int = 0
    end_char: int = 0
    numeric: bool = False
    reverse: bool = False


class Route(NamedTuple):
    """`hash` is "text", "long" or "fields". Without a `comparator`, keys sort as bytes."""

    hash: str = "text"
    partitioner: tuple[Span, ...] = ()
    comparator: tuple[Span, ...] = ()
    separator: bytes = b"\t"
    aggregates: bool = False

    @property
    def wraps(self) -> bool:
        """Whether records hold more than their pair: see csrc/streaming.h."""
        return bool(self.comparator) or self.aggregates


def parse_spans(name: str, options: str) -> tuple[Span, ...]:
    """Read the value of the property `name`, such as "-k1,1 -k2,2nr"."""
    spans, everywhere = [], ""
    for word in re.sub(r"-k\s+", "-k", options).split():
        if word in ("-n", "-r", "-nr"):
            everywhere += word
            continue
        match = re.fullmatch(_SPAN, word)
        if not match or not int(match[1]) or not int(match[2] or 1):
            raise ConfigError(
                f"{name} cannot hold {word!r}: it takes -n, -r, -nr and -kF[.C][nr][,F[.C][nr]], "
                "where fields and characters count from 1"
            )
        ends = int(match[1]), int(match[2] or 1), int(match[4] or 0), int(match[5] or 0)
        spans.append((ends, match[3] + (match[6] or "")))
    if everywhere and not spans:
        spans.append(((1, 1, 0, 0), ""))
    return tuple(
        Span(*ends, "n" in (own or everywhere), "r" in (own or everywhere)) for ends, own in spans
    )
