"""Lines into records and records into lines, for the sort command, without the GIL."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport calloc, free

from fastshuffle._core.interrupts cimport check_interrupts
from fastshuffle._core.kvbuffer cimport KVBuffer
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport *
from fastshuffle._core.sources cimport Source, raise_error, raise_status


cdef extern from "line_order.h" nogil:
    const int FS_LINE_BLANKS
    const size_t FS_LINE_END

    ctypedef enum fs_line_kind:
        FS_LINE_TEXT
        FS_LINE_NUMERIC
        FS_LINE_GENERAL
        FS_LINE_HUMAN

    ctypedef struct fs_line_position:
        size_t field
        size_t bytes
        bint skip_blanks

    ctypedef struct fs_line_key:
        fs_line_position start
        fs_line_position end
        fs_line_kind kind
        bint fold_case
        bint reverse

    ctypedef struct fs_line_order:
        const fs_line_key *keys
        size_t key_count
        int separator
        uint8_t terminator
        bint reverse
        bint stable
        bint unique

    ctypedef struct fs_line_reader:
        const fs_line_order *order
        fs_source *source
        fs_bytes line
        uint64_t lines
        bint ended

    fs_status fs_line_order_cut(const fs_line_order *, fs_slice *text, fs_slice rank, fs_stage *)
    fs_status fs_line_reader_fill(fs_line_reader *, uint8_t *to, size_t size, size_t *filled)
    fs_status fs_line_reader_check(fs_line_reader *)
    fs_status fs_line_reader_measure(fs_line_reader *, uint64_t *size)
    void fs_line_reader_free(fs_line_reader *)

cdef dict KINDS = {
    "": FS_LINE_TEXT, "n": FS_LINE_NUMERIC, "g": FS_LINE_GENERAL, "h": FS_LINE_HUMAN
}


cdef int set_position(fs_line_position *to, position) except -1:
    if position is None:
        to.field = FS_LINE_END
    else:
        field, offset, to.skip_blanks = position
        to.field, to.bytes = min(field, FS_MAX_RECORD_BYTES), min(offset, FS_MAX_RECORD_BYTES)
    return 0


@cython.final
cdef class LineOrder:
    """How lines compare. `keys` are those of text.keys. Any number of threads may share it."""

    cdef fs_line_order c
    cdef readonly bytes terminator

    def __cinit__(
        self, keys, *, bytes separator=None, bytes terminator not None=b"\n", bint reverse=False,
        bint stable=False, bint unique=False,
    ):
        cdef size_t count = len(keys)
        cdef fs_line_key *held = <fs_line_key *>calloc(count + 1, sizeof(fs_line_key))
        if not held:
            raise MemoryError
        self.c.keys, self.c.key_count = held, count
        self.c.separator = FS_LINE_BLANKS if separator is None else ord(separator)
        self.c.terminator, self.terminator = ord(terminator), terminator
        self.c.reverse, self.c.unique = reverse, unique
        self.c.stable = count > 0 and (stable or unique)
        for index in range(count):
            start, end, kind, held[index].fold_case, held[index].reverse = keys[index]
            held[index].kind = KINDS[kind]
            set_position(&held[index].start, start)
            set_position(&held[index].end, end)

    def __dealloc__(self):
        free(<void *>self.c.keys)

    @property
    def unique(self):
        return self.c.unique

    @property
    def suffixed(self):
        return self.c.stable and self.c.unique

    @property
    def sized_by_totals(self):
        """Whether the totals of some records say how long their lines are."""
        return self.c.stable or not self.c.key_count

    def size_of_lines(self, records, key_bytes, value_bytes):
        if self.c.stable:
            return value_bytes + records
        return key_bytes + (0 if self.c.reverse else records)

    def add(self, KVBuffer buffer not None, const uint8_t[::1] lines, bytes rank not None):
        """Add whole lines. Ranks must order as the input does, with none a prefix of another."""
        cdef fs_slice text = fs_slice(&lines[0], lines.shape[0]), suffix = slice_of(rank)
        cdef fs_status status = FS_OK
        cdef fs_stage stage
        stage.bytes = fs_bytes(NULL, 0, 0)
        try:
            with nogil:
                while text.bytes and not status:
                    status = fs_line_order_cut(&self.c, &text, suffix, &stage)
                    if not status:
                        buffer.add(stage.records, NULL, stage.count)
        finally:
            fs_bytes_free(&stage.bytes)
        raise_status(status)


ctypedef struct Cutter:
    fs_source base
    const fs_line_order *order
    fs_bytes chunk
    fs_slice rest
    fs_stage stage


cdef fs_status load_chunk(Cutter *cutter) noexcept with gil:
    cdef LineSource self = <LineSource>cutter.base.owner
    cdef const uint8_t[::1] data
    cutter.chunk.bytes = 0
    try:
        if (chunk := next(self._chunks, None)) is not None:
            data = chunk.data
            # A copy, because the records of a source must be padded.
            raise_status(fs_bytes_append(&cutter.chunk, &data[0], data.shape[0]))
    except BaseException as error:
        return self.fail(error)
    cutter.rest = contents(&cutter.chunk)
    return FS_OK


cdef fs_status cut_batch(fs_source *source, fs_batch *batch) noexcept nogil:
    cdef Cutter *self = <Cutter *>source
    cdef fs_status status = FS_OK if self.rest.bytes else load_chunk(self)
    if not status:
        status = fs_line_order_cut(self.order, &self.rest, fs_slice(NULL, 0), &self.stage)
    batch[0] = fs_batch(self.stage.records, self.stage.count, 0)
    return status


cdef void release_cutter(fs_source *source) noexcept nogil:
    fs_bytes_free(&(<Cutter *>source).chunk)
    fs_bytes_free(&(<Cutter *>source).stage.bytes)


@cython.final
cdef class LineSource(Source):
    """The lines of some Chunks, as records, in the order that they come."""

    cdef object _chunks

    def __cinit__(self, LineOrder order not None, chunks):
        self._chunks = iter(chunks)
        self.adopt(<fs_source *>calloc(1, sizeof(Cutter)), order)
        self.c.next, self.c.release = cut_batch, release_cutter
        (<Cutter *>self.c).order = &order.c


@cython.final
cdef class LineReader:
    """The records of `source` as lines. Use one of the three methods, on one thread."""

    cdef fs_line_reader c
    cdef object _held

    def __cinit__(self, LineOrder order not None, Source source not None):
        self.c.order, self.c.source = &order.c, source.claim()
        self._held = order, source

    def __dealloc__(self):
        fs_line_reader_free(&self.c)

    cdef int check(self, fs_status status) except -1:
        if self.c.source.error.status:
            raise_error(&self.c.source.error)
        raise_status(status)
        return check_interrupts()

    @property
    def lines(self):
        return self.c.lines

    def readinto(self, uint8_t[::1] buffer):
        """Fill `buffer`, or less of it at the end. Return the number of bytes."""
        cdef size_t filled = 0, more, size = buffer.shape[0]
        cdef fs_status status
        while filled < size and not self.c.ended:
            with nogil:
                status = fs_line_reader_fill(&self.c, &buffer[filled], size - filled, &more)
            self.check(status)
            filled += more
        return filled

    def measure(self):
        """Return the size of all lines, repeats included."""
        cdef uint64_t size = 0
        cdef fs_status status = FS_OK
        with nogil:
            while not status and not self.c.ended:
                status = fs_line_reader_measure(&self.c, &size)
        self.check(status)
        return size

    def find_disorder(self):
        """Return the first line that is out of order, or None. `lines` is then its number."""
        while not self.c.ended and not self.c.line.bytes:
            self.check(fs_line_reader_check(&self.c))
        return bytes_of(contents(&self.c.line)) or None
