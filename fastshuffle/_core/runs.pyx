"""Writes the blocks and index of a run, and parses the index again."""

from cpython.buffer cimport PyBUF_READ, PyBuffer_FillInfo
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.string cimport memcpy
from posix.unistd cimport close

from fastshuffle._core.interrupts cimport check_interrupts
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport *
from fastshuffle._core.sources cimport Source, raise_error

import os

from fastshuffle.errors import ClosedError

MAGIC = <bytes>FS_RUN_MAGIC
VERSION = FS_RUN_VERSION
MAX_SEPARATOR_BYTES = FS_MAX_SEPARATOR_BYTES
BLOCK_BYTES = FS_BLOCK_BYTES
MAX_PARTITIONS = FS_MAX_PARTITIONS


def checksum(bytes data not None, bint portable=False):
    """Return the CRC-32C of `data`."""
    cdef fs_slice view = slice_of(data)
    if portable:
        return fs_crc32c_portable(view.data, view.bytes)
    return fs_crc32c(view.data, view.bytes)


cdef fs_status compress_block(void *owner, uint8_t *data, size_t *size) noexcept with gil:
    cdef BlockWriter self = <BlockWriter>owner
    cdef bytes packed
    try:
        packed = self._compress(PyMemoryView_FromMemory(<char *>data, size[0], PyBUF_READ))
        if <size_t>len(packed) < size[0]:
            size[0] = len(packed)
            memcpy(data, slice_of(packed).data, size[0])
    except BaseException as error:
        return self.fail(error)
    return FS_OK


cdef fs_status move_file(void *owner, int number) noexcept with gil:
    cdef BlockWriter self = <BlockWriter>owner
    cdef int left = self.c.fd
    try:
        cause = OSError(number, os.strerror(number))
        self.path, self.c.fd = self._move(cause, self.c.flushed_bytes)
    except BaseException as error:
        return self.fail(error)
    if left >= 0:
        close(left)
    return FS_OK


cdef class BlockWriter(Owner):
    """Order: write (any number), finish, close.

    The run stays in memory up to `memory_bytes`, and then moves to the file `make_path()`.
    If that cannot be written, `move(cause, size)` may give the path and descriptor of a copy.
    A closed run that is still in memory is this object's buffer.
    """

    def __cinit__(self):
        self.c.fd = -1
        self._closed = True

    def __init__(
        self, make_path, size_t memory_bytes, explain, *, compress=None, uint8_t codec=0,
        bint separators=False, bint suffixed=False, move=None,
    ):
        options = fs_run_options(<void *>self, NULL, codec, separators, suffixed, NULL)
        if move is not None:
            options.move = move_file
        if compress is not None:
            options.compress = compress_block
        self._compress, self._explain, self._move = compress, explain, move
        self._make_path, self._memory_bytes = make_path, memory_bytes
        self._closed = False
        self.check(fs_run_writer_init(&self.c, options))

    def __dealloc__(self):
        fs_run_writer_free(&self.c)

    def __getbuffer__(self, Py_buffer *view, int flags):
        if not self._closed or self.path is not None:
            raise BufferError("this run is not complete and in memory")
        PyBuffer_FillInfo(view, self, self.c.out.data, self.c.out.bytes, True, flags)

    cdef int begin(self) except -1:
        if self._closed:
            raise ClosedError("this run is closed")
        return self.enter()

    cdef int check(self, fs_status status) except -1:
        if status:
            raise_error(&self.c.error)
        if self.path is None and self.c.out.bytes > self._memory_bytes:
            self.open_file()
        return 0

    cdef int open_file(self) except -1:
        self.path = self._make_path()
        cdef bytes encoded = os.fsencode(self.path)
        return self.check(fs_run_writer_open(&self.c, encoded))

    cdef int add(self, fs_batch batch) except -1:
        cdef fs_status status
        self.begin()
        with nogil:
            status = fs_run_writer_add(&self.c, batch)
        self._busy = False
        return self.check(status)

    def write(self, Source source not None, progress=None):
        """Copy all of `source`. `progress()` is called about once a megabyte."""
        cdef fs_source *records = source.claim()
        cdef c_bool ended = False
        cdef fs_status status
        while not ended:
            check_interrupts()
            self.begin()
            with nogil:
                status = fs_run_writer_drain(&self.c, records, &ended)
            self._busy = False
            self.check(status)
            if progress is not None:
                progress()

    @property
    def size_bytes(self):
        return self.c.flushed_bytes + self.c.out.bytes

    def finish(self):
        """Write the index.

        Return where the blocks end, the totals, the largest block's size, the digest and the
        directory.
        """
        self.begin()
        cdef fs_status status = fs_run_writer_finish(&self.c)
        self._busy = False
        self.check(status)
        cdef fs_totals totals = self.c.totals
        return (
            self.c.blocks_end,
            (totals.records, totals.key_bytes, totals.value_bytes),
            self.c.largest_block_bytes,
            self.c.digest,
            bytes_of(contents(&self.c.directory)),
        )

    def close(self, bytes trailer not None):
        cdef fs_slice view = slice_of(trailer)
        cdef fs_status status
        self.begin()
        self._busy = False
        self.check(fs_run_writer_append(&self.c, view))
        self._closed = True
        with nogil:
            status = fs_run_writer_close(&self.c)
        if status:
            fs_run_writer_free(&self.c)
        self.check(status)
        if self.path is not None:
            fs_run_writer_free(&self.c)

    def abandon(self):
        """Close the file of a run that will not be completed."""
        if not self._closed:
            self.begin()
            self._closed = True
            fs_run_writer_free(&self.c)


cdef int take(fs_slice *data, void *to, size_t size) except -1:
    if size > data.bytes:
        raise ValueError("the index is malformed")
    if to:
        memcpy(to, data.data, size)
    data[0] = fs_slice(data.data + size, data.bytes - size)
    return 0


cdef tuple take_mark(fs_slice *data):
    cdef fs_mark mark
    take(data, &mark, sizeof(mark))
    cdef fs_slice separator = fs_slice(data.data, mark.separator_bytes)
    take(data, NULL, separator.bytes)
    cdef fs_totals before = mark.before
    totals = before.records, before.key_bytes, before.value_bytes
    return (mark.partition, bytes_of(separator)), mark.offset, totals


def parse_marks(bytes page not None):
    """Return ((partition, separator), offset, totals before it) for each mark."""
    cdef fs_slice data = slice_of(page)
    marks = []
    while data.bytes:
        marks.append(take_mark(&data))
    return marks


def parse_directory(bytes directory not None):
    """Return (first mark, offset, size, checksum) for each page."""
    cdef fs_slice data = slice_of(directory)
    cdef fs_page page
    pages = []
    while data.bytes:
        take(&data, &page, sizeof(page))
        pages.append((take_mark(&data), page.offset, page.bytes, page.checksum))
    return pages
