"""A system call that Python's `os` lacks."""

from libc.stdint cimport int64_t


cdef extern from * nogil:
    """
    #include <fcntl.h>
    #ifdef __linux__
    #define fs_reserve(fd, offset, bytes) (void)!fallocate(fd, 0, offset, bytes)
    #else
    #define fs_reserve(fd, offset, bytes) (void)0
    #endif
    """
    void fs_reserve(int descriptor, int64_t offset, int64_t size)


def reserve(int descriptor, int64_t offset, int64_t size_bytes):
    """Allot disk space in one step, if that can be done, which makes writing to it cheaper.

    Where it cannot, posix_fallocate would write to every block instead.
    """
    with nogil:
        fs_reserve(descriptor, offset, size_bytes)
