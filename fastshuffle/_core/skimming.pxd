from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc

from fastshuffle._core.native cimport fs_slice

cdef extern from "column.h" nogil:
    enum: FS_COLUMN_TEXT, FS_COLUMN_CELLS

    ctypedef struct fs_cell:
        int kind
        fs_slice string

cdef struct Cursor:
    fs_slice rest
    int64_t lines  # How many are behind it.
    uint8_t *spare  # Room for all the rest, should it need unescaping.

cdef enum Picked:
    ROW
    BLANK
    DECLINED

cdef class Picker:
    cdef size_t count

    cdef Picked pick(self, Cursor *cursor, fs_cell *cells) noexcept nogil


cdef inline void move_on(Cursor *cursor, size_t size_bytes, int64_t lines) noexcept nogil:
    cursor.rest.data += size_bytes
    cursor.rest.bytes -= size_bytes
    cursor.lines += lines


cdef inline void *allocate(size_t count, size_t item_bytes) except NULL:
    cdef void *memory = calloc(count + 1, item_bytes)
    if not memory:
        raise MemoryError
    return memory
