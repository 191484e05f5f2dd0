"""Turns encoded keys and values back into Python objects."""

cimport cython
from cpython.dict cimport PyDict_SetItem
from cpython.list cimport PyList_AsTuple, PyList_New, PyList_SET_ITEM
from cpython.object cimport Py_TYPE, PyObject_GenericGetDict
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE, PyTuple_New, PyTuple_SET_ITEM
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp

from fastshuffle._core.atoms cimport put_together
from fastshuffle._core.keys cimport desc
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport *
from fastshuffle._core.times cimport date_of, datetime_of, timedelta_of

from fastshuffle._core.rows import Row
from fastshuffle.errors import ShuffleError

cdef enum:
    # A named tuple or a desc takes two levels here for one of the encoder's.
    MAX_DEPTH = 136
    NAME_SLOTS = 256

# One object, so that a dict of results has one entry for it.
cdef object NAN = float("nan")
cdef object ROW = Row
cdef dict late_imports = {}


cdef object late(str module, str name):
    """Import at first use, to keep small jobs quick to start."""
    if name not in late_imports:
        late_imports[name] = getattr(__import__(module), name)
    return late_imports[name]


cdef object malformed():
    return ShuffleError("a stored record is malformed; was it written with another `raw` setting?")


cdef object member_named(object kind, object name):
    try:
        return kind._member_map_[name]
    except (AttributeError, KeyError):
        raise ShuffleError(f"{kind!r} has no member {name!r}, which a record holds") from None


cdef inline const uint8_t *take(Cursor *cursor, size_t count) except NULL:
    cdef const uint8_t *start = cursor.at
    if count > <size_t>(cursor.end - start):
        raise malformed()
    cursor.at += count
    return start


cdef inline size_t take_count(Cursor *cursor) except? 0:
    """Every counted thing takes at least a byte, which bounds what is allocated for it."""
    cdef uint64_t count
    cdef const uint8_t *after = fs_varint_get(cursor.at, cursor.end, &count)
    if not after or count > <size_t>(cursor.end - after):
        raise malformed()
    cursor.at = after
    return count


cdef inline fs_slice take_payload(Cursor *cursor) except *:
    cdef size_t count = take_count(cursor)
    return fs_slice(take(cursor, count), count)


cdef inline Cursor cursor_over(fs_slice data) noexcept:
    return Cursor(data.data, data.data + data.bytes, 0)


cdef inline int descend(Cursor *cursor) except -1:
    cursor.depth += 1
    if cursor.depth > MAX_DEPTH:
        raise malformed()
    return 0


cdef object take_number_key(Cursor *cursor):
    cdef uint64_t magnitude, flip
    if cursor.at == cursor.end or not fs_key_is_whole(cursor.at[0]):
        raise malformed()
    take(cursor, fs_key_get_whole(cursor.at, &magnitude, &flip) - cursor.at)
    if cursor.at < cursor.end and cursor.at[0] == FS_KEY_FRACTION:
        return fs_key_get_fraction(take(cursor, 9), magnitude, flip)
    if <int64_t>magnitude >= 0:
        return <int64_t>(magnitude ^ flip)
    return ~<object>magnitude if flip else <object>magnitude


