"""What the mrjob backend does once for each record. None of it knows how the shuffle works."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport Py_EQ, PyObject_RichCompareBool
from libc.string cimport memchr

from fastshuffle._core.mrjob_protocols cimport Lines, Pairs

cdef size_t CHUNK_BYTES = 256 << 10


cpdef int write_all(records, Lines lines) except -1:
    if records:
        for key, value in records:
            lines.write(key, value)
    return 0


def run_mapper(mapper, Pairs pairs not None, Lines lines not None):
    while pairs.advance():
        write_all(mapper(pairs.key, pairs.value), lines)


@cython.final
cdef class Cursor:
    """Groups neighbours with equal keys, as itertools.groupby does."""

    cdef Pairs pairs
    cdef object key
    cdef size_t group  # Counts the groups begun.
    cdef bint waiting  # `pairs` is at a record that nobody has taken.

    cdef inline int is_in(self, size_t group) except -1:
        if group != self.group:
            return False
        if not self.waiting:
            self.waiting = self.pairs.advance()
        return self.waiting and PyObject_RichCompareBool(self.key, self.pairs.key, Py_EQ)


@cython.final
@cython.freelist(4)
cdef class Values:
    cdef Cursor cursor
    cdef size_t group

    def __iter__(self):
        return self

    def __next__(self):
        if not self.cursor.is_in(self.group):
            raise StopIteration
        self.cursor.waiting = False
        return self.cursor.pairs.value


def run_reducer(reducer, Pairs pairs not None, Lines lines not None):
    cdef Cursor cursor = Cursor()
    cdef Values values
    cursor.pairs, cursor.waiting = pairs, pairs.advance()
    while cursor.waiting:
        cursor.key = pairs.key
        values = Values.__new__(Values)
        values.cursor, values.group = cursor, cursor.group
        write_all(reducer(cursor.key, values), lines)
        while cursor.is_in(cursor.group):
            cursor.waiting = False
        cursor.group += 1


cdef inline Py_ssize_t key_bytes(const char *line, Py_ssize_t count) noexcept:
    cdef const char *tab = <const char *>memchr(line, b"\t", count)
    return tab - line if tab else count


def cut_lines(lines, bint whole, bint with_newline):
    """Yield each line as (what it is sorted by, the rest)."""
    cdef bytes line
    cdef const char *data
    cdef Py_ssize_t count, cut
    for line in lines:
        if not line.endswith(b"\n"):
            line += b"\n"
        data, count = line, len(line)
        cut = count if with_newline else count - 1
        if not whole:
            cut = key_bytes(data, cut)
        yield data[:cut], data[cut:count]


@cython.final
cdef class Joiner:
    """Makes lines again of what `cut_lines` gave."""

    cdef object _pairs, _next

    def __cinit__(self, pairs):
        self._pairs = iter(pairs)
        self._next = next(self._pairs, None)

    def copy(self, write, size_t least_bytes):
        """Write this many bytes, and on to the end of a key. Return whether lines are left."""
        cdef bytes head, rest
        cdef size_t done_bytes = 0, written_bytes = 0
        cdef list pieces = []
        last_key = None
        while self._next is not None:
            head, rest = self._next
            if done_bytes + len(head) + len(rest) >= least_bytes:
                key = (head + rest).partition(b"\t")[0]
                if last_key is not None and key != last_key:
                    break
                last_key = key
            pieces.append(head)
            pieces.append(rest)
            done_bytes += len(head) + len(rest)
            if done_bytes - written_bytes >= CHUNK_BYTES or len(pieces) >= 4096:
                write(b"".join(pieces))
                pieces, written_bytes = [], done_bytes
                PyErr_CheckSignals()
            self._next = next(self._pairs, None)
        write(b"".join(pieces))
        return self._next is not None
