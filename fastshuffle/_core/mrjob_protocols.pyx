"""Reads and writes the lines of mrjob's JSON, text and bytes protocols.

A record with anything unusual in it goes to the protocol's own method, so results and errors are
always the protocol's. `format` is "json", "text", "bytes", or None for any other protocol.
"""

cimport cython
from cpython.conversion cimport PyOS_double_to_string
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport isfinite
from libc.string cimport memchr, memcmp, memcpy, strlen

from json import JSONDecoder
from json.encoder import encode_basestring_ascii

cdef extern from "Python.h":
    int Py_DTSF_ADD_DOT_0
    bint PyUnicode_IS_ASCII(object)

cdef enum:
    OTHER, JSON, TEXT, BYTES
    MAX_DEPTH = 32
    MAX_DIGITS = 18

cdef dict FORMATS = {None: OTHER, "json": JSON, "text": TEXT, "bytes": BYTES}
cdef object UNUSUAL = object()


cdef inline bint is_plain(char c) noexcept:
    """Whether a JSON string holds this byte as it is."""
    return 32 <= <unsigned char>c < 127 and c != b'"' and c != b"\\"


@cython.final
cdef class Lines:
    """Gives each record to `write` at once, so that a job's own writes keep their place."""

    def __cinit__(self, write, protocol_write, format, bint keyed):
        self._write, self._protocol_write = write, protocol_write
        self._format, self._keyed = FORMATS[format], keyed

    def __dealloc__(self):
        PyMem_Free(self._data)

    cdef int write(self, key, value) except -1:
        self._bytes = 0
        cdef bint done
        if self._format == OTHER:
            done = False
        elif not self._keyed or (key is None and self._format != JSON):
            done = self._put_field(value)
        elif value is None and self._format != JSON:
            done = self._put_field(key)
        else:
            done = self._put_field(key) and self._put("\t", 1) and self._put_field(value)
        if done:
            self._put("\n", 1)
            self._write(self._data[:self._bytes])
        else:
            self._write(self._protocol_write(key, value))
            self._write(b"\n")
        return 0

    # These return whether they could.

    cdef int _put(self, const char *data, size_t count) except -1:
        cdef char *grown
        if self._bytes + count >= self._capacity:
            grown = <char *>PyMem_Realloc(self._data, 2 * (self._bytes + count) + 64)
            if not grown:
                raise MemoryError
            self._data, self._capacity = grown, 2 * (self._bytes + count) + 64
        memcpy(self._data + self._bytes, data, count)
        self._bytes += count
        return True

    cdef int _put_field(self, field) except -1:
        if self._format == JSON:
            return self._put_json(field, 0)
        if type(field) is not (str if self._format == TEXT else bytes):
            return False
        cdef bytes data = (<str>field).encode() if self._format == TEXT else field
        return self._put(data, len(data))

    cdef int _put_json(self, value, int depth) except -1:
        cdef char digits[24]
        cdef char *text
        cdef int overflow, at = sizeof(digits)
        cdef long long whole
        cdef unsigned long long rest
        cdef size_t start = self._bytes + 1
        kind = type(value)
        if kind is str:
            return self._put_json_string(<str>value)
        if kind is int:
            whole = PyLong_AsLongLongAndOverflow(value, &overflow)
            rest = -<unsigned long long>whole if whole < 0 else whole
            while rest or at == sizeof(digits):
                at -= 1
                digits[at] = c"0" + rest % 10
                rest //= 10
            self._put("-", whole < 0)
            return not overflow and self._put(digits + at, sizeof(digits) - at)
        if value is None:
            return self._put("null", 4)
        if kind is bool:
            return self._put("true", 4) if value else self._put("false", 5)
        if kind is float and isfinite(value):
            text = PyOS_double_to_string(value, b"r", 0, Py_DTSF_ADD_DOT_0, NULL)
            try:
                return self._put(text, strlen(text))
            finally:
                PyMem_Free(text)
        if (kind is list or kind is tuple) and depth < MAX_DEPTH:
            self._put("[", 1)
            for item in value:
                self._put(", ", 2 * (self._bytes > start))
                if not self._put_json(item, depth + 1):
                    return False
            return self._put("]", 1)
        if kind is dict and depth < MAX_DEPTH:
            self._put("{", 1)
            for name, item in (<dict>value).items():
                self._put(", ", 2 * (self._bytes > start))
                if type(name) is not str:
                    return False
                self._put_json_string(<str>name)
                self._put(": ", 2)
                if not self._put_json(item, depth + 1):
                    return False
            return self._put("}", 1)
        return False

    cdef int _put_json_string(self, str text) except -1:
        cdef Py_ssize_t count = 0, at
        cdef const char *data = NULL
        cdef bint plain = PyUnicode_IS_ASCII(text)
        if plain:
            data = PyUnicode_AsUTF8AndSize(text, &count)
            for at in range(count):
                plain &= is_plain(data[at])
        if plain:
            return self._put('"', 1) and self._put(data, count) and self._put('"', 1)
        quoted = encode_basestring_ascii(text)
        data = PyUnicode_AsUTF8AndSize(quoted, &count)
        return self._put(data, count)


