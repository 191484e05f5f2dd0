"""The sort keys of a line, as `-k` and the ordering flags state them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fastshuffle.errors import ConfigError

LETTERS = "bfghnr"
_KINDS = "ghn"
_POSITION = re.compile(r"\s*\+?([0-9]{1,99})(?:\.\s*\+?([0-9]{1,99}))?([A-Za-z]*)")


class Position(NamedTuple):
    """The fields before it and the bytes into its own. At a key's end, 0 bytes means all."""

    field: int = 0
    offset: int = 0
    skip_blanks: bool = False


class Key(NamedTuple):
    start: Position
    end: Position | None  # None is the end of the line.
    kind: str  # Its letter, or "" for text.
    fold_case: bool
    reverse: bool


def parse_keys(definitions: Iterable[str], letters: str) -> list[Key]:
    """`letters` are the ordering flags given alone. They apply to keys that have none."""
    keys = [_parse_key(definition, letters) for definition in definitions]
    return keys or ([_parse_key("1", letters)] if letters.strip("r") else [])


def _parse_key(definition: str, inherited: str) -> Key:
    def refuse(reason: str) -> ConfigError:
        return ConfigError(f"invalid key {definition!r}: {reason}")

    matches = [_POSITION.fullmatch(text) for text in definition.split(",", 1)]
    positions = [match.groups() for match in matches if match]
    if len(positions) < len(matches):
        raise refuse("expected FIELD[.CHARACTER][LETTERS][,FIELD[.CHARACTER][LETTERS]]")
    own = "".join(letters for _, _, letters in positions)
    if unknown := [letter for letter in own if letter not in LETTERS]:
        raise refuse(f"the ordering {unknown[0]!r} is not supported, only {', '.join(LETTERS)}")
    letters = own or inherited
    kinds = "".join(kind for kind in _KINDS if kind in letters)
    if len(kinds) > 1:
        raise ConfigError(f"options '-{kinds}' are incompatible")
    start, *end = (
        Position(int(field) - 1, int(offset or first) - first, "b" in (given if own else letters))
        for (field, offset, given), first in zip(positions, (1, 0), strict=False)
    )
    if any(position.field < 0 or position.offset < 0 for position in (start, *end)):
        raise refuse("fields and characters are counted from 1")
    return Key(start, end[0] if end else None, kinds, "f" in letters, "r" in letters)
