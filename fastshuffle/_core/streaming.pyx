"""Turns Hadoop Streaming's lines into records and back, a chunk at a time, without the GIL.

Each class is for one thread at a time. A chunk that is given out is valid until the next call.
"""

cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from fastshuffle._core.interrupts cimport check_interrupts
from fastshuffle._core.kvbuffer cimport KVBuffer
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport *
from fastshuffle._core.sources cimport Source, raise_error, raise_status

from fastshuffle.errors import RecordError

cdef extern from "aggregate.h" nogil:
    ctypedef struct fs_hadoop_span:
        uint32_t begin_field
        uint32_t begin_char
        uint32_t end_field
        uint32_t end_char
        bint numeric
        bint reverse

    ctypedef struct fs_hadoop_fields:
        const fs_hadoop_span *spans
        size_t count
        fs_slice separator

    ctypedef enum fs_hadoop_hash:
        FS_HADOOP_HASH_TEXT
        FS_HADOOP_HASH_LONG
        FS_HADOOP_HASH_FIELDS

    ctypedef struct fs_streaming_pair:
        fs_slice key
        fs_slice value

    ctypedef struct fs_streaming_cut:
        fs_slice separator
        size_t fields

    ctypedef struct fs_streaming_lines:
        const uint8_t *at
        const uint8_t *end
        uint64_t count

    ctypedef struct fs_streaming_format:
        fs_streaming_cut cut
        bint prints_keys
        fs_slice separator

    ctypedef struct fs_streaming_route:
        uint32_t partitions
        fs_hadoop_hash hash
        fs_hadoop_fields partitioner
        fs_hadoop_fields comparator
        bint aggregates
        fs_bytes spare

    ctypedef fs_status (*fs_aggregate_refuser)(
        void *, const char *, fs_streaming_pair
    ) noexcept nogil

    fs_streaming_lines fs_streaming_lines_of(fs_slice, bint starts_file)
    bint fs_streaming_pass(fs_streaming_lines *)
    fs_status fs_streaming_reprint(
        fs_streaming_lines *, uint64_t offset, const fs_streaming_format *, fs_bytes *
    )
    fs_status fs_streaming_stage(
        fs_streaming_lines *, fs_streaming_cut, fs_streaming_route *, fs_stage *
    )
    fs_status fs_streaming_print(fs_batch, bint wrapped, fs_slice separator, fs_bytes *)
    fs_source *fs_aggregate_source(fs_source *input, bint final, fs_aggregate_refuser)

cdef enum:
    CHUNK_BYTES = 256 * 1024
    SHOWN_BYTES = 100

cdef dict HASHES = {
    "text": FS_HADOOP_HASH_TEXT, "long": FS_HADOOP_HASH_LONG, "fields": FS_HADOOP_HASH_FIELDS
}


cdef inline fs_streaming_lines lines_of(const uint8_t[::1] text, bint starts_file) noexcept nogil:
    return fs_streaming_lines_of(fs_slice(&text[0], text.shape[0]), starts_file)


cdef object view_of(const fs_bytes *text):
    return PyMemoryView_FromMemory(<char *>text.data, text.bytes, PyBUF_READ) if text.bytes else b""


cdef fs_streaming_cut cut_of(cut) except *:
    """The result borrows `cut.separator`."""
    cdef fs_streaming_cut made
    made.separator, made.fields = slice_of(cut.separator), cut.fields
    return made


cdef int fill_fields(fs_hadoop_fields *fields, spans, bytes separator) except -1:
    cdef fs_hadoop_span *copies = <fs_hadoop_span *>calloc(len(spans) + 1, sizeof(fs_hadoop_span))
    if not copies:
        raise MemoryError
    fields.spans, fields.count, fields.separator = copies, len(spans), slice_of(separator)
    for index, span in enumerate(spans):
        copies[<size_t>index] = span._asdict()
    return 0


