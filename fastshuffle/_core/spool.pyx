"""Writes objects to a run in the order given, as records without keys."""

cimport cython

from fastshuffle._core.interrupts cimport check_interrupts
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport put_slice
from fastshuffle._core.sources cimport raise_status


@cython.final
cdef class Spool:
    def __cinit__(self, BlockWriter writer not None, Encoder encoder not None):
        self._writer, self._encoder, self.refused = writer, encoder, []

    def __dealloc__(self):
        fs_bytes_free(&self._stage.bytes)

    cdef int put(self, object item) except -1:
        self._encoder.put(&self._stage.bytes, item)
        return self._commit()

    cdef int put_encoded(self, fs_slice value) except -1:
        put_slice(&self._stage.bytes, value)
        return self._commit()

    cdef int _commit(self) except -1:
        self.count += 1
        self.size_bytes += self._stage.bytes.bytes - self._stage.committed_bytes
        raise_status(fs_stage_commit(&self._stage, 0, 0))
        return self.flush() if fs_stage_full(&self._stage) else 0

    cpdef int flush(self) except -1:
        fs_stage_seal(&self._stage)
        self._writer.add(fs_batch(self._stage.records, self._stage.count, 0))
        fs_stage_clear(&self._stage)
        return check_interrupts()

    def take(self, iterator, size_t max_count, size_t max_bytes):
        """Write items until a limit is reached, or one cannot be pickled.

        That item and its error are left in `refused`.
        """
        for item in iterator:
            try:
                self._encoder.put(&self._stage.bytes, item)
            except Exception as error:
                self.refused = [item, error]
                break
            self._commit()
            if self.count >= max_count or self.size_bytes >= max_bytes:
                break
        self.flush()