@cython.final
cdef class Decoder:
    """One thread at a time. `restore(bytes)` undoes an Encoder's `keep`."""

    def __cinit__(self, bint raw=False, restore=None):
        self._raw = raw
        self._restore = restore
        self._classes = {}

    def __dealloc__(self):
        fs_bytes_free(&self._unescaped)

    def decode(self, bytes value not None):
        padded = value + bytes(FS_PADDING)
        return self.value(fs_slice(slice_of(padded).data, len(value)))

    def describe_key(self, bytes key not None):
        """Return text for an encoded key, or the start of one."""
        padded = key + bytes(FS_PADDING)
        cdef Cursor cursor = cursor_over(fs_slice(slice_of(padded).data, len(key)))
        if not self._raw:
            try:
                return repr(self._key(&cursor))
            except (ShuffleError, ValueError, OverflowError):
                pass  # Cut short, or of a type that only its original can show.
        text = key.decode(errors="replace")
        return "".join([c if c.isprintable() else " " for c in text]).strip()

    cdef object key(self, fs_record record, bint suffixed):
        cdef fs_slice value = fs_record_value(record)
        cdef Cursor cursor
        if self._raw:
            return bytes_of(fs_record_group(record, suffixed))
        if value.bytes and value.data[0] == FS_VALUE_ORIGINAL_KEY:
            cursor = cursor_over(fs_value_payload(value))
            return self._value(&cursor)
        cursor = cursor_over(fs_record_group(record, suffixed))
        return self._key(&cursor)

    cdef object value(self, fs_slice value):
        if self._raw:
            return bytes_of(value)
        cdef Cursor cursor = cursor_over(fs_value_proper(value))
        return self._value(&cursor)

    cdef object value_in(self, PyObject *spent, fs_slice value):
        """Like `value`, but as `zip` does, refill `spent` if it is a tuple that nobody can see."""
        if self._raw or value.bytes < 2 or value.data[0] != FS_VALUE_TUPLE:
            return self.value(value)
        cdef Py_ssize_t index
        cdef Cursor cursor = Cursor(value.data + 1, value.data + value.bytes, 1)
        if type(<object>spent) is not tuple or not fs_has_one_owner(spent):
            return self.value(value)
        items = <object>spent
        if take_count(&cursor) != <size_t>PyTuple_GET_SIZE(items):
            return self.value(value)
        for index in range(PyTuple_GET_SIZE(items)):
            item = self._value(&cursor)
            if PyType_IS_GC(Py_TYPE(item)) and not PyObject_GC_IsTracked(items):
                PyObject_GC_Track(<void *>items)
            spent = PyTuple_GET_ITEM(items, index)
            Py_INCREF(item)
            PyTuple_SET_ITEM(items, index, item)
            Py_XDECREF(spent)
        return items

    cdef object _key(self, Cursor *cursor):
        """Only keys that `put_key` calls exact come here."""
        cdef fs_slice text
        if cursor.at < cursor.end and cursor.at[0] == FS_KEY_STR:
            text = fs_slice(cursor.at + 1, fs_key_plain_ascii_bytes(cursor.at + 1, cursor.end))
            if text.data + text.bytes < cursor.end and text.data[text.bytes] == FS_KEY_END:
                cursor.at += text.bytes + 2
                return str_of_ascii(text)
        if cursor.at < cursor.end and fs_key_is_whole(cursor.at[0]):
            return take_number_key(cursor)
        cdef uint8_t tag = take(cursor, 1)[0]
        if tag == FS_KEY_STR or tag == FS_KEY_BYTES:
            if fs_key_get_string(&cursor.at, cursor.end, &self._unescaped, &text):
                raise malformed()
            return str_of_utf8(text) if tag == FS_KEY_STR else bytes_of(text)
        if tag == FS_KEY_TUPLE:
            return PyList_AsTuple(self._key_items(cursor))
        if tag == FS_KEY_LIST:
            return self._key_items(cursor)
        if tag == FS_KEY_NONE:
            return None
        if tag == FS_KEY_DATE:
            return date_of(take_number_key(cursor))
        if tag == FS_KEY_DATETIME:
            return datetime_of(take_number_key(cursor))
        if tag == FS_KEY_UUID:
            return late("uuid", "UUID")(bytes=bytes_of(fs_slice(take(cursor, 16), 16)))
        if tag == FS_KEY_NAN:
            return NAN
        if tag == FS_KEY_INFINITY or tag == FS_KEY_MINUS_INFINITY:
            return INFINITY if tag == FS_KEY_INFINITY else -INFINITY
        raise malformed()

    cdef object _key_items(self, Cursor *cursor):
        descend(cursor)
        items = []
        while cursor.at < cursor.end and cursor.at[0] != FS_KEY_END:
            items.append(self._key(cursor))
        take(cursor, 1)
        cursor.depth -= 1
        return items

    cdef object _value(self, Cursor *cursor):
        cdef uint8_t tag = take(cursor, 1)[0]
        cdef size_t count
        if tag >= FS_VALUE_SHORT_ASCII:
            count = tag - FS_VALUE_SHORT_ASCII
            return str_of_ascii(fs_slice(take(cursor, count), count))
        if tag <= FS_VALUE_INT + 8:
            return fs_value_int(take(cursor, tag), tag)
        if tag == FS_VALUE_TUPLE or tag == FS_VALUE_LIST:
            return self._items(cursor, tag == FS_VALUE_TUPLE)
        if tag == FS_VALUE_FLOAT:
            return fs_value_double(take(cursor, 8))
        if tag == FS_VALUE_STR:
            return str_of_utf8(take_payload(cursor))
        if tag == FS_VALUE_NONE:
            return None
        if tag == FS_VALUE_DICT:
            return self._dict(cursor, {})
        if tag == FS_VALUE_BYTES:
            return bytes_of(take_payload(cursor))
        if tag == FS_VALUE_FALSE or tag == FS_VALUE_TRUE:
            return tag == FS_VALUE_TRUE
        descend(cursor)
        result = self._other(cursor, tag)
        cursor.depth -= 1
        return result

    cdef object _items(self, Cursor *cursor, bint as_tuple):
        cdef size_t index, count = take_count(cursor)
        cdef bint atomic = as_tuple and count
        cdef object items = PyTuple_New(count) if as_tuple else <object>PyList_New(count)
        descend(cursor)
        for index in range(count):
            item = self._value(cursor)
            atomic &= not PyType_IS_GC(Py_TYPE(item))
            Py_INCREF(item)
            if as_tuple:
                PyTuple_SET_ITEM(items, index, item)
            else:
                PyList_SET_ITEM(items, index, item)
        cursor.depth -= 1
        # It can be in no cycle; saying so now spares the collector a visit.
        if atomic:
            PyObject_GC_UnTrack(<void *>items)
        return items

    cdef object _name(self, Cursor *cursor):
        """Records repeat their field names, so one str, hashed once, serves them all."""
        if cursor.at == cursor.end or cursor.at[0] <= FS_VALUE_SHORT_ASCII:
            return self._value(cursor)
        cdef size_t count = take(cursor, 1)[0] - FS_VALUE_SHORT_ASCII
        cdef fs_slice text = fs_slice(take(cursor, count), count)
        cdef size_t slot = count * 59 + text.data[0] * 7 + text.data[count // 2] * 3
        slot = (slot + text.data[count - 1] * 31) % NAME_SLOTS
        if self._names is None:
            self._names = [""] * NAME_SLOTS
        name = self._names[slot]
        if ascii_of(name).bytes != count or memcmp(ascii_of(name).data, text.data, count):
            name = self._names[slot] = str_of_ascii(text)
        return name

    cdef object _dict(self, Cursor *cursor, object result):
        cdef size_t _, count = take_count(cursor)
        descend(cursor)
        for _ in range(count):
            name = self._name(cursor)
            PyDict_SetItem(result, name, self._value(cursor))
        cursor.depth -= 1
        return result

    cdef tuple _class(self, bytes pickled):
        """Return it with its `__new__` and its `__setstate__`, which it may since have gained."""
        if (found := self._classes.get(pickled)) is None:
            kind = late("pickle", "loads")(pickled)
            found = self._classes[pickled] = kind, kind.__new__, getattr(kind, "__setstate__", None)
        return found

    cdef object _instance(self, Cursor *cursor, bytes pickled_class):
        kind, new, set_state = self._class(pickled_class)
        if take(cursor, 1)[0] != FS_VALUE_DICT:
            raise malformed()
        instance = new(kind)
        if set_state is None:
            self._dict(cursor, PyObject_GenericGetDict(instance, NULL))
        else:
            set_state(instance, self._dict(cursor, {}))
        return instance

    cdef object _other(self, Cursor *cursor, uint8_t tag):
        cdef Cursor ranked
        cdef uint64_t count
        if tag == FS_VALUE_ROW:
            return self._dict(cursor, ROW())
        if tag == FS_VALUE_FLOAT_SUM:
            return fs_value_float_sum(take(cursor, 16))
        if tag == FS_VALUE_MEAN:
            count = fs_load64(take(cursor, 8))
            return self._value(cursor) / <object>count
        if tag == FS_VALUE_RANKED:
            ranked = cursor_over(take_payload(cursor))
            return self._key(&ranked) if cursor.at == cursor.end else self._value(cursor)
        if tag == FS_VALUE_DATETIME:
            return datetime_of(self._value(cursor))
        if tag == FS_VALUE_DATE:
            return date_of(self._value(cursor))
        if tag == FS_VALUE_TIMEDELTA:
            return timedelta_of(self._value(cursor))
        if tag == FS_VALUE_NANO_DATETIME:
            return late("numpy", "datetime64")(self._value(cursor), "ns")
        if tag == FS_VALUE_NANO_TIMEDELTA:
            return late("numpy", "timedelta64")(self._value(cursor), "ns")
        if tag == FS_VALUE_DECIMAL:
            return late("decimal", "Decimal")(self._value(cursor))
        if tag == FS_VALUE_DESC:
            return desc(*self._items(cursor, True))
        if FS_VALUE_ZONED_DATETIME <= tag <= FS_VALUE_NUMPY_SCALAR:
            return put_together(tag, self._items(cursor, True))
        if tag == FS_VALUE_ENUM:
            pickled_class, name = self._items(cursor, True)
            return member_named(self._class(pickled_class)[0], name)
        payload = bytes_of(take_payload(cursor))
        if tag == FS_VALUE_PICKLE:
            return late("pickle", "loads")(payload)
        if tag == FS_VALUE_NAMED_TUPLE:
            return (<object>tuple).__new__(self._class(payload)[0], self._value(cursor))
        if tag == FS_VALUE_INSTANCE:
            return self._instance(cursor, payload)
        if tag == FS_VALUE_BIG_INT:
            return int.from_bytes(payload, "little", signed=True)
        if tag == FS_VALUE_STREAMED and self._restore is not None:
            return self._restore(payload)
        raise malformed()
