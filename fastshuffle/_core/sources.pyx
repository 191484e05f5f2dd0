"""Python's handles on the C core's record streams: segments, key ranges, merges and folds."""

cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from fastshuffle._core.decoder cimport Decoder
from fastshuffle._core.encoder cimport MEAN, RANKED, Encoder, Form, as_addend, named_reducer
from fastshuffle._core.interrupts cimport check_interrupts
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport *

import os
import sys
from functools import cache

from fastshuffle._core.keys import encode_key


cdef class Owner:
    """Stands behind a C object, and says what its failures mean.

    `_explain(cause, offset)` makes the exception for an OSError or a reason why data is bad.
    """

    cdef fs_status fail(self, object failure) noexcept:
        """Keep what a callback raised until C has unwound."""
        self._failure = failure
        return FS_CALLBACK

    cdef int enter(self) except -1:
        """Other threads and callbacks can reach this object while it works."""
        if self._busy:
            raise RuntimeError("this object is already in use, by another thread or a callback")
        self._busy = True
        return 0


cdef int raise_status(fs_status status) except -1:
    return check_memory(status)


cdef int raise_error(const fs_error *error) except -1:
    cdef Owner owner = <Owner>error.owner
    if error.status == FS_CALLBACK:
        if isinstance(owner._failure, StopIteration):  # It would end the caller's loop early.
            raise RuntimeError("a callback raised StopIteration") from owner._failure
        raise owner._failure
    if error.status == FS_IO:
        raise owner._explain(OSError(error.os_error, os.strerror(error.os_error)), error.offset)
    if error.status == FS_CORRUPT:
        raise owner._explain(error.reason.decode(), error.offset)
    return raise_status(error.status)


cdef class Source(Owner):
    """Records in (partition, key) order, for one reader to read once."""

    def __dealloc__(self):
        fs_source_free(self.c)

    cdef int adopt(self, fs_source *source, object inputs) except -1:
        if not source:
            raise MemoryError
        self.c = source
        self.c.owner = <void *>self
        self._inputs = inputs
        return 0

    cdef fs_source *claim(self) except NULL:
        if self._claimed or not self.c:
            raise RuntimeError("this source already has a reader")
        self._claimed = True
        return self.c

    cdef int next(self, fs_batch *batch) except -1:
        """For the reader that claimed this source."""
        cdef fs_status status
        check_interrupts()
        with nogil:
            status = fs_source_next(self.c, batch)
        return raise_error(&self.c.error) if status else 0

    @property
    def records(self):
        """How many records it has given so far."""
        return self.c.records

    def drain(self):
        """Read, and so check, everything. Return the number of records."""
        cdef fs_batch batch
        self.claim()
        self.next(&batch)
        while batch.count:
            self.next(&batch)
        return self.c.records


cdef int copy_exactly(const uint8_t[::1] data, uint8_t *to, size_t size) except -1:
    if <size_t>data.shape[0] != size:
        raise EOFError(f"got {data.shape[0]} bytes in place of {size}")
    if size:
        memcpy(to, &data[0], size)
    return 0


cdef fs_status fetch_bytes(void *owner, uint64_t at, uint8_t *to, size_t size) noexcept with gil:
    cdef BlockReader self = <BlockReader>owner
    try:
        try:
            copy_exactly(self._place(at, size), to, size)
        except (OSError, EOFError) as error:
            raise self._explain(error, at) from error
    except BaseException as error:
        return self.fail(error)
    return FS_OK


cdef fs_status decompress_block(
    void *owner, uint8_t codec, fs_slice stored, uint8_t *to, size_t size
) noexcept with gil:
    cdef BlockReader self = <BlockReader>owner
    try:
        block = PyMemoryView_FromMemory(<char *>stored.data, stored.bytes, PyBUF_READ)
        copy_exactly(self._decompress(codec, block, size), to, size)
    except BaseException as error:
        return self.fail(error)
    return FS_OK


@cython.final
cdef class BlockReader(Source):
    """The blocks between two offsets of a run, which must hold `records` records.

    `place` is the run's path, its bytes, or a function of (offset, length) that gives them.
    """

    cdef object _place, _decompress
    cdef const uint8_t[::1] _memory

    def __cinit__(
        self, place, uint64_t begin, uint64_t end, uint64_t records, decompress, explain,
        size_t read_bytes=FS_BLOCK_BYTES // 2,
    ):
        cdef fs_segment segment = fs_segment(
            NULL, fs_slice(NULL, 0), fetch_bytes, decompress_block, begin, end, records, read_bytes
        )
        if isinstance(place, str):
            place = os.fsencode(place)
            segment.path = <bytes>place
        elif not callable(place):
            self._memory = place
            segment.memory = fs_slice(&self._memory[0], self._memory.shape[0])
        self._place, self._decompress, self._explain = place, decompress, explain
        self.adopt(fs_segment_source(segment), None)

    def check(self):
        """Verify the checksums and the record count, without decompressing anything."""
        cdef fs_source *segment = self.claim()
        with nogil:
            fs_segment_check(segment)
        if segment.error.status:
            raise_error(&segment.error)