cdef object take_json(const char **cursor, const char *end, int depth):
    """Parse plain strings, short integers, null and lists of those. No token goes on at `end`."""
    cdef const char *start = cursor[0]
    cdef const char *at = start + 1
    cdef long long whole = 0
    if start >= end:
        return UNUSUAL
    if start[0] == b'"':
        while at < end and is_plain(at[0]):
            at += 1
        cursor[0] = at + 1
        return PyUnicode_DecodeUTF8(start + 1, at - start - 1, NULL) if at[0] == b'"' else UNUSUAL
    if b"0" <= start[0] <= b"9":
        whole = start[0] - c"0"
        while whole and b"0" <= at[0] <= b"9" and at - start < MAX_DIGITS:
            whole = whole * 10 + (at[0] - c"0")
            at += 1
        cursor[0] = at
        return whole
    if end - start >= 4 and not memcmp(start, b"null", 4):
        cursor[0] = start + 4
        return None
    if start[0] != b"[" or depth == MAX_DEPTH:
        return UNUSUAL
    items = []
    while (item := take_json(&at, end, depth + 1)) is not UNUSUAL:
        items.append(item)
        if at[0] == b"]":
            cursor[0] = at + 1
            return items
        if at[0] != b"," or at[1] != b" ":
            break
        at += 2
    return UNUSUAL


def refuse(constant):
    raise ValueError(constant)  # JSON libraries disagree about NaN.


@cython.final
cdef class Pairs:
    """After `advance` returns true, `key` and `value` are those of the next of `lines`."""

    def __cinit__(self, lines, protocol_read, format, bint keyed):
        self._lines, self._protocol_read = iter(lines), protocol_read
        self._format, self._keyed = FORMATS[format], keyed
        self._scan = JSONDecoder(parse_constant=refuse).scan_once

    cdef int advance(self) except -1:
        cdef bytes line = next(self._lines, None)
        if line is None:
            return False
        cdef const char *start = line
        cdef const char *end = start + len(line)
        while end > start and (end - 1)[0] in b"\r\n":
            end -= 1
        if self._format == OTHER or not self._parse(start, end):
            self._key_text = None
            self.key, self.value = self._protocol_read(start[:end - start])
        return True

    cdef int _parse(self, const char *start, const char *end) except -1:
        cdef const char *tab = <const char *>memchr(start, b"\t", end - start)
        cdef size_t count = (tab if tab else end) - start
        if not self._keyed:
            self.key, self.value = None, self._field(start, end)
            return self.value is not UNUSUAL
        if not tab and self._format == JSON:
            return False
        known = self._key_text
        if known is None or <size_t>len(known) != count or memcmp(<char *>known, start, count):
            self.key, self._key_text = self._field(start, start + count), start[:count]
        self.value = self._field(tab + 1, end) if tab else None
        return self.key is not UNUSUAL and self.value is not UNUSUAL

    cdef object _field(self, const char *start, const char *end):
        cdef const char *at = start
        if self._format == BYTES:
            return start[:end - start]
        if self._format == JSON:
            found = take_json(&at, end, 0)
            if at == end and found is not UNUSUAL:
                return found
        try:
            text = PyUnicode_DecodeUTF8(start, end - start, NULL)
            if self._format == TEXT:
                return text
            found, stop = self._scan(text, 0)
        except (ValueError, StopIteration):
            return UNUSUAL
        return found if stop == len(text) else UNUSUAL
