"""Formats records as lines, JSON Lines or CSV, handing the bytes on as a buffer fills."""

cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.conversion cimport PyOS_double_to_string
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.math cimport isfinite, isnan
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, strlen

from fastshuffle._core.native cimport *

import reprlib

from fastshuffle._core.streamed import Streamed
from fastshuffle.errors import OutputError


cdef extern from "Python.h":
    Py_ssize_t Py_SIZE(object)
    bint PyUnicode_IS_ASCII(object)
    void *PyUnicode_DATA(object)
    int Py_DTSF_ADD_DOT_0


cdef enum:
    FLUSH_BYTES = 256 << 10
    MAX_DEPTH = 500

# For each byte, the formats in which it needs care.
cdef enum:
    IN_JSON = 1
    IN_CSV = 2

cdef uint8_t SPECIAL[256]
for _byte in range(256):
    SPECIAL[_byte] = (
        IN_JSON * (_byte < 32 or _byte in b'"\\')
        | IN_CSV * (_byte in b'",;|\t\r\n')
    )


cdef inline bint has_special(const uint8_t *data, size_t length, int format) noexcept:
    cdef uint8_t seen = 0
    cdef size_t i
    for i in range(length):
        seen |= SPECIAL[data[i]]
    return seen & format


class Unfit(Exception):
    """A value that the format cannot hold."""


cdef class Formatter:
    """`emit` gets a view that is valid during the call. Call `flush` at the end."""

    def __init__(self, emit):
        self.emit = emit

    def __dealloc__(self):
        fs_bytes_free(&self.out)

    def write(self, records):
        for record in records:
            self.line(record)

    cdef int line(self, record) except -1:
        try:
            self.record(record)
        except Unfit as cause:
            raise OutputError(f"cannot write {reprlib.repr(record)} {cause}") from None
        self.byte(10)
        if self.out.bytes >= FLUSH_BYTES:
            self.flush()
        return 0

    cpdef flush(self):
        cdef size_t length = self.out.bytes
        if length:
            self.out.bytes = 0
            with PyMemoryView_FromMemory(<char *>self.out.data, length, PyBUF_READ) as view:
                self.emit(view)

    cdef int record(self, record) except -1:
        raise NotImplementedError

    cdef inline int put(self, const void *data, size_t length) except -1:
        if fs_bytes_append(&self.out, data, length):
            raise MemoryError
        return 0

    cdef inline int byte(self, uint8_t value) except -1:
        if fs_bytes_reserve(&self.out, 1):
            raise MemoryError
        self.out.data[self.out.bytes] = value
        self.out.bytes += 1
        return 0

    cdef int ascii(self, str text) except -1:
        return self.put(PyUnicode_DATA(text), len(text))

    cdef inline const uint8_t *utf8(self, text, size_t *length) except NULL:
        if PyUnicode_IS_ASCII(text):
            length[0] = len(<str>text)
            return <const uint8_t *>PyUnicode_DATA(text)
        self.encoded = self.encode(text)
        length[0] = len(<bytes>self.encoded)
        return <bytes>self.encoded

    cdef bytes encode(self, text):
        try:
            # Bytes that were read with errors="surrogateescape" go out as they came in.
            return (<str>text).encode("utf-8", "surrogateescape")
        except UnicodeEncodeError:
            raise Unfit("as UTF-8: it holds a lone surrogate. The jsonl format can hold it")

    cdef int integer(self, number) except -1:
        cdef int overflow
        cdef long long value = PyLong_AsLongLongAndOverflow(number, &overflow)
        if overflow:
            try:
                return self.ascii(int.__repr__(number))
            except ValueError as error:
                raise OutputError(f"cannot write an integer as text: {error}") from None
        cdef char digits[24]
        cdef int start = 24
        cdef uint64_t rest = -<uint64_t>value if value < 0 else <uint64_t>value
        while rest or start == 24:
            start -= 1
            digits[start] = 48 + rest % 10
            rest //= 10
        if value < 0:
            start -= 1
            digits[start] = b"-"
        return self.put(&digits[start], 24 - start)

    cdef int real(self, double value) except -1:
        cdef char *text = PyOS_double_to_string(value, b"r", 0, Py_DTSF_ADD_DOT_0, NULL)
        try:
            return self.put(text, strlen(text))
        finally:
            PyMem_Free(text)

    cdef int literal(self, value) except -1:
        """Write `repr(value)`, without loading a streamed list that it holds."""
        cdef bint first = True
        if isinstance(value, Streamed):
            self.byte(b"[")
            for batch in value.batches():
                if batch:
                    self.put(b", ", 0 if first else 2)
                    first = False
                    self.text(repr(batch)[1:].removesuffix("]"))
                    self.flush()
            return self.byte(b"]")
        if not holds_streamed(value, 0):
            return self.text(repr(value))
        is_dict = isinstance(value, dict)
        brackets = "{}" if is_dict else "[]" if isinstance(value, list) else "()"
        self.ascii(brackets[0])
        for item in value:
            self.put(b", ", 0 if first else 2)
            first = False
            self.literal(item)
            if is_dict:
                self.put(b": ", 2)
                self.literal(value[item])
        self.put(b",", brackets == "()" and len(value) == 1)
        return self.ascii(brackets[1])

    cdef int text(self, text) except -1:
        raise NotImplementedError


