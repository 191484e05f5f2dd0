"""Cuts a run of lines into a list, dropping each LF or CRLF."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_FindChar, PyUnicode_READ_CHAR, PyUnicode_Substring
from libc.string cimport memchr


def split_text(str text not None):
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


def split_bytes(const unsigned char[::1] data not None):
    cdef list lines = []
    cdef const char *start = <const char *>&data[0]
    cdef const char *limit = start + data.shape[0]
    cdef const char *end
    while start < limit:
        end = <const char *>memchr(start, 10, limit - start)
        if end == NULL:
            lines.append(PyBytes_FromStringAndSize(start, limit - start))
            break
        lines.append(
            PyBytes_FromStringAndSize(start, end - start - (end > start and (end - 1)[0] == 13))
        )
        start = end + 1
    return lines
