"""Cuts a run of lines into a list, dropping each LF or CRLF."""

from cpython.unicode cimport PyUnicode_FindChar, PyUnicode_READ_CHAR, PyUnicode_Substring
from libc.stdint cimport uint8_t
from libc.string cimport memchr

from fastshuffle._core.native cimport fs_slice
from fastshuffle._core.scalars cimport *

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


cdef inline list split(fs_slice data, bint as_ascii):
    cdef list lines = []
    cdef const uint8_t *start = data.data
    cdef const uint8_t *limit = start + data.bytes
    cdef const uint8_t *end
    while start < limit:
        end = <const uint8_t *>memchr(start, 10, limit - start)
        if end == NULL:
            line = fs_slice(start, limit - start)
        else:
            line = fs_slice(start, end - start - (end > start and (end - 1)[0] == 13))
        lines.append(str_of_ascii(line) if as_ascii else bytes_of(line))
        start = end + 1 if end else limit
    return lines
