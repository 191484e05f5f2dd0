"""The grammar of CSV: a parser that makes rows, and a scanner that only tracks quotes.

A quote opens a cell only as its first character. LF, CRLF and CR each end a row.
"""

from cpython.dict cimport PyDict_SetItem
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ, PyUnicode_Substring
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr

from fastshuffle._core.rows import Row, fold


cdef extern from "base.h":
    const size_t FS_MAX_RECORD_BYTES
    ctypedef struct fs_bytes:
        uint8_t *data
        size_t bytes
    int fs_bytes_append(fs_bytes *, const void *, size_t)
    void fs_bytes_free(fs_bytes *)


cdef enum:
    LF = 10
    CR = 13
    QUOTE = 34

cdef object new_row = Row


class Malformed(Exception):
    """Its arguments are the number of lines before the fault, and the cause."""


cdef class Parser:
    """Takes text in runs of whole lines. Without `names` or `width`, the first row sets them."""

    cdef readonly tuple names
    cdef readonly Py_ssize_t width
    cdef readonly int64_t lines
    cdef readonly int64_t first_row_line  # The last line of the row that set the width.
    cdef Py_UCS4 delimiter
    cdef bint wants_header
    cdef list cells
    cdef list quoted_names  # Which of the header's cells were in quotes.
    cdef bint has_content
    cdef list open_cell  # The parts of a quoted cell that has not closed yet.
    cdef size_t open_length
    cdef bint after_cr
    cdef int64_t row_line
    cdef fs_bytes row_lines

    def __init__(self, str delimiter, bint header, tuple names, Py_ssize_t width, int64_t lines):
        self.delimiter = delimiter
        self.wants_header = header and names is None
        self.names = names
        self.width = width
        self.lines = self.row_line = lines
        self.cells = []
        self.quoted_names = []

    def __dealloc__(self):
        fs_bytes_free(&self.row_lines)

    def feed(self, str text not None):
        """Return the rows that end in `text`, and how many lines precede each."""
        cdef list rows = []
        cdef Py_ssize_t start, at = 0, length = len(text)
        cdef int kind = PyUnicode_KIND(text)
        cdef void *data = PyUnicode_DATA(text)
        cdef Py_UCS4 mark, delimiter = self.delimiter
        self.row_lines.bytes = 0
        if self.after_cr and text.startswith("\n"):
            self.lines -= 1
        self.after_cr = text.endswith("\r")
        # A delimiter at the very end still has an empty cell after it.
        while at < length or (self.cells and self.open_cell is None):
            if self.open_cell is not None or (
                at < length and PyUnicode_READ(kind, data, at) == QUOTE
            ):
                at = self.quoted_cell(text, at + (self.open_cell is None))
                if at < 0:
                    break
            else:
                start = at
                while at < length:
                    mark = PyUnicode_READ(kind, data, at)
                    if mark == delimiter or mark == LF or mark == CR:
                        break
                    at += 1
                self.cells.append(PyUnicode_Substring(text, start, at))
                self.has_content |= at > start
            mark = PyUnicode_READ(kind, data, at) if at < length else LF
            at += 1
            if mark == delimiter:
                continue
            if mark != LF and mark != CR:
                raise Malformed(
                    self.lines,
                    f"{chr(mark)!r} follows a closing quote. Inside a quoted cell, a quote is "
                    'written twice; read a file that has no quoting with format="lines"',
                )
            at += mark == CR and at < length and PyUnicode_READ(kind, data, at) == LF
            self.end_row(rows)
        lines = (<char *>self.row_lines.data)[:self.row_lines.bytes] if rows else b""
        return rows, memoryview(lines).cast("q")

    def finish(self):
        if self.open_cell is not None:
            raise Malformed(self.row_line, "a quote opens in this row and never closes")

    cdef Py_ssize_t quoted_cell(self, str text, Py_ssize_t at) except -2:
        """Return where the cell ends, or -1 if it goes on in the next text."""
        cdef Py_ssize_t start = at, length = len(text)
        cdef int kind = PyUnicode_KIND(text)
        cdef void *data = PyUnicode_DATA(text)
        cdef bint doubled = False
        cdef Py_UCS4 mark, following
        while at < length:
            mark = PyUnicode_READ(kind, data, at)
            if mark == QUOTE or mark == LF or mark == CR:
                following = PyUnicode_READ(kind, data, at + 1) if at + 1 < length else 0
                if mark != QUOTE:
                    self.lines += mark == LF or following != LF
                elif following == QUOTE:
                    doubled = True
                    at += 1
                else:
                    break
            at += 1
        cell = PyUnicode_Substring(text, start, at)
        if doubled:
            cell = cell.replace('""', '"')
        if at == length:
            if self.open_cell is None:
                self.open_cell, self.open_length = [], 0
            self.open_cell.append(cell)
            self.open_length += at - start
            if self.open_length > FS_MAX_RECORD_BYTES:
                raise Malformed(self.row_line, "a quoted cell is over the limit of 1 GiB")
            return -1
        if self.open_cell is not None:
            cell, self.open_cell = "".join([*self.open_cell, cell]), None
        if self.wants_header:
            self.quoted_names.append(len(self.cells))
        self.cells.append(cell)
        self.has_content = True
        return at + 1

    cdef int end_row(self, list rows) except -1:
        cdef list cells = self.cells
        cdef Py_ssize_t n
        self.cells = []
        if self.has_content and not (self.width != 1 and self.is_spaces(cells)):
            if not self.width:
                self.first_row_line = self.lines
                self.width = len(cells)
            if self.wants_header:
                self.take_header(cells)
            else:
                if len(cells) != self.width:
                    self.check_surplus(cells)
                if self.names is None:
                    rows.append(tuple(cells))
                else:
                    row = new_row()
                    for n in range(self.width):
                        PyDict_SetItem(row, self.names[n], cells[n])
                    rows.append(row)
                if fs_bytes_append(&self.row_lines, &self.row_line, 8):
                    raise MemoryError
        self.has_content = False
        self.lines += 1
        self.row_line = self.lines
        return 0

    cdef bint is_spaces(self, list cells) except -1:
        """Whether this is a line of spaces, which in a table of one column would be data."""
        if len(cells) != 1 or not (self.width or self.wants_header and not self.quoted_names):
            return False
        return (<str>cells[0]).isspace()

    cdef int take_header(self, list cells) except -1:
        quoted = set(self.quoted_names)
        names = [cell if n in quoted else cell.strip() for n, cell in enumerate(cells)]
        # Spreadsheets save the delimiters of columns that were once used.
        while names and not names[len(names) - 1] and len(names) - 1 not in quoted:
            names.pop()
        seen = {}
        for name in names:
            if fold(name) in seen:
                raise Malformed(
                    self.row_line,
                    f"the header names two columns {seen[fold(name)]!r} and {name!r}. "
                    "Rename one, or set header=False",
                )
            seen[fold(name)] = name
        self.width = len(names)
        self.wants_header = not names
        self.names = tuple(names) or None
        return 0

    cdef int check_surplus(self, list cells) except -1:
        if len(cells) < self.width or self.names is None or any(cells[self.width:]):
            first = "first row has" if self.names is None else "header names"
            raise Malformed(
                self.row_line,
                f"this row has {len(cells)} cell{'s' * (len(cells) != 1)} but the {first} "
                f"{self.width}, with delimiter={chr(self.delimiter)!r}",
            )
        return 0


