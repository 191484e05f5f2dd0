"""Makes rows of the cells that csrc/csv.h finds, and scans CSV for nothing but its quotes."""

cimport cython
from cpython.dict cimport PyDict_SetItem
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memchr, memmove

from fastshuffle._core.native cimport *
from fastshuffle._core.rows cimport new_row
from fastshuffle._core.scalars cimport *
from fastshuffle._core.skimming cimport *

from sys import intern

from fastshuffle._core.rows import fold


cdef extern from "csv.h" nogil:
    enum: FS_CSV_ROW, FS_CSV_OPEN, FS_CSV_STRAY, FS_CSV_NO_MEMORY

    ctypedef struct fs_csv_cell:
        size_t start, bytes
        bint is_quoted, has_quotes

    ctypedef struct fs_csv_row:
        fs_slice delimiter
        fs_csv_cell *cells
        size_t count, bytes
        int64_t lines
        bint is_open

    int fs_csv_read(fs_csv_row *, fs_slice)
    fs_slice fs_csv_content(const fs_csv_cell *, const uint8_t *, uint8_t **)

cdef extern from "find.h" nogil:
    const uint8_t *fs_find_high(const uint8_t *, const uint8_t *)


cdef enum:
    LF = 10
    CR = 13
    QUOTE = 34


class Malformed(Exception):
    """Its arguments are the number of lines before the fault, and the cause."""


@cython.final
cdef class Parser:
    """Takes UTF-8 in runs of whole lines. Without `names` or `width`, the first row sets them."""

    cdef readonly tuple names
    cdef readonly Py_ssize_t width
    cdef readonly int64_t first_row_line  # The last line of the row that set the width.
    cdef str delimiter
    cdef bytes delimiter_utf8
    cdef bint wants_header
    cdef fs_csv_row row
    cdef int64_t row_line  # How many lines precede `row`.
    cdef const uint8_t *row_start
    cdef const uint8_t *ascii_end  # From `row_start` up to here, there is only ASCII.
    cdef fs_bytes open_row  # All of a row whose last cell has not closed yet.
    cdef fs_bytes unquoted
    cdef bint after_cr
    cdef fs_bytes row_lines

    def __init__(self, str delimiter, bint header, tuple names, Py_ssize_t width, int64_t lines):
        self.delimiter, self.delimiter_utf8 = delimiter, utf8_of(delimiter)
        self.row.delimiter = slice_of(self.delimiter_utf8)
        self.wants_header = header and names is None
        self.set_names(names)
        self.width = width
        self.row_line = lines

    def __dealloc__(self):
        free(self.row.cells)
        fs_bytes_free(&self.open_row)
        fs_bytes_free(&self.unquoted)
        fs_bytes_free(&self.row_lines)

    @property
    def lines(self):
        return self.row_line + (self.row.lines if self.row.is_open else 0)

    @property
    def is_between_rows(self):
        """Whether the columns are known, and the next text starts a row or a blank line."""
        return self.width > 0 and not (self.row.is_open or self.wants_header)

    def pass_over(self, const uint8_t[::1] text not None, int64_t lines):
        """Account for whole rows that were read by a picker."""
        self.join_line_ends(fs_slice(&text[0], text.shape[0]))
        self.row_line += lines

    def feed(self, const uint8_t[::1] given not None):
        """Return the rows that end in `given`, and how many lines precede each."""
        cdef list rows = []
        cdef fs_slice text = fs_slice(&given[0], given.shape[0])
        cdef bint was_open = self.row.is_open
        self.row_lines.bytes = 0
        self.join_line_ends(text)
        if was_open:
            check_memory(fs_bytes_append(&self.open_row, text.data, text.bytes))
            text = contents(&self.open_row)
        self.ascii_end = text.data
        while text.bytes and self.read_row(text):
            self.end_row(rows)
            text = fs_slice(text.data + self.row.bytes, text.bytes - self.row.bytes)
        if not self.row.is_open:
            fs_bytes_free(&self.open_row)
        elif not was_open:
            check_memory(fs_bytes_append(&self.open_row, text.data, text.bytes))
        elif text.data != self.open_row.data:
            memmove(self.open_row.data, text.data, text.bytes)
            self.open_row.bytes = text.bytes
        lines = (<char *>self.row_lines.data)[:self.row_lines.bytes] if rows else b""
        return rows, memoryview(lines).cast("q")

    def finish(self):
        if self.row.is_open:
            raise Malformed(self.row_line, "a quote opens in this row and never closes")

    cdef int set_names(self, names) except -1:
        # Interned, so that a mapper's literals match by identity.
        self.names = tuple(map(intern, names)) if names else None
        return 0

    cdef void join_line_ends(self, fs_slice text) noexcept:
        """Count a CRLF once, though it is cut in two."""
        if not text.bytes:
            return
        if self.after_cr and text.data[0] == LF:
            if self.row.is_open:
                self.row.lines -= 1
            else:
                self.row_line -= 1
        self.after_cr = text.data[text.bytes - 1] == CR

    cdef bint read_row(self, fs_slice text) except -1:
        """Return False if the row goes on in the next text."""
        cdef int outcome = fs_csv_read(&self.row, text)
        if outcome == FS_CSV_NO_MEMORY:
            raise MemoryError
        if outcome == FS_CSV_STRAY:
            stray = str_of_utf8(fs_slice(text.data + self.row.bytes, text.bytes - self.row.bytes))
            raise Malformed(
                self.row_line + self.row.lines,
                f"{stray[0]!r} follows a closing quote. Inside a quoted cell, a quote is "
                'written twice; read a file that has no quoting with format="lines"',
            )
        if outcome == FS_CSV_OPEN:
            if self.row.cells[self.row.count - 1].bytes > FS_MAX_RECORD_BYTES:
                raise Malformed(self.row_line, "a quoted cell is over the limit of 1 GiB")
            return False
        self.row_start = text.data
        if self.ascii_end <= text.data:
            self.ascii_end = fs_find_high(text.data, text.data + text.bytes)
        return True

    cdef object cell(self, Py_ssize_t index):
        cdef const fs_csv_cell *cell = self.row.cells + index
        if cell.has_quotes:
            check_memory(fs_bytes_reserve(&self.unquoted, cell.bytes))
        cdef uint8_t *spare = self.unquoted.data
        cdef fs_slice content = fs_csv_content(cell, self.row_start, &spare)
        is_ascii = self.row_start + cell.start + cell.bytes <= self.ascii_end
        return str_of_ascii(content) if is_ascii and content.bytes > 1 else str_of_utf8(content)

    cdef int end_row(self, list rows) except -1:
        cdef Py_ssize_t n
        if not is_blank(&self.row) and not self.is_spaces():
            if not self.width:
                self.first_row_line = self.row_line + self.row.lines - 1
                self.width = self.row.count
            if self.wants_header:
                self.take_header()
            else:
                if not self.fits(&self.row):
                    self.refuse_width()
                if self.names is None:
                    rows.append(tuple([self.cell(n) for n in range(self.width)]))
                else:
                    row = new_row()
                    for n in range(self.width):
                        PyDict_SetItem(row, <object>PyTuple_GET_ITEM(self.names, n), self.cell(n))
                    rows.append(row)
                check_memory(fs_bytes_append(&self.row_lines, &self.row_line, 8))
        self.row_line += self.row.lines
        return 0

    cdef bint is_spaces(self) except -1:
        """Whether this is a line of spaces, which in a table of one column would be data."""
        if self.row.count != 1 or self.width == 1:
            return False
        may_be = self.width or self.wants_header and not self.row.cells.is_quoted
        return may_be and self.cell(0).isspace()

    cdef bint fits(self, const fs_csv_row *row) noexcept nogil:
        """Under a header, empty cells may follow the last column."""
        cdef size_t count = row.count
        while count > <size_t>self.width and self.names is not None:
            if row.cells[count - 1].bytes:
                break
            count -= 1
        return count == <size_t>self.width

    cdef int take_header(self) except -1:
        quoted = {n for n in range(self.row.count) if self.row.cells[n].is_quoted}
        names = [self.cell(n) if n in quoted else self.cell(n).strip() for n in range(self.width)]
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
        self.set_names(names)
        return 0

    cdef int refuse_width(self) except -1:
        first = "first row has" if self.names is None else "header names"
        raise Malformed(
            self.row_line,
            f"this row has {self.row.count} cell{'s' * (self.row.count != 1)} but the {first} "
            f"{self.width}, with delimiter={self.delimiter!r}",
        )


