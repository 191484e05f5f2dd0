"""Moves some fields of rows of text into the kvbuffer, with no object for a row and no GIL.

It stops before any row that is out of the ordinary. That row is then read as an object, so that
what is wrong with it, if anything, is judged and worded in one place.
"""

cimport cython
from libc.stdlib cimport free, malloc

from fastshuffle._core.collector cimport Collector
from fastshuffle._core.columns cimport RowAdder, fs_column, fs_fields
from fastshuffle._core.scalars cimport slice_of, utf8_of

cdef extern from "json_fields.h" nogil:
    size_t fs_json_fields(fs_slice, const fs_slice *, size_t, fs_cell *, uint8_t **)

cdef enum:
    ROWS = 256  # As many as a stage holds.


cdef class Picker:
    """Knows one format, and which `count` fields of a row are wanted."""

    cdef Picked pick(self, Cursor *cursor, fs_cell *cells) noexcept nogil:
        """Move past a row or a blank line, unless it is declined."""
        return DECLINED


@cython.final
cdef class JsonPicker(Picker):
    cdef list _spellings
    cdef fs_slice *_names

    def __cinit__(self, names):
        self._spellings = [utf8_of(<str?>name) for name in names]
        self.count = len(self._spellings)
        self._names = <fs_slice *>allocate(self.count, sizeof(fs_slice))
        for n, spelling in enumerate(self._spellings):
            self._names[n] = slice_of(spelling)

    def __dealloc__(self):
        free(self._names)

    cdef Picked pick(self, Cursor *cursor, fs_cell *cells) noexcept nogil:
        cdef fs_slice rest = cursor.rest
        cdef size_t size = fs_json_fields(rest, self._names, self.count, cells, &cursor.spare)
        if size:
            move_on(cursor, size, 1)
            return ROW
        size = rest.bytes > 1 and rest.data[0] == c'\r'
        if rest.data[size] != c'\n':
            return DECLINED
        move_on(cursor, size + 1, 1)
        return BLANK


@cython.final
cdef class Skimmer:
    """`keys` and `values` say which of the picker's cells make a record: an index or a tuple.

    Without `values`, each value is None. One thread at a time.
    """

    cdef Picker _picker
    cdef fs_cell *_cells
    cdef fs_fields _keys, _values

    def __cinit__(self, Picker picker not None, keys, values):
        self._picker = picker
        self._cells = <fs_cell *>allocate(ROWS * picker.count, sizeof(fs_cell))
        self._lay_out(&self._keys, keys)
        if values is not None:
            self._lay_out(&self._values, values)

    def __dealloc__(self):
        free(self._cells)
        free(<void *>self._keys.columns)
        free(<void *>self._values.columns)

    cdef int _lay_out(self, fs_fields *fields, chosen) except -1:
        indexes = chosen if isinstance(chosen, tuple) else (chosen,)
        cdef fs_column *column = <fs_column *>allocate(len(indexes), sizeof(fs_column))
        fields[0] = fs_fields(column, len(indexes), indexes is chosen)
        for index in indexes:
            column.kind, column.width = FS_COLUMN_CELLS, self._picker.count * sizeof(fs_cell)
            column.data = <uint8_t *>(self._cells + <size_t>range(self._picker.count)[index])
            column += 1
        return 0

    def skim(self, const uint8_t[::1] text not None, Collector collector):
        """Add the rows that `text` starts with. Return their bytes, lines and number.

        Without a collector, they are only measured.
        """
        cdef RowAdder adder = None
        cdef Py_ssize_t rows = 0
        cdef Cursor cursor = Cursor(fs_slice(&text[0], text.shape[0]), 0, NULL)
        cdef uint8_t *spare = <uint8_t *>malloc(cursor.rest.bytes + 1)
        if not spare:
            raise MemoryError
        try:
            if collector is None:
                rows = self._skim(&cursor, spare, None)
            else:
                with RowAdder(collector) as adder:
                    adder.aim(self._keys, self._values, None)
                    rows = self._skim(&cursor, spare, adder)
        finally:
            free(spare)
        return text.shape[0] - cursor.rest.bytes, cursor.lines, rows

    cdef Py_ssize_t _skim(self, Cursor *cursor, uint8_t *spare, RowAdder adder) except -1:
        cdef Py_ssize_t picked, added = ROWS, total = 0
        cdef Cursor start
        with nogil:
            while added == ROWS:
                cursor.spare = spare
                start = cursor[0]
                picked = self._pick(cursor, ROWS)
                added = picked if adder is None else adder.add(picked)
                if added < picked:
                    cursor[0] = start
                    self._pick(cursor, added)
                total += added
        return total

    cdef Py_ssize_t _pick(self, Cursor *cursor, Py_ssize_t most) noexcept nogil:
        cdef Py_ssize_t rows = 0
        cdef Picked picked = ROW
        while rows < most and cursor.rest.bytes and picked != DECLINED:
            picked = self._picker.pick(cursor, self._cells + rows * self._picker.count)
            rows += picked == ROW
        return rows
