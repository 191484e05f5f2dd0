"""The kvbuffer, its sealed regions and the thread that sorts and spills them."""

cimport cython
from libc.stdlib cimport calloc

from fastshuffle._core.encoder cimport named_reducer
from fastshuffle._core.interrupts cimport check_interrupts
from fastshuffle._core.native cimport *
from fastshuffle._core.runs cimport BlockWriter
from fastshuffle._core.scalars cimport *
from fastshuffle._core.sources cimport Source

cdef extern from "quicksort.h":
    c_bool fs_quicksort_portable

cdef extern from "pages.h":
    void fs_pages_discard(void *begin, void *end)

cdef enum:
    WAIT_MILLISECONDS = 50

# Up to this size, the copies of a record that a task holds fit in a process's fixed overhead.
LARGE_RECORD_BYTES = (1 << 20) + (256 << 10)


def sort_portably(bint portable):
    """For tests: keep sorts from using the processor's vectors."""
    global fs_quicksort_portable
    fs_quicksort_portable = portable


ctypedef struct OneRecord:
    fs_source base
    fs_record record
    uint32_t partition


cdef fs_status give_one_record(fs_source *source, fs_batch *batch) noexcept nogil:
    cdef OneRecord *self = <OneRecord *>source
    batch[0] = fs_batch(&self.record, not source.records, self.partition)
    return FS_OK


cdef Source source_of_one(fs_record record, uint32_t partition):
    cdef Source source = Source()
    source.adopt(<fs_source *>calloc(1, sizeof(OneRecord)), None)
    source.c.next = give_one_record
    (<OneRecord *>source.c).record = record
    (<OneRecord *>source.c).partition = partition
    return source