cdef enum:
    AT_CELL_START
    IN_CELL
    IN_QUOTES
    AFTER_QUOTE  # A closing quote, unless another follows.
    IS_BROKEN

ROW_START = AT_CELL_START
BROKEN = IS_BROKEN
STATES = (AT_CELL_START, IN_CELL, IN_QUOTES, AFTER_QUOTE)


cdef inline int step(int state, uint8_t byte, uint8_t delimiter) noexcept nogil:
    if state == IN_QUOTES:
        return AFTER_QUOTE if byte == QUOTE else IN_QUOTES
    if byte == delimiter or byte == LF or byte == CR:
        return AT_CELL_START
    if byte == QUOTE and state != IN_CELL:
        return IN_QUOTES
    return IS_BROKEN if state == AFTER_QUOTE else IN_CELL


def scan(bytes data not None, uint8_t delimiter, int state):
    """Return the state after `data`."""
    cdef const uint8_t *at = data
    cdef const uint8_t *end = at + len(data)
    cdef const uint8_t *quote
    with nogil:
        while at < end and state != IS_BROKEN:
            if state != AFTER_QUOTE and at[0] != QUOTE:
                # Up to the next quote, only the last byte matters.
                quote = <const uint8_t *>memchr(at, QUOTE, end - at)
                at = (end if quote == NULL else quote) - 1
            state = step(state, at[0], delimiter)
            at += 1
    return state


def row_end(bytes data not None, uint8_t delimiter, int state):
    """Return the offset just past the first end of a row in `data`, or -1."""
    cdef const uint8_t *start = data
    cdef Py_ssize_t at, length = len(data)
    for at in range(length):
        state = step(state, start[at], delimiter)
        if state == IS_BROKEN:
            break
        if state == AT_CELL_START and (
            start[at] == LF or start[at] == CR and at + 1 < length and start[at + 1] != LF
        ):
            return at + 1
    return -1
