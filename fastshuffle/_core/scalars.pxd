# Inline steps between Python's scalars and bytes, shared by the key and value encodings.

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.exc cimport PyErr_NoMemory
from cpython.object cimport PyObject, PyTypeObject
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint64_t

from fastshuffle._core.native cimport *

cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object)
    Py_ssize_t PyUnicode_GET_LENGTH(object)
    void *PyUnicode_DATA(object)
    object PyUnicode_New(Py_ssize_t, unsigned)
    bytes PyUnicode_AsEncodedString(object, const char *, const char *)
    long long PyLong_AsLongLongAndOverflow(object, int *) except? -1
    bint PyType_IS_GC(PyTypeObject *)
    bint PyObject_GC_IsTracked(object)
    void PyObject_GC_Track(void *)
    void PyObject_GC_UnTrack(void *)

cdef extern from *:
    """
    #if PY_VERSION_HEX < 0x030C0000
    #define fs_long_is_compact(n) (Py_ABS(Py_SIZE(n)) <= 1)
    #define fs_long_compact_value(n) (Py_SIZE(n) * (Py_ssize_t)((PyLongObject *)(n))->ob_digit[0])
    #else
    #define fs_long_is_compact(n) PyUnstable_Long_IsCompact((PyLongObject *)(n))
    #define fs_long_compact_value(n) PyUnstable_Long_CompactValue((PyLongObject *)(n))
    #endif

    /* Later versions cache a tuple's hash, and leave some references uncounted. */
    #if PY_VERSION_HEX < 0x030E0000 && !defined(Py_GIL_DISABLED)
    #define fs_has_one_owner(object) (Py_REFCNT(object) == 1)
    #else
    #define fs_has_one_owner(object) 0
    #endif
    """
    bint fs_has_one_owner(PyObject *)
    bint fs_long_is_compact(object)
    Py_ssize_t fs_long_compact_value(object)


cdef inline int refuse_size() except -1:
    from fastshuffle.errors import RecordError

    raise RecordError("a record is larger than the limit of 1 GiB")


cdef inline int check_memory(fs_status status) except -1:
    if status:
        if status == FS_TOO_LARGE:
            return refuse_size()
        PyErr_NoMemory()
    return 0


cdef inline uint8_t *room_for_scalar(fs_bytes *out) except NULL:
    check_memory(fs_bytes_reserve(out, FS_MAX_SCALAR_BYTES))
    return out.data + out.bytes


cdef inline void advance_to(fs_bytes *out, uint8_t *end) noexcept nogil:
    out.bytes = end - out.data


cdef inline int put_byte(fs_bytes *out, uint8_t byte) except -1:
    room_for_scalar(out)[0] = byte
    out.bytes += 1
    return 0


cdef inline int put_slice(fs_bytes *out, fs_slice data) except -1:
    if data.bytes > FS_MAX_RECORD_BYTES:
        return refuse_size()
    return check_memory(fs_bytes_append(out, data.data, data.bytes))


cdef inline fs_slice slice_of(bytes data) noexcept:
    return fs_slice(<const uint8_t *>PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data))


cdef inline fs_slice contents(const fs_bytes *data) noexcept nogil:
    return fs_slice(data.data, data.bytes)


cdef inline bytes bytes_of(fs_slice data):
    return PyBytes_FromStringAndSize(<const char *>data.data, data.bytes)


cdef inline fs_slice ascii_of(object text) noexcept:
    return fs_slice(<const uint8_t *>PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text))


cdef inline bytes utf8_of(object text):
    # UTF-8 orders as code points do, lone surrogates included.
    return PyUnicode_AsEncodedString(text, NULL, "surrogatepass")


cdef inline object str_of_ascii(fs_slice text):
    result = PyUnicode_New(text.bytes, 127)
    fs_copy(<uint8_t *>PyUnicode_DATA(result), text.data, text.bytes)
    return result


cdef inline object str_of_utf8(fs_slice text):
    return PyUnicode_DecodeUTF8(<const char *>text.data, text.bytes, "surrogatepass")


cdef inline bint fits_int64(object number, int64_t *value) except -1:
    cdef int overflow
    if type(number) is int and fs_long_is_compact(number):
        value[0] = fs_long_compact_value(number)
        return True
    value[0] = PyLong_AsLongLongAndOverflow(number, &overflow)
    return not overflow
