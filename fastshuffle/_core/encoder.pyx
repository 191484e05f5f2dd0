"""Encodes values: common built-ins natively, the rest as pickles."""

cimport cython
from cpython.datetime cimport date, datetime, import_datetime, timedelta
from cpython.dict cimport PyDict_Next, PyDict_Size
from cpython.list cimport PyList_AsTuple
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport int64_t, uint8_t

from fastshuffle._core.atoms cimport tag_of, taken_apart
from fastshuffle._core.instances cimport plain_state
from fastshuffle._core.keys cimport UNMEASURED_BYTES, desc, put_key
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport *
from fastshuffle._core.times cimport *

import sys

from fastshuffle._core.rows import Row
from fastshuffle._core.streamed import Streamed

import_datetime()

cdef enum:
    # Deeper values, and so all that contain themselves, are pickled whole.
    MAX_DEPTH = 64
    TOO_DEEP = 1

cdef object ROW = Row
cdef dict NAMED_REDUCERS = {
    "sum": (FS_FOLD_SUM, ADDEND),
    "min": (FS_FOLD_MIN, RANKED),
    "max": (FS_FOLD_MAX, RANKED),
    "first": (FS_FOLD_FIRST, PLAIN),
    "last": (FS_FOLD_LAST, PLAIN),
    "count": (FS_FOLD_SUM, ONE),
    "mean": (FS_FOLD_SUM, MEAN),
}
REDUCER_NAMES = tuple(NAMED_REDUCERS)


cdef (fs_fold, Form) named_reducer(object name) except *:
    cdef fs_fold fold = FS_FOLD_NONE
    cdef Form form = PLAIN
    if name is not None:
        fold, form = NAMED_REDUCERS[name]
    return fold, form


cdef inline int put_counted(fs_bytes *out, uint8_t tag, size_t count) except -1:
    cdef uint8_t *to = room_for_scalar(out)
    to[0] = tag
    advance_to(out, fs_varint_put(to + 1, count))
    return 0


cdef inline int put_payload(fs_bytes *out, uint8_t tag, fs_slice payload) except -1:
    put_counted(out, tag, payload.bytes)
    return put_slice(out, payload)


cdef inline int put_str(fs_bytes *out, object value) except -1:
    cdef fs_slice text
    if not PyUnicode_IS_COMPACT_ASCII(value):
        encoded = utf8_of(value)
        return put_payload(out, FS_VALUE_STR, slice_of(encoded))
    text = ascii_of(value)
    if text.bytes > 127:
        return put_payload(out, FS_VALUE_STR, text)
    check_memory(fs_bytes_reserve(out, 1 + text.bytes))
    out.data[out.bytes] = FS_VALUE_SHORT_ASCII + text.bytes
    fs_copy(out.data + out.bytes + 1, text.data, text.bytes)
    out.bytes += 1 + text.bytes
    return 0


cdef inline int put_int(fs_bytes *out, object value) except -1:
    cdef int64_t small
    if fits_int64(value, &small):
        advance_to(out, fs_value_put_int(room_for_scalar(out), small))
        return 0
    digits = value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)
    return put_payload(out, FS_VALUE_BIG_INT, slice_of(digits))


cdef inline int put_tagged_int(fs_bytes *out, uint8_t tag, object value) except -1:
    put_byte(out, tag)
    return put_int(out, value)


cdef int put_raw(fs_bytes *out, object data) except -1:
    if type(data) is not bytes:
        if not isinstance(data, (bytes, bytearray, memoryview)):
            raise TypeError(f"with raw=True keys and values are bytes, not {type(data).__name__}")
        data = bytes(data)
    return put_slice(out, slice_of(<bytes>data))


