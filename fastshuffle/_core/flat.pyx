"""The iterator that users get over records that come a list at a time."""

cimport cython

from fastshuffle.errors import ClosedError


@cython.final
cdef class Flat:
    """The items of each of `batches`.

    Unlike `itertools.chain`, it survives a second thread, and does not take an error for the end.
    """

    cdef object _batches
    cdef list _batch
    cdef Py_ssize_t _next
    cdef bint _busy, _failed

    def __cinit__(self, batches):
        self._batches, self._batch = iter(batches), []

    def __iter__(self):
        return self

    def __next__(self):
        while self._next >= len(self._batch):
            if not self._refill():
                raise StopIteration
        self._next += 1
        return self._batch[self._next - 1]

    cdef bint _refill(self) except -1:
        if self._busy:
            raise RuntimeError("this iterator is already in use, by another thread or a callback")
        if self._failed:
            raise ClosedError("this iterator was cut short by an earlier error: start a new one")
        self._busy = True
        try:
            self._next, self._batch = 0, []
            if (batch := next(self._batches, None)) is None:
                return False
            self._batch = batch if type(batch) is list else list(batch)
            return True
        except BaseException:
            self._failed = True
            raise
        finally:
            self._busy = False
