"""Lets long native loops notice Ctrl-C, or that their thread has been told to stop."""

from cpython.exc cimport PyErr_CheckSignals

from _thread import _local

cdef object current = _local()


class Stopped(BaseException):
    """Unwinds a thread whose work is no longer wanted."""


def stop_when(event):
    """Make this thread's loops raise Stopped once `event` is set. None undoes that."""
    current.stop = event


cpdef int check_interrupts() except -1:
    PyErr_CheckSignals()
    event = current.__dict__.get("stop")
    if event is not None and event.is_set():
        raise Stopped
    return 0