cdef class KVBuffer:
    """Holds records until they are sorted. One thread at a time.

    A subclass says what to do when it is full, in `make_room` and `spill_alone`.
    """

    def __init__(
        self, size_t size_bytes, *, uint32_t partitions=1, double spill_percent=1,
        double record_percent=0, bint suffixed=False, fold=None,
    ):
        cdef fs_kvbuffer_options options = fs_kvbuffer_options(
            size_bytes, spill_percent, record_percent, partitions, suffixed, named_reducer(fold)[0]
        )
        if fs_kvbuffer_init(&self.c, options):
            raise MemoryError(f"cannot reserve a sort buffer of {size_bytes} bytes")
        self._usual_bytes = max(LARGE_RECORD_BYTES, size_bytes // 256)
        # They come first or not at all, and give up their memory as they move into the ring.
        self._sums.max_bytes = size_bytes // 5 * 3

    def __dealloc__(self):
        fs_kvbuffer_free(&self.c)
        fs_sums_free(&self._sums)

    def make_room(self):
        """Release the sealed region if there is one, or else seal one."""
        raise MemoryError("the sort buffer is full")

    def spill_alone(self, source):
        """Write out, before returning, one record that is larger than the whole buffer."""
        raise MemoryError("a record is larger than the sort buffer")

    def meet_large(self, record_bytes):
        """Prepare for a large record, the largest so far, which is about to be added."""

    def set_aside(self, size_t size_bytes):
        """From now on be full this much short of the end, though never before a quarter."""
        self.aside_bytes = min(size_bytes, self.c.ring_bytes - self.c.ring_bytes // 4)
        self.c.max_bytes = min(self.c.max_bytes, self.c.ring_bytes - self.aside_bytes)

    @property
    def is_full(self):
        return self.c.open.data_bytes + 16 * self.c.open.count >= self.c.max_bytes

    def discard_unused(self):
        """Give back the memory that earlier records touched."""
        fs_pages_discard(self.c.open.data + self.c.open.data_bytes, self.c.open.entries)

    cdef int add(
        self, const fs_record *records, const uint32_t *partitions, size_t count
    ) except -1 nogil:
        """The arguments are those of fs_kvbuffer_add. Takes the GIL only to make room."""
        cdef size_t index, size = 0
        if self._sums.max_bytes or self._sums.rows:
            self._add_sums()
        for index in range(count):
            size += fs_record_bytes(records[index])
        if size > self._usual_bytes:
            with gil:
                self._meet(records, count)
        self.added_records += count
        self.added_bytes += size
        return self._store(records, partitions, count)

    cdef size_t add_integers(self, fs_integer_rows rows) noexcept nogil:
        """Sum as many as can be summed without becoming records. Any `add` ends that for good."""
        return fs_sums_add(&self._sums, rows)

    cdef int _add_sums(self) except -1 nogil:
        cdef fs_sums_batch batch
        cdef size_t count
        batch.next_slot, self.c.all_new = 0, True
        while count := fs_sums_take(&self._sums, &batch):
            self._store(batch.records, NULL, count)
        self.c.all_new = False
        self.added_records += self._sums.rows
        self.added_bytes += self._sums.row_bytes
        self.c.folded += self._sums.rows - self._sums.used
        fs_sums_free(&self._sums)
        return 0

    cdef int _store(
        self, const fs_record *records, const uint32_t *partitions, size_t count
    ) except -1 nogil:
        cdef size_t taken
        while count:
            if fs_kvbuffer_add(&self.c, records, partitions, count, &taken):
                with gil:
                    raise MemoryError
            if not taken:
                with gil:
                    taken = self._overflow(
                        records[0], partitions[0] if partitions else FS_PARTITION_BY_HASH
                    )
            records += taken
            partitions += taken if partitions else 0
            count -= taken
        return 0

    cdef int add_stage(self, fs_stage *stage) except -1 nogil:
        fs_stage_seal(stage)
        cdef size_t count = stage.count
        fs_stage_clear(stage)
        return self.add(stage.records, stage.partitions, count)

    cdef int _meet(self, const fs_record *records, size_t count) except -1:
        cdef size_t index, largest = 0
        for index in range(count):
            largest = max(largest, fs_record_bytes(records[index]))
        if largest > self._usual_bytes:
            self._usual_bytes = largest + largest // 8
            self.meet_large(largest)
        return 0

    cdef size_t _overflow(self, fs_record record, uint32_t partition) except? 2:
        if self.c.has_sealed or self.c.open.count:
            self.make_room()
            return 0
        self.spill_alone(source_of_one(record, fs_kvbuffer_partition(&self.c, record, partition)))
        return 1

    @property
    def folded_records(self):
        """How many records the hash table has merged into others."""
        return self.c.folded

    @property
    def open_records(self):
        return self.c.open.count

    def seal(self, bint last=False):
        """Return the records so far as a Region, and take new ones beside it."""
        if self.c.has_sealed:
            raise RuntimeError("the last region has not been released")
        if last:
            fs_kvbuffer_drop_table(&self.c)
        fs_kvbuffer_seal(&self.c)
        cdef Region region = Region.__new__(Region)
        region.c, region._buffer = self.c.sealed, self
        return region

    def release(self):
        """Reuse the sealed region's memory. Nothing may read the region after this."""
        fs_kvbuffer_release(&self.c)


@cython.final
cdef class Region:
    """A sealed stretch of the buffer. It may be read once a Spill has sorted it."""

    cdef fs_region c
    cdef KVBuffer _buffer

    def __len__(self):
        return self.c.count

    @property
    def data_bytes(self):
        return self.c.data_bytes

    @property
    def memory_bytes(self):
        """What its buffer has touched or set aside. One that has spilled has touched all."""
        if self.c.count < self._buffer.added_records - self._buffer.c.folded:
            return self._buffer.c.options.bytes
        return self.c.data_bytes + 16 * self.c.count + self._buffer.aside_bytes

    def seek(self, uint32_t partition, bytes key not None):
        """Return the index of the first record at or after (partition, key)."""
        padded = key + bytes(FS_PADDING)
        return fs_region_seek(&self.c, partition, fs_slice(slice_of(padded).data, len(key)))

    def group_key(self, size_t index, size_t max_bytes):
        if index >= self.c.count:
            raise IndexError(index)
        cdef fs_record record = fs_region_record(&self.c, index)
        cdef fs_slice key = fs_record_group(record, self._buffer.c.options.suffixed)
        return bytes_of(fs_slice(key.data, min(key.bytes, max_bytes)))

    def totals(self, size_t end):
        """Return the records, key bytes and value bytes before index `end`."""
        cdef fs_totals totals
        with nogil:
            totals = fs_region_totals(&self.c, min(end, self.c.count))
        return totals.records, totals.key_bytes, totals.value_bytes

    def source(self, size_t begin, size_t end):
        cdef Source source = Source()
        source.adopt(fs_region_source(&self.c, begin, end), self)
        return source


@cython.final
@cython.no_gc_clear
cdef class Spill:
    """Sorts a region in the background, then copies `source`, which reads it, to `writer`."""

    cdef fs_spill c
    cdef Region _region
    cdef Source _source
    cdef BlockWriter _writer

    def __cinit__(self, Region region not None, Source source=None, BlockWriter writer=None):
        cdef fs_source *records = NULL
        cdef fs_run_writer *run = NULL
        if writer is not None:
            records, run = source.claim(), &writer.c
            writer.begin()
        self._region, self._source, self._writer = region, source, writer
        with nogil:
            fs_spill_start(&self.c, region.c, records, run)

    def __dealloc__(self):
        with nogil:
            fs_spill_join(&self.c)

    def cancel(self):
        with nogil:
            fs_spill_join(&self.c)
        if self._writer is not None:
            self._writer._busy = False

    def wait(self):
        """Return when it is done, or raise what went wrong."""
        cdef bint done = False
        try:
            while not done:
                check_interrupts()
                with nogil:
                    done = fs_spill_wait(&self.c, WAIT_MILLISECONDS)
        finally:
            self.cancel()
        if self._writer is not None:
            self._writer.check(self._writer.c.error.status)
