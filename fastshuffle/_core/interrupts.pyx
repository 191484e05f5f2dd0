"""Lets long native loops notice Ctrl-C, or that their thread has been told to stop."""

from cpython.exc cimport PyErr_CheckSignals
from libc.signal cimport SIGKILL
from posix.signal cimport kill
from posix.unistd cimport getppid, sleep, usleep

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


def end_group_after(int parent, unsigned grace_seconds):
    """Wait for `parent` to die, then kill this process group. Needs no GIL once called."""
    with nogil:
        while getppid() == parent:
            usleep(200_000)
        sleep(grace_seconds)
        kill(0, SIGKILL)
