from fastshuffle._core.native cimport fs_bytes, fs_fold

cdef extern from "value.h":
    ctypedef enum Form "fs_form":
        PLAIN "FS_FORM_PLAIN"
        ADDEND "FS_FORM_ADDEND"
        ONE "FS_FORM_ONE"
        MEAN "FS_FORM_MEAN"
        RANKED "FS_FORM_RANKED"

cdef object as_addend(object value)
cdef (fs_fold, Form) named_reducer(object name) except *

cdef class Encoder:
    cdef readonly bint raw
    cdef object _pickler, _classes
    cdef object _keep
    cdef dict _named_tuples, _plain_classes, _class_pickles
    cdef bint _measured

    cdef int put(self, fs_bytes *out, object value) except -1
    cdef int put_as(self, fs_bytes *out, object value, Form form) except -1
    cdef int put_original_key(self, fs_bytes *out, object key) except -1
    cdef int put_addend(self, fs_bytes *out, object value) except -1
    cdef int _put(self, fs_bytes *out, object value, object whole, int depth) except -1
    cdef bint _outgrows(self, const fs_bytes *out, object whole) except -1
    cdef int _put_items(
        self, fs_bytes *out, unsigned char tag, object items, object whole, int depth
    ) except -1
    cdef int _put_dict(
        self, fs_bytes *out, unsigned char tag, object items, object whole, int depth
    ) except -1
    cdef int _put_other(self, fs_bytes *out, object value, object whole, int depth) except -1
    cdef bytes _named_tuple_class(self, object value)
    cdef bytes _pickled_class(self, object kind)
    cdef bytes _pickled(self, object value)
