"""Sums or counts rows by integer keys that lie close together, before they become records."""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memset

from fastshuffle._core.collector cimport Collector
from fastshuffle._core.encoder cimport ADDEND, ONE
from fastshuffle._core.interrupts cimport check_interrupts
from fastshuffle._core.kvbuffer cimport KVBuffer
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport check_memory

cdef extern from "dense.h" nogil:
    ctypedef struct fs_dense:
        uint64_t rows
        uint64_t row_bytes

    fs_status fs_dense_init(fs_dense *, size_t span)
    size_t fs_dense_add(
        fs_dense *, const uint8_t *keys, const uint8_t *values, size_t value_step, size_t rows
    )
    fs_status fs_dense_stage(fs_dense *, fs_stage *)
    void fs_dense_free(fs_dense *)

cdef enum:
    MIN_ROWS = 4096
    # So many sums fit beside the budget. More take the room of a buffer that is still untouched.
    SMALL_SPAN = 1 << 17
    # A key's sum, and then its record and index entry, with room to spare.
    BYTES_FOR_A_KEY = 64

cdef bytes A_ONE = (1).to_bytes(8, "little")


def add_sums(Collector collector not None, chunks, size_t rows):
    """Add the first rows of `chunks` as one record for each key. Return how many rows.

    `chunks` gives (keys, values), of `rows` rows in all. Each is None or the bytes of int64s,
    and values may be just one for all keys.
    """
    cdef fs_dense dense
    cdef size_t span = SMALL_SPAN
    if rows < MIN_ROWS or not (collector._form == ADDEND or collector._form == ONE):
        return 0
    memset(&dense, 0, sizeof(dense))
    collector.enter()
    try:
        if not collector.takes_encoded() or collector._reverse:
            return 0
        if not collector._buffer.added_records:
            span = max(span, collector._buffer.c.options.bytes // BYTES_FOR_A_KEY)
        check_memory(fs_dense_init(&dense, min(span, rows // 2)))
        for keys, values in chunks:
            if not add_chunk(&dense, keys, A_ONE if collector._form == ONE else values):
                break
            check_interrupts()
        collector.flush_stage()
        hand_over(&dense, collector)
        return dense.rows
    finally:
        collector._busy = False
        fs_dense_free(&dense)


cdef bint add_chunk(fs_dense *dense, const uint8_t[::1] keys, const uint8_t[::1] values) except -1:
    """Return whether all of it was taken."""
    if keys is None or values is None or values.shape[0] not in (8, keys.shape[0]):
        return False
    cdef size_t rows = keys.shape[0] // 8, step = 8 if values.shape[0] > 8 else 0
    with nogil:
        rows -= fs_dense_add(dense, &keys[0], &values[0], step, rows)
    return not rows


cdef int hand_over(fs_dense *dense, Collector collector) except -1:
    cdef KVBuffer buffer = collector._buffer
    cdef uint64_t records = buffer.added_records + dense.rows
    cdef uint64_t size_bytes = buffer.added_bytes + dense.row_bytes
    buffer.c.all_new = not buffer.added_records and dense.rows > SMALL_SPAN
    try:
        while True:
            check_memory(fs_dense_stage(dense, &collector._stage))
            if not collector._stage.count:
                break
            collector.flush_stage()
    except BaseException as error:
        collector._failure = error  # Some rows are in, and the caller cannot tell which.
        raise
    finally:
        buffer.c.all_new = False
    buffer.c.folded += records - buffer.added_records
    buffer.added_records, buffer.added_bytes = records, size_bytes
    return 0
