from libc.stdint cimport int64_t, uint8_t

from fastshuffle._core.collector cimport Collector
from fastshuffle._core.encoder cimport Form
from fastshuffle._core.native cimport fs_bytes, fs_integer_rows, fs_slice, fs_stage, fs_status

cdef extern from "column.h" nogil:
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
    bint fs_column_integer_rows(const fs_column_encoder *, size_t count, fs_integer_rows *)


cdef class RowAdder:
    cdef fs_column_encoder _encoder
    cdef fs_bytes _constant, _spare
    cdef Collector _collector
    cdef bint _is_staging

    cdef int aim(self, fs_fields keys, fs_fields values, object constant) except -1
    cdef Py_ssize_t add(self, size_t rows) except -1 nogil
