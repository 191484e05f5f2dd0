"""Finds the delimiter of a CSV file, and the title lines above its header."""

import re
from itertools import islice
from typing import NamedTuple

from fastshuffle.errors import InputError
from fastshuffle.io.formats import DELIMITERS
from fastshuffle.io.pieces import InputFile

SAMPLE_CHARS = 32 << 10
_CANDIDATES = ",;\t|"
_SAMPLE_LINES = 100
_MAX_TITLE_LINES = 10


class Dialect(NamedTuple):
    delimiter: str
    title: str  # The text before the header.


class _Line(NamedTuple):
    offset: int
    text: str


class _Reading(NamedTuple):
    """What the sample looks like with one delimiter."""

    delimiter: str
    header_offset: int
    width: int
    is_regular: bool
    is_doubtful: bool  # The "title" could as well be the header of a single column.


def find_dialect(head: str, file: InputFile) -> Dialect:
    """`head` is the whole text, or at least SAMPLE_CHARS of its start."""
    stated, native = file.options.delimiter, DELIMITERS[file.format]
    if hint := re.match(r'"?sep=([^"\r\n])"?[,;\t]*(\r\n?|\n)', head):  # Excel's.
        return Dialect(stated or hint[1], hint[0])
    candidates = stated or native + _CANDIDATES.replace(native, "")
    lines = _sample_lines(head, candidates)
    readings = [_read(lines, d, file.options.header, d == candidates[0]) for d in candidates]
    tables = [reading for reading in readings if reading.width > 1]
    regular = [reading for reading in tables if reading.is_regular]
    if not tables or (file.format == "tsv" and readings[0].width > 1):
        regular = readings[:1]
    if not regular:  # The parser will name the ragged row.
        regular = [max(tables, key=lambda reading: reading.width)]
    # A delimiter that splits the first line outranks one that must call it a title.
    first = min(reading.header_offset for reading in regular)
    best, *rivals = (reading for reading in regular if reading.header_offset == first)
    if rivals or best.is_doubtful:
        other = rivals[0].delimiter if rivals else native
        raise InputError(
            f"{file.path}, line 1: the delimiter could be {best.delimiter!r} or {other!r}. "
            "Set delimiter= to say which"
        )
    return Dialect(best.delimiter, head[: best.header_offset])


def _sample_lines(head: str, candidates: str) -> list[_Line]:
    """Return the first lines, with letters in place of whatever is quoted."""
    inside_cell = f"[^{re.escape(candidates)}\r\n]"
    quoted = rf'(?<!{inside_cell})"(?:[^"]|"")*+(?:"(?!{inside_cell})|\Z)'
    sample = re.sub(
        quoted, lambda cell: '"'.ljust(len(cell[0]) - 1, "q") + '"', head[:SAMPLE_CHARS]
    )
    found = islice(re.finditer(r"([^\r\n]*)(?:\r*\n|\r|\Z)", sample), _SAMPLE_LINES)
    lines = [_Line(match.start(), match[1]) for match in found if match[0]]
    return lines[:-1] if len(head) > SAMPLE_CHARS and len(lines) > 1 else lines


def _read(lines: list[_Line], delimiter: str, has_header: bool, is_expected: bool) -> _Reading:
    filled = [n for n, line in enumerate(lines) if line.text.strip(delimiter + " ")]
    rows = [lines[n].text.split(delimiter) for n in filled]
    if not rows:
        return _Reading(delimiter, 0, 0, True, False)
    at = _header_index(rows) if has_header else 0
    is_doubtful = False
    if at:
        title, header, body = rows[0], rows[at], rows[at + 1 :]
        is_set_apart = filled[at] > filled[at - 1] + 1 and (is_expected or bool(body))
        is_sure = is_set_apart or _names_numbers(header, body)
        is_padded = len(title) == len(header)
        if is_padded and len(title) == 2:  # Or a header with an unnamed column.
            is_title = is_set_apart or (is_sure and bool(title[0]))
        elif is_sure:
            is_title = True
        elif not body or _is_prose(header) or not _is_text(header[0] or "unnamed"):
            is_title = False
        else:
            is_doubtful = not (is_expected or is_padded)
            is_title = not is_doubtful or all(_fits(row, header) for row in body)
        if not is_title:
            at, is_doubtful = 0, False
    is_regular = all(_fits(row, rows[at]) for row in rows[at + 1 :])
    offset = lines[filled[at]].offset if at else 0
    return _Reading(delimiter, offset, len(rows[at]), is_regular, is_doubtful)


def _header_index(rows: list[list[str]]) -> int:
    """Return the first row with two names, if the rows below it mostly have its width."""
    for at, row in enumerate(rows[: _MAX_TITLE_LINES + 1]):
        cells = [cell for cell in row if cell.strip() and (cell != '""' or len(row) == 2)]
        fitting = sum(_fits(other, row) for other in rows[at + 1 :])
        if len(cells) > 1 and 2 * fitting >= len(rows) - at - 1:
            return at
        if len(cells) > 1 and not _is_prose(cells):
            break
    return 0


def _is_prose(cells: list[str]) -> bool:
    """Whether the delimiters read as punctuation, as in "Sales, first quarter"."""
    return all(cell.startswith(" ") for cell in cells[1:])


def _fits(row: list[str], header: list[str]) -> bool:
    return not any(row[len(header) :]) and not any(header[len(row) :])


def _names_numbers(header: list[str], body: list[list[str]]) -> bool:
    """Whether `header` is all words, one of them above a column of numbers."""
    if not body or not all(map(_is_text, filter(None, header))):
        return False
    return any(
        not any(map(_is_text, column)) and any(column) for column in zip(*body, strict=False)
    )


def _is_text(cell: str) -> bool:
    return any(map(str.isalpha, cell)) or not (cell == "" or any(map(str.isdigit, cell)))