cdef inline bint is_blank(const fs_csv_row *row) noexcept nogil:
    cdef size_t n
    for n in range(row.count):
        if row.cells[n].bytes or row.cells[n].is_quoted:
            return False
    return True


@cython.final
cdef class CsvPicker(Picker):
    """Takes the cells at `indexes`, which must differ, from rows that suit `parser`."""

    cdef Parser parser
    cdef fs_csv_row row
    cdef size_t *indexes

    def __cinit__(self, Parser parser not None, indexes):
        self.parser, self.row.delimiter, self.count = parser, parser.row.delimiter, len(indexes)
        self.indexes = <size_t *>allocate(self.count, sizeof(size_t))
        for n, index in enumerate(indexes):
            self.indexes[n] = range(parser.width)[index]

    def __dealloc__(self):
        free(self.row.cells)
        free(self.indexes)

    cdef Picked pick(self, Cursor *cursor, fs_cell *cells) noexcept nogil:
        cdef fs_csv_row *row = &self.row
        cdef const uint8_t *start = cursor.rest.data
        cdef size_t n
        row.is_open = False
        if fs_csv_read(row, cursor.rest) != FS_CSV_ROW:
            return DECLINED
        if is_blank(row):
            move_on(cursor, row.bytes, row.lines)
            return BLANK
        if not self.parser.fits(row):
            return DECLINED
        for n in range(self.count):
            cells[n].kind = FS_COLUMN_TEXT
            cells[n].string = fs_csv_content(row.cells + self.indexes[n], start, &cursor.spare)
        move_on(cursor, row.bytes, row.lines)
        return ROW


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