cdef bint holds_streamed(value, int depth) except -1:
    if isinstance(value, (str, int, float, bytes)) or depth > 8:
        return False
    if not isinstance(value, (tuple, list, dict)):
        return isinstance(value, Streamed)
    for item in value.values() if isinstance(value, dict) else value:
        if holds_streamed(item, depth + 1):
            return True
    return False


@cython.final
cdef class LineFormatter(Formatter):
    """Tuples, also nested ones, become fields between tabs; all else is as `str` gives it."""

    cdef Py_ssize_t fields
    cdef bint tab_allowed

    cdef int record(self, record) except -1:
        self.fields = 0
        self.tab_allowed = False
        if isinstance(record, (tuple, list)) and Py_SIZE(record) == 2:
            key, value = record
            self.field(key, 0)
            # Whoever cuts the line at its first tab still gets the pair back.
            self.tab_allowed = self.fields == 1 and not isinstance(value, tuple)
            self.field(value, 0)
        elif isinstance(record, (str, bytes)):
            self.tab_allowed = True
            self.field(record, 0)
        elif isinstance(record, (tuple, list)):
            for item in record:
                self.field(item, 0)
        elif isinstance(record, Streamed):
            if len(record) == 2:
                return self.record(list(record))
            for batch in record.batches():
                self.flush()
                for item in batch:
                    self.field(item, 0)
        else:
            self.tab_allowed = True
            self.field(record, 0)
        if self.out.bytes and self.out.data[self.out.bytes - 1] == 13:
            if not isinstance(record, bytes):
                raise Unfit("as a line: it ends in a carriage return. The jsonl format can hold it")
        return 0

    cdef inline int field(self, value, int depth) except -1:
        if type(value) is not str or not PyUnicode_IS_ASCII(value):
            return self.other_field(value, depth)
        self.separate()
        return self.checked(<const uint8_t *>PyUnicode_DATA(value), len(<str>value), "jsonl")

    cdef inline int separate(self) except -1:
        self.fields += 1
        return self.byte(9) if self.fields > 1 else 0

    cdef int other_field(self, value, int depth) except -1:
        if isinstance(value, tuple) and len(<tuple>value) and depth < MAX_DEPTH:
            for item in <tuple>value:
                self.field(item, depth + 1)
            return 0
        self.separate()
        if isinstance(value, str):
            return self.text(value)
        if type(value) is int:
            return self.integer(value)
        if type(value) is float:
            return self.real(value)
        if isinstance(value, bytes):
            return self.checked(<bytes>value, len(<bytes>value), "parquet")
        if isinstance(value, (bytearray, memoryview)):
            value = bytes(value)
            return self.checked(<bytes>value, len(<bytes>value), "parquet")
        if holds_streamed(value, 0):
            return self.literal(value)
        return self.text(str(value))

    cdef int text(self, text) except -1:
        cdef size_t length
        cdef const uint8_t *data = self.utf8(text, &length)
        return self.checked(data, length, "jsonl")

    cdef inline int checked(self, const uint8_t *data, size_t length, str other) except -1:
        if fs_has_byte_below(data, length, 11):
            self.check_controls(data, length, other)
        return self.put(data, length)

    cdef int check_controls(self, const uint8_t *data, size_t length, str other) except -1:
        if memchr(data, 10, length):
            raise Unfit(f"as a line: it holds a newline. The {other} format can hold it")
        if not self.tab_allowed and memchr(data, 9, length):
            raise Unfit(f"as a line: a key or field has a tab. The {other} format can hold it")
        return 0


