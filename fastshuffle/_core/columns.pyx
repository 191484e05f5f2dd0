"""Moves rows of arrays into the kvbuffer, and out of a source, without the GIL."""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from fastshuffle._core.collector cimport Collector
from fastshuffle._core.encoder cimport ONE, Form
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

    ctypedef struct fs_column:
        int kind
        uint8_t *data
        size_t data_bytes
        size_t width
        int64_t *offsets
        uint8_t *missing

    ctypedef struct fs_fields:
        const fs_column *columns
        size_t count
        bint compound

cdef extern from "column_encode.h" nogil:
    ctypedef struct fs_column_encoder:
        fs_fields keys
        fs_fields values
        fs_slice constant
        Form form
        bint keep_keys
        bint reverse
        fs_bytes *spare

    fs_status fs_column_encode(fs_column_encoder *, size_t *row, size_t end, fs_stage *)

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


def add_rows(Collector collector not None, Fields keys not None, Fields values, constant):
    """Add rows up to the first that must go as objects. Return how many were added."""
    cdef fs_bytes encoded = fs_bytes(NULL, 0, 0), spare = fs_bytes(NULL, 0, 0)
    cdef fs_column_encoder encoder
    memset(&encoder, 0, sizeof(encoder))
    encoder.keys, encoder.form, encoder.spare = keys.c, collector._form, &spare
    encoder.keep_keys, encoder.reverse = collector._keep_keys, collector._reverse
    cdef size_t row = 0, rows = keys._rows
    cdef fs_status status = FS_OK
    collector.enter()
    try:
        if not collector.takes_encoded():
            return 0
        if values is None or collector._form == ONE:
            collector._encoder.put_as(&encoded, constant, collector._form)
            encoder.constant = contents(&encoded)
        else:
            encoder.values, rows = values.c, min(rows, values._rows)
        try:
            with nogil:
                while row < rows and not status:
                    status = fs_column_encode(&encoder, &row, rows, &collector._stage)
                    collector._buffer.add_stage(&collector._stage)
        except BaseException as error:
            collector._failure = error
            raise
        if status != FS_UNSUPPORTED:
            raise_status(status)
        return row
    finally:
        collector._busy = False
        fs_bytes_free(&encoded)
        fs_bytes_free(&spare)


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