@cython.final
cdef class KeyRange(Source):
    """The records of `source` whose keys are in [low, high). A `high` of None sets no limit."""

    def __cinit__(self, Source source not None, bytes low not None, bytes high):
        cdef fs_slice limit = fs_slice(NULL, 0) if high is None else slice_of(high)
        self.adopt(fs_range_source(source.claim(), slice_of(low), limit), source)

    def count_skipped(self):
        """Return the records, key bytes and value bytes below `low`. This uses the source up."""
        cdef fs_batch batch
        self.claim()
        self.next(&batch)
        cdef fs_totals totals = fs_range_skipped(self.c)
        return totals.records, totals.key_bytes, totals.value_bytes


@cython.final
cdef class Merge(Source):
    """All of `sources` in order. Ties go to the earlier source."""

    def __cinit__(self, sources):
        cdef tuple inputs = tuple(sources)
        cdef fs_source **claimed = <fs_source **>calloc(len(inputs) + 1, sizeof(fs_source *))
        if not claimed:
            raise MemoryError
        try:
            for index, source in enumerate(inputs):
                claimed[index] = (<Source?>source).claim()
            self.adopt(fs_merge_source(claimed, len(inputs)), inputs)
        finally:
            free(claimed)


@cython.final
cdef class Census(Source):
    """Passes `source` through, and counts its groups."""

    def __cinit__(self, Source source not None, bint suffixed):
        self.adopt(fs_census_source(source.claim(), suffixed), source)

    @property
    def groups(self):
        return fs_census_of(self.c).groups

    @property
    def heaviest(self):
        """The bytes, records and start of the encoded key of the few largest groups."""
        cdef const fs_census_group *groups = fs_census_of(self.c).heaviest
        found = []
        for index in range(FS_CENSUS_HEAVIEST):
            if groups[index].records:
                key = bytes_of(fs_slice(groups[index].key, groups[index].key_bytes))
                found.append((groups[index].bytes, groups[index].records, key))
        return found


@cache
def exact_decimals():
    """Rounding would make a sum depend on how it was split, and on each thread's context."""
    from decimal import MAX_EMAX, MIN_EMIN, Context, Inexact

    return Context(prec=1_000_000, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[Inexact])


cdef object sum_of(object earlier, object later):
    decimal = sys.modules.get("decimal")
    if decimal and decimal.Decimal in (type(earlier), type(later)):
        return exact_decimals().add(earlier, later)
    return earlier + later


cdef fs_status add_in_python(
    void *owner, fs_slice earlier, fs_slice later, fs_slice *result
) noexcept with gil:
    cdef Fold self = <Fold>owner
    try:
        self.add(earlier, later)
    except BaseException as error:
        return self.fail(error)
    result[0] = contents(&self._sum)
    return FS_OK


@cython.final
cdef class Fold(Source):
    """One record for each group of `source`, folded by a named reducer."""

    cdef Encoder _encoder
    cdef Decoder _decoder
    cdef Form _form
    cdef object _pick
    cdef fs_bytes _sum

    def __cinit__(self, Source source not None, name, bint suffixed, Encoder encoder not None):
        cdef fs_fold fold
        fold, self._form = named_reducer(name)
        self._encoder, self._decoder = encoder, Decoder()
        self._pick = min if fold == FS_FOLD_MIN else max
        self.adopt(fs_fold_source(source.claim(), fold, suffixed, add_in_python), source)

    def __dealloc__(self):
        fs_bytes_free(&self._sum)

    cdef int add(self, fs_slice earlier, fs_slice later) except -1:
        """Add what C cannot, such as decimals, timedeltas and arrays."""
        cdef uint64_t count
        self._sum.bytes = 0
        if self._form == RANKED:  # A Reader may fold what its writers did not.
            both = self._decoder.value(earlier), self._decoder.value(later)
            return self._encoder.put_as(&self._sum, self._pick(both, key=encode_key), RANKED)
        if self._form == MEAN and earlier.bytes > 9 and later.bytes > 9:
            count = fs_load64(earlier.data + 1) + fs_load64(later.data + 1)
            advance_to(&self._sum, fs_value_put_mean(room_for_scalar(&self._sum), count))
            earlier = fs_slice(earlier.data + 9, earlier.bytes - 9)
            later = fs_slice(later.data + 9, later.bytes - 9)
        total = sum_of(
            as_addend(self._decoder.value(earlier)), as_addend(self._decoder.value(later))
        )
        return self._encoder.put_addend(&self._sum, total)