@cython.final
cdef class JsonFormatter(Formatter):
    """Writes what `json.dumps` would, compactly, but refuses what would read back changed."""

    cdef int record(self, record) except -1:
        return self.value(record, 0)

    cdef int value(self, value, int depth) except -1:
        cdef bint first = True
        if isinstance(value, str):
            return self.text(value)
        if value is None:
            return self.put(b"null", 4)
        if value is True:
            return self.put(b"true", 4)
        if value is False:
            return self.put(b"false", 5)
        if isinstance(value, int):
            return self.integer(value)
        if isinstance(value, float):
            if isfinite(value):
                return self.real(value)
            return self.ascii("NaN" if isnan(value) else "Infinity" if value > 0 else "-Infinity")
        if depth > MAX_DEPTH:
            raise Unfit(f"as JSON: it is nested more than {MAX_DEPTH} deep")
        if isinstance(value, dict):
            self.byte(b"{")
            for name, item in value.items():
                if not isinstance(name, str):
                    raise Unfit(f"as JSON: the dict key {name!r} would read back as a string")
                self.put(b",", not first)
                first = False
                self.text(name)
                self.byte(b":")
                self.value(item, depth + 1)
            return self.byte(b"}")
        if isinstance(value, (tuple, list)):
            self.byte(b"[")
            self.items(value, True, depth)
            return self.byte(b"]")
        if isinstance(value, Streamed):
            self.byte(b"[")
            for batch in value.batches():
                first = self.items(batch, first, depth)
                self.flush()
            return self.byte(b"]")
        if getattr(getattr(value, "dtype", None), "kind", "O") in "biufU":  # NumPy's.
            return self.value(value.tolist(), depth + 1)
        raise Unfit(
            f"as JSON, which has no {type(value).__name__}: convert it. The parquet format can "
            "hold bytes, dates, times and decimals"
        )

    cdef bint items(self, items, bint first, int depth) except -1:
        for item in items:
            self.put(b",", not first)
            first = False
            self.value(item, depth + 1)
        return first

    cdef bytes encode(self, text):
        return (<str>text).encode("utf-8", "surrogatepass")

    cdef int text(self, text) except -1:
        cdef size_t length, i = 0, start = 0
        cdef const uint8_t *data = self.utf8(text, &length)
        self.byte(b'"')
        while i < length:
            if SPECIAL[data[i]] & IN_JSON:
                self.put(data + start, i - start)
                self.ascii(JSON_ESCAPES[data[i]])
                start = i + 1
            elif data[i] == 0xED and data[i + 1] >= 0xA0:  # A lone surrogate.
                self.put(data + start, i - start)
                self.ascii(f"\\u{0xD000 | (data[i + 1] & 63) << 6 | data[i + 2] & 63:04x}")
                start = i + 3
            i += 1
        self.put(data + start, length - start)
        return self.byte(b'"')