cdef object as_addend(object value):
    """Turn bools, NumPy scalars and the like into Python's numbers, whose sums never wrap."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.bool_, numpy.integer, numpy.floating)):
        if not isinstance(value, numpy.timedelta64):
            return float(value) if isinstance(value, numpy.floating) else int(value)
    if isinstance(value, (int, float)):
        return float(value) if isinstance(value, float) else int(value)
    if isinstance(value, (str, bytes)) or not hasattr(value, "__add__"):
        raise TypeError(
            f"cannot sum the {type(value).__name__} value {value!r:.80}: convert it to a number"
        )
    return value


@cython.final
cdef class Encoder:
    """One thread at a time.

    Unimportable classes that the values refer to are appended to `classes`. With `raw`, values
    are bytes and stay as they are.
    `keep(values)` may give bytes that stand for a `Streamed`; otherwise it is written as a list.
    """

    def __cinit__(self, list classes not None, bint raw=False, keep=None):
        self._classes, self.raw, self._keep = classes, raw, keep
        self._named_tuples, self._plain_classes, self._class_pickles = {}, {}, {}

    def encode(self, value):
        cdef fs_bytes out = fs_bytes(NULL, 0, 0)
        try:
            self.put(&out, value)
            return bytes_of(contents(&out))
        finally:
            fs_bytes_free(&out)

    cdef int put(self, fs_bytes *out, object value) except -1:
        cdef size_t start = out.bytes
        if self.raw:
            return put_raw(out, value)
        self._measured = False
        if self._put(out, value, value, 0) == TOO_DEEP:
            out.bytes = start
            pickled = self._pickled(value)
            put_payload(out, FS_VALUE_PICKLE, slice_of(pickled))
        return 0

    cdef int put_as(self, fs_bytes *out, object value, Form form) except -1:
        cdef size_t start = out.bytes
        cdef bint exact
        if form == PLAIN:
            self.put(out, value)
        elif form == ADDEND:
            self.put_addend(out, value)
        elif form == ONE:
            advance_to(out, fs_value_put_int_sum(room_for_scalar(out), 1))
        elif form == MEAN:
            advance_to(out, fs_value_put_mean(room_for_scalar(out), 1))
            self.put_addend(out, value)
        else:
            exact = put_key(out, value, 0)
            check_memory(fs_value_wrap(out, start, FS_VALUE_RANKED))
            if not exact:
                self.put(out, value)
        return 0

    cdef int put_original_key(self, fs_bytes *out, object key) except -1:
        cdef size_t start = out.bytes
        self.put(out, key)
        return check_memory(fs_value_wrap(out, start, FS_VALUE_ORIGINAL_KEY))

    cdef int put_addend(self, fs_bytes *out, object value) except -1:
        cdef int64_t small
        if type(value) is not int and type(value) is not float:
            value = as_addend(value)
        if type(value) is int and fits_int64(value, &small):
            advance_to(out, fs_value_put_int_sum(room_for_scalar(out), small))
        elif type(value) is float:
            advance_to(out, fs_value_put_float_sum(room_for_scalar(out), value, 0))
        else:
            self.put(out, value)
        return 0

    cdef int _put(self, fs_bytes *out, object value, object whole, int depth) except -1:
        kind = type(value)
        if kind is str:
            return put_str(out, value)
        if kind is int:
            return put_int(out, value)
        if kind is tuple:
            return self._put_items(out, FS_VALUE_TUPLE, value, whole, depth)
        if kind is float:
            advance_to(out, fs_value_put_float(room_for_scalar(out), value))
            return 0
        if value is None:
            return put_byte(out, FS_VALUE_NONE)
        if kind is dict:
            return self._put_dict(out, FS_VALUE_DICT, value, whole, depth)
        if kind is list:
            return self._put_items(out, FS_VALUE_LIST, PyList_AsTuple(value), whole, depth)
        if kind is bytes:
            return put_payload(out, FS_VALUE_BYTES, slice_of(<bytes>value))
        if kind is bool:
            return put_byte(out, FS_VALUE_TRUE if value is True else FS_VALUE_FALSE)
        return self._put_other(out, value, whole, depth)

    cdef bint _outgrows(self, const fs_bytes *out, object whole) except -1:
        """Whether to pickle a long value instead. A pickle holds a shared part only once."""
        if self._measured:
            return out.bytes > 2 * <size_t>FS_MAX_RECORD_BYTES
        from fastshuffle._core.expansion import least_bytes

        self._measured = True
        size, distinct_bytes = least_bytes(whole)
        if distinct_bytes > FS_MAX_RECORD_BYTES:
            refuse_size()
        return size > FS_MAX_RECORD_BYTES

    cdef int _put_items(
        self, fs_bytes *out, unsigned char tag, object items, object whole, int depth
    ) except -1:
        cdef Py_ssize_t index
        cdef PyObject *item
        if depth >= MAX_DEPTH:
            return TOO_DEEP
        put_counted(out, tag, PyTuple_GET_SIZE(items))
        for index in range(PyTuple_GET_SIZE(items)):
            item = PyTuple_GET_ITEM(items, index)
            if type(<object>item) is str:  # The commonest kinds are worth sparing the call.
                put_str(out, <object>item)
            elif type(<object>item) is int:
                put_int(out, <object>item)
            elif self._put(out, <object>item, whole, depth + 1):
                return TOO_DEEP
            if out.bytes > UNMEASURED_BYTES and self._outgrows(out, whole):
                return TOO_DEEP
        return 0

    cdef int _put_dict(
        self, fs_bytes *out, unsigned char tag, object items, object whole, int depth
    ) except -1:
        cdef Py_ssize_t position = 0, left = PyDict_Size(items)
        cdef PyObject *borrowed_name
        cdef PyObject *borrowed_item
        if depth >= MAX_DEPTH:
            return TOO_DEEP
        put_counted(out, tag, left)
        while PyDict_Next(items, &position, &borrowed_name, &borrowed_item):
            name, item = <object>borrowed_name, <object>borrowed_item
            if self._put(out, name, whole, depth + 1) or self._put(out, item, whole, depth + 1):
                return TOO_DEEP
            if out.bytes > UNMEASURED_BYTES and self._outgrows(out, whole):
                return TOO_DEEP
            left -= 1
        if left:
            raise RuntimeError("a dict changed size while it was being stored")
        return 0

    cdef int _put_other(self, fs_bytes *out, object value, object whole, int depth) except -1:
        cdef bytes payload
        cdef uint8_t tag
        kind = type(value)
        if kind is ROW:
            return self._put_dict(out, FS_VALUE_ROW, value, whole, depth)
        if kind is desc:
            return self._put_items(out, FS_VALUE_DESC, ((<desc>value).value,), whole, depth)
        if kind is datetime and value.tzinfo is None and not value.fold:
            return put_tagged_int(out, FS_VALUE_DATETIME, micros_of_datetime(value))
        if kind is date:
            return put_tagged_int(out, FS_VALUE_DATE, days_of(value))
        if kind is timedelta:
            return put_tagged_int(out, FS_VALUE_TIMEDELTA, micros_of_timedelta(value))
        if tag := tag_of(value):
            if tag == FS_VALUE_ENUM:
                parts = self._pickled_class(kind), value._name_
            else:
                parts = taken_apart(tag, value)
            return self._put_items(out, tag, parts, whole, depth)
        if (state := plain_state(value, self._plain_classes)) is not None:
            payload = self._pickled_class(kind)
            put_payload(out, FS_VALUE_INSTANCE, slice_of(payload))
            return self._put_dict(out, FS_VALUE_DICT, state, whole, depth)
        if isinstance(value, tuple) and (payload := self._named_tuple_class(value)):
            put_payload(out, FS_VALUE_NAMED_TUPLE, slice_of(payload))
            return self._put_items(out, FS_VALUE_TUPLE, value, whole, depth)
        if "decimal" in sys.modules and kind is sys.modules["decimal"].Decimal:
            put_byte(out, FS_VALUE_DECIMAL)
            return put_str(out, str(value))
        if kind.__base__ is Streamed:
            if self._keep is None:
                return self._put(out, list(value), whole, depth)
            payload = self._keep(value)
            return put_payload(out, FS_VALUE_STREAMED, slice_of(payload))
        payload = self._pickled(value)
        return put_payload(out, FS_VALUE_PICKLE, slice_of(payload))

    cdef bytes _named_tuple_class(self, object value):
        """The pickled class of a named tuple that is nothing but its fields, or else b""."""
        kind = type(value)
        if kind not in self._named_tuples:
            plain = kind.__bases__ == (tuple,) and hasattr(kind, "_fields")
            plain = plain and not hasattr(value, "__dict__")
            self._named_tuples[kind] = self._pickled(kind) if plain else b""
        return self._named_tuples[kind]

    cdef bytes _pickled_class(self, object kind):
        if (pickled := self._class_pickles.get(kind)) is None:
            pickled = self._class_pickles[kind] = self._pickled(kind)
        return pickled

    cdef bytes _pickled(self, object value):
        if self._pickler is None:
            from fastshuffle._core.classes import ValuePickler

            self._pickler = ValuePickler(self._classes)
        try:
            return self._pickler.dumps(value)
        except Exception as error:
            error.add_note(f"while pickling a value of type {type(value).__qualname__}")
            raise
