"""Cuts a run of lines into a list, dropping each LF or CRLF."""

from cpython.unicode cimport PyUnicode_FindChar, PyUnicode_READ_CHAR, PyUnicode_Substring
from libc.stdint cimport uint8_t
from libc.string cimport memchr

from fastshuffle._core.native cimport fs_slice
from fastshuffle._core.scalars cimport *
from fastshuffle._core.skimming cimport *

cdef extern from "utf8.h" nogil:
    bint fs_utf8_is_valid(fs_slice)


def is_utf8(const uint8_t[::1] data not None):
    with nogil:
        is_valid = fs_utf8_is_valid(fs_slice(&data[0], data.shape[0]))
    return is_valid


def split_text(str text not None):
    if PyUnicode_IS_COMPACT_ASCII(text):
        return split(ascii_of(text), True)
    cdef list lines = []
    cdef Py_ssize_t start = 0, end, stop, length = len(text)
    while start < length:
        stop = end = PyUnicode_FindChar(text, 10, start, length, 1)
        if end < 0:
            stop = end = length
        elif end > start and PyUnicode_READ_CHAR(text, end - 1) == 13:
            stop -= 1
        lines.append(PyUnicode_Substring(text, start, stop))
        start = end + 1
    return lines


def split_bytes(const uint8_t[::1] data not None):
    return split(fs_slice(&data[0], data.shape[0]), False)


def count_braced_lines(const uint8_t[::1] given not None):
    """Return the number of lines if each starts with { and ends with }, and else 0."""
    cdef fs_slice line, data = fs_slice(&given[0], given.shape[0])
    cdef size_t size, count = 0
    while data.bytes:
        size = first_line(data, &line)
        if not line.bytes or line.data[0] != c'{' or line.data[line.bytes - 1] != c'}':
            return 0
        data = fs_slice(data.data + size, data.bytes - size)
        count += 1
    return count


cdef inline size_t first_line(fs_slice data, fs_slice *line) noexcept nogil:
    """Return its size with its end."""
    cdef const uint8_t *end = <const uint8_t *>memchr(data.data, 10, data.bytes)
    if end == NULL:
        line[0] = data
        return data.bytes
    line[0] = fs_slice(data.data, end - data.data - (end > data.data and (end - 1)[0] == 13))
    return end + 1 - data.data


cdef inline list split(fs_slice data, bint as_ascii):
    cdef list lines = []
    cdef fs_slice line
    cdef size_t size
    while data.bytes:
        size = first_line(data, &line)
        lines.append(str_of_ascii(line) if as_ascii else bytes_of(line))
        data = fs_slice(data.data + size, data.bytes - size)
    return lines


cdef class LinePicker(Picker):
    """Its one field is the whole line."""

    def __cinit__(self):
        self.count = 1

    cdef Picked pick(self, Cursor *cursor, fs_cell *cells) noexcept nogil:
        cells.kind = FS_COLUMN_TEXT
        move_on(cursor, first_line(cursor.rest, &cells.string), 1)
        return ROW
