"""The uses of fallocate, which Python's `os` lacks. Without it, they do nothing."""

from libc.stdint cimport int64_t


cdef extern from * nogil:
    """
    #include <fcntl.h>
    #ifdef __linux__
    #define fs_reserve(fd, offset, bytes) (void)!fallocate(fd, 0, offset, bytes)
    #define fs_punch_hole(fd, offset, bytes) \\
        (void)!fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, bytes)
    #else
    #define fs_reserve(fd, offset, bytes) (void)0
    #define fs_punch_hole(fd, offset, bytes) (void)0
    #endif
    """
    void fs_reserve(int descriptor, int64_t offset, int64_t size)
    void fs_punch_hole(int descriptor, int64_t offset, int64_t size)


def reserve(int descriptor, int64_t offset, int64_t size_bytes):
    """Allot disk space in one step, if that can be done, which makes writing to it cheaper.

    Where it cannot, posix_fallocate would write to every block instead.
    """
    with nogil:
        fs_reserve(descriptor, offset, size_bytes)


def punch_hole(int descriptor, int64_t offset, int64_t size_bytes):
    """Give up the space of these bytes, if that can be done. They then read as zeros."""
    with nogil:
        fs_punch_hole(descriptor, offset, size_bytes)