cdef dict JSON_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)}
JSON_ESCAPES.update({8: "\\b", 9: "\\t", 10: "\\n", 12: "\\f", 13: "\\r", 34: '\\"', 92: "\\\\"})


@cython.final
cdef class CsvFormatter(Formatter):
    """Writes dicts in the order of `names`, or without names tuples of `width` cells."""

    cdef uint8_t delimiter
    cdef tuple names
    cdef Py_ssize_t width
    cdef bint quote_all
    cdef bint inside_quotes

    def __init__(self, emit, str delimiter, tuple names, Py_ssize_t width):
        self.emit = emit
        self.delimiter = ord(delimiter)
        self.names = names
        self.width = width

    def write_header(self):
        # Quotes keep a reader from trimming a name or taking the line for a title.
        self.quote_all = self.width == 1 or not all([n and n == n.strip() for n in self.names])
        self.cells(self.names)
        self.quote_all = False
        self.byte(10)

    cdef int record(self, record) except -1:
        if self.names is not None:
            return self.cells(self.named_cells(record))
        if isinstance(record, dict):
            raise Unfit("as CSV: earlier rows were not dicts. The jsonl format can hold both")
        cells = cells_of(record)
        if len(cells) != self.width:
            raise Unfit(
                f"as CSV: earlier rows have {self.width} cells. The jsonl format can hold both"
            )
        return self.cells(cells)

    cdef list named_cells(self, record):
        if isinstance(record, dict) and len(<dict>record) == self.width:
            try:
                return [(<dict>record)[name] if type(record) is dict else present(record, name)
                        for name in self.names]
            except KeyError:
                pass
        raise Unfit(
            f"as CSV: earlier rows have the fields {list(self.names)}. "
            "The jsonl format can hold both"
        )

    cdef int cells(self, cells) except -1:
        cdef size_t start = self.out.bytes
        cdef bint first = True
        for cell in cells:
            self.put(&self.delimiter, not first)
            first = False
            if isinstance(cell, str):
                self.text(cell)
            elif type(cell) is int:
                self.integer(cell)
            elif type(cell) is float:
                self.real(cell)
            elif isinstance(cell, (bytes, bytearray)):
                raise Unfit("as CSV, which has no bytes: decode them, or use the parquet format")
            elif isinstance(cell, (list, tuple, dict, Streamed)):
                self.byte(b'"')
                self.inside_quotes = True
                self.literal(cell)
                self.inside_quotes = False
                self.byte(b'"')
                start = <size_t>-1
            elif cell is not None:
                self.text(str(cell))
        if start != <size_t>-1 and self.out.bytes - start == <size_t>self.width - 1:
            # Bare delimiters are how spreadsheets save an empty row, which readers skip.
            self.out.bytes = start
            self.ascii(chr(self.delimiter).join(['""'] * self.width))
        return 0

    cdef int text(self, text) except -1:
        cdef size_t length, i, start = 0
        cdef const uint8_t *data = self.utf8(text, &length)
        # Every delimiter that a reader may look for is quoted, as is a leading BOM.
        if not (self.quote_all or has_special(data, length, IN_CSV) or data[0] == 0xEF):
            return self.put(data, length)
        self.put(b'"', not self.inside_quotes)
        for i in range(length):
            if data[i] == b'"':
                self.put(data + start, i + 1 - start)
                start = i
        self.put(data + start, length - start)
        return self.put(b'"', not self.inside_quotes)


cdef object present(record, name):
    if name not in record:  # A defaultdict would make one up.
        raise KeyError(name)
    return record[name]


cpdef list cells_of(record):
    """Return the CSV cells of a record that is not a dict; nested tuples are spread out."""
    cdef list cells = []
    if not isinstance(record, (tuple, list)) and (
        isinstance(record, str) or not isinstance(record, Streamed)
    ):
        return [record]
    for item in record:
        if isinstance(item, tuple):
            cells += cells_of(item)
        else:
            cells.append(item)
    return cells
