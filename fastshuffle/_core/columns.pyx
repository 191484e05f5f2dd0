"""Moves rows of arrays into the kvbuffer, and out of a source, without the GIL."""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free

from fastshuffle._core.collector cimport Collector
from fastshuffle._core.encoder cimport ONE
from fastshuffle._core.interrupts cimport check_interrupts
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport contents
from fastshuffle._core.sources cimport Source, raise_error, raise_status

cdef extern from "column.h" nogil:
    cpdef enum Kind "fs_column_kind":
        INT "FS_COLUMN_INT"
        UINT "FS_COLUMN_UINT"
        FLOAT "FS_COLUMN_FLOAT"
        BOOL "FS_COLUMN_BOOL"
        DATE "FS_COLUMN_DATE"
        DATETIME "FS_COLUMN_DATETIME"
        TIMEDELTA "FS_COLUMN_TIMEDELTA"
        NANO_DATETIME "FS_COLUMN_NANO_DATETIME"
        NANO_TIMEDELTA "FS_COLUMN_NANO_TIMEDELTA"
        TEXT "FS_COLUMN_TEXT"
        BYTES "FS_COLUMN_BYTES"
        UCS4 "FS_COLUMN_UCS4"
        PADDED_BYTES "FS_COLUMN_PADDED_BYTES"

cdef extern from "column_decode.h" nogil:
    ctypedef struct fs_column_decoder:
        fs_fields keys
        fs_fields values
        fs_bytes spare

    fs_status fs_column_decode(
        fs_column_decoder *, const fs_record *, size_t count, size_t row, size_t *taken
    )


class Misfit(Exception):
    """A record does not fit the kinds of the columns that it is read into."""


@cython.final
cdef class Fields:
    """The arrays behind `rows` keys or values. Each column is an `arrays.layout.Buffers`."""

    cdef fs_fields c
    cdef size_t _rows
    cdef list _views

    def __cinit__(self, columns, bint compound, size_t rows):
        cdef fs_column *column = <fs_column *>calloc(len(columns) + 1, sizeof(fs_column))
        if not column:
            raise MemoryError
        self.c, self._rows, self._views = fs_fields(column, len(columns), compound), rows, []
        for kind, data, missing, offsets, width in columns:
            column.kind, column.data_bytes = kind, len(data)
            if kind == TEXT or kind == BYTES:
                column.offsets = <int64_t *>self._borrow(offsets, 8 * (rows + 1))
            else:
                column.width = 8 if kind < TEXT else width
            column.data = self._borrow(data, rows * column.width)
            if missing is not None:
                column.missing = self._borrow(missing, rows)
            column += 1

    def __dealloc__(self):
        free(<void *>self.c.columns)

    cdef uint8_t *_borrow(self, const uint8_t[::1] view, size_t least_bytes) except? NULL:
        if view is None or <size_t>view.shape[0] < least_bytes:
            raise ValueError("a column is shorter than it should be")
        self._views.append(view)
        return <uint8_t *>&view[0]


cdef class RowAdder:
    """Holds a collector while it is entered. Call `aim`, and then `add` any number of times."""

    def __cinit__(self, Collector collector not None):
        self._collector = collector

    def __dealloc__(self):
        fs_bytes_free(&self._constant)
        fs_bytes_free(&self._spare)

    def __enter__(self):
        check_interrupts()
        self._collector.enter()
        return self

    def __exit__(self, kind, error, trace):
        self._collector._busy = False
        if self._is_staging:  # Staged records are lost, so the output must never complete.
            self._collector._failure = error

    cdef int aim(self, fs_fields keys, fs_fields values, object constant) except -1:
        """`values` without columns stand for `constant`."""
        cdef Collector collector = self._collector
        cdef fs_column_encoder *encoder = &self._encoder
        encoder.keys, encoder.form, encoder.spare = keys, collector._form, &self._spare
        encoder.keep_keys, encoder.reverse = collector._keep_keys, collector._reverse
        if not collector.takes_encoded():
            encoder.keys.count = 0
        elif values.count and collector._form != ONE:
            encoder.values = values
        else:
            collector._encoder.put_as(&self._constant, constant, collector._form)
            encoder.constant = contents(&self._constant)
        return 0

    cdef Py_ssize_t add(self, size_t rows) except -1 nogil:
        """Add rows up to the first that must go as objects. Return how many were added."""
        cdef size_t row = 0
        cdef fs_status status = FS_OK if self._encoder.keys.count else FS_UNSUPPORTED
        cdef fs_integer_rows integers
        if not self._collector._stage.count and fs_column_integer_rows(
            &self._encoder, rows, &integers
        ):
            row = self._collector._buffer.add_integers(integers)
        self._is_staging = True
        while row < rows and not status:
            status = fs_column_encode(&self._encoder, &row, rows, &self._collector._stage)
            self._collector._buffer.add_stage(&self._collector._stage)
        self._is_staging = False
        if status and status != FS_UNSUPPORTED and status != FS_TOO_LARGE:
            with gil:
                raise_status(status)
        return row


def add_rows(Collector collector not None, Fields keys not None, Fields values, constant):
    """Add rows up to the first that must go as objects. Return how many were added."""
    cdef RowAdder adder
    cdef Py_ssize_t added = 0
    cdef size_t rows = keys._rows if values is None else min(keys._rows, values._rows)
    with RowAdder(collector) as adder:
        adder.aim(keys.c, fs_fields(NULL, 0, False) if values is None else values.c, constant)
        with nogil:
            added = adder.add(rows)
    return added


@cython.final
cdef class RowReader:
    """Reads `source` into arrays. One thread at a time."""

    cdef Source _source
    cdef fs_batch _batch

    def __cinit__(self, Source source not None):
        source.claim()
        self._source = source

    def next_bytes(self):
        """Return the size of the next record, which bounds its strings; 0 at the end."""
        if not self._batch.count:
            self._source.next(&self._batch)
        return fs_record_bytes(self._batch.records[0]) if self._batch.count else 0

    def read(self, Fields keys not None, Fields values not None):
        """Fill writable columns, whose `missing` is zeroed, from the top. Return the rows."""
        cdef fs_column_decoder decoder = fs_column_decoder(keys.c, values.c, fs_bytes(NULL, 0, 0))
        cdef fs_batch *batch = &self._batch
        cdef fs_status status = FS_OK
        cdef size_t row = 0, taken = 1, rows = min(keys._rows, values._rows)
        with nogil:
            while row < rows and taken and not status:
                if not batch.count and fs_source_next(self._source.c, batch):
                    break
                status = fs_column_decode(
                    &decoder, batch.records, min(batch.count, rows - row), row, &taken
                )
                row += taken
                batch.records += taken
                batch.count -= taken
        fs_bytes_free(&decoder.spare)
        if self._source.c.error.status:
            raise_error(&self._source.c.error)
        if status:
            raise Misfit
        return row