@cython.final
cdef class Reprinter:
    """Reads lines as pairs, and prints those with `separator`, or with None their values alone.

    Without a `cut`, a line is the value and its offset the key.
    """

    cdef fs_streaming_format _format
    cdef fs_bytes _out
    cdef object _borrowed
    cdef readonly uint64_t lines

    def __cinit__(self, cut, bytes separator):
        self._borrowed = cut, separator
        if cut is not None:
            self._format.cut = cut_of(cut)
        if separator is not None:
            self._format.prints_keys, self._format.separator = True, slice_of(separator)

    def __dealloc__(self):
        fs_bytes_free(&self._out)

    def reprint(self, chunk, int64_t offset=-1):
        """`chunk` is whole lines. Give its `offset` if it is part of a file."""
        cdef const uint8_t[::1] text = chunk
        cdef fs_streaming_lines lines
        cdef fs_status status = FS_OK
        cdef bint passed = not self._format.cut.fields and not self._format.prints_keys
        self._out.bytes = 0
        with nogil:
            lines = lines_of(text, offset == 0)
            passed = passed and fs_streaming_pass(&lines)
            if not passed:
                status = fs_streaming_reprint(&lines, offset, &self._format, &self._out)
        check_memory(status)
        self.lines += lines.count
        return chunk if passed else view_of(&self._out)


@cython.final
cdef class LineCollector:
    """Cuts lines into pairs, and adds them to `buffer` in the places that `route` gives them."""

    cdef KVBuffer _buffer
    cdef fs_streaming_cut _cut
    cdef fs_streaming_route _route
    cdef fs_stage _stage
    cdef object _borrowed

    def __cinit__(self, KVBuffer buffer not None, cut, route):
        self._buffer, self._borrowed = buffer, (cut, route)
        self._cut = cut_of(cut)
        self._route.partitions = buffer.c.options.partitions
        self._route.hash, self._route.aggregates = HASHES[route.hash], route.aggregates
        fill_fields(&self._route.partitioner, route.partitioner, route.separator)
        fill_fields(&self._route.comparator, route.comparator, route.separator)

    def __dealloc__(self):
        free(<void *>self._route.partitioner.spans)
        free(<void *>self._route.comparator.spans)
        fs_bytes_free(&self._route.spare)
        fs_bytes_free(&self._stage.bytes)

    def add(self, const uint8_t[::1] text):
        """`text` is whole lines."""
        cdef fs_streaming_lines lines
        cdef fs_status status = FS_OK
        with nogil:
            lines = lines_of(text, False)
            while lines.at < lines.end and not status:
                status = fs_streaming_stage(&lines, self._cut, &self._route, &self._stage)
                if not status:
                    self._buffer.add_stage(&self._stage)
        raise_status(status)


@cython.final
cdef class RecordPrinter:
    """Prints the pairs of `source` as lines, one partition at a time."""

    cdef Source _source
    cdef fs_batch _batch
    cdef bint _wrapped
    cdef bytes _separator
    cdef fs_bytes _out
    cdef uint32_t _partition

    def __cinit__(self, Source source not None, bint wrapped, bytes separator not None):
        source.claim()
        self._source, self._wrapped, self._separator = source, wrapped, separator
        source.next(&self._batch)

    def __dealloc__(self):
        fs_bytes_free(&self._out)

    def next_partition(self):
        """Return the number of the next partition that has records, or None at the end."""
        self._partition = self._batch.partition
        return self._partition if self._batch.count else None

    def take(self):
        """Return some lines of that partition; none at its end."""
        cdef fs_slice separator = slice_of(self._separator)
        cdef fs_source *source = self._source.c
        cdef fs_status status = FS_OK
        check_interrupts()
        self._out.bytes = 0
        with nogil:
            while self._batch.count and self._batch.partition == self._partition:
                status = fs_streaming_print(self._batch, self._wrapped, separator, &self._out)
                if status or fs_source_next(source, &self._batch) or self._out.bytes >= CHUNK_BYTES:
                    break
        if source.error.status:
            raise_error(&source.error)
        check_memory(status)
        return view_of(&self._out)


cdef str shown(fs_slice text):
    head = bytes_of(fs_slice(text.data, min(text.bytes, <size_t>SHOWN_BYTES)))
    return repr(head.decode(errors="replace"))


cdef fs_status refuse(void *owner, const char *why, fs_streaming_pair pair) noexcept with gil:
    cdef Source self = <Source>owner
    try:
        raise RecordError(
            f"aggregate cannot take the key {shown(pair.key)} with the value {shown(pair.value)}: "
            f"{why.decode()}"
        )
    except BaseException as error:
        return self.fail(error)


@cython.final
cdef class Aggregate(Source):
    """Hadoop's `aggregate`: its combiner, or if `final` the results of records so combined."""

    def __cinit__(self, Source source not None, bint final=False):
        self.adopt(fs_aggregate_source(source.claim(), final, refuse), source)


def count_as_given(KVBuffer buffer not None, uint64_t records, uint64_t size_bytes):
    """Have `buffer` count what its map gave, where a combiner has run in front of it."""
    buffer.added_records, buffer.added_bytes = records, size_bytes
