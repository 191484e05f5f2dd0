"""The map side's loops: call the user's functions, encode what they give, fill the kvbuffer."""

cimport cython
from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE, PyTuple_New, PyTuple_SET_ITEM

from fastshuffle._core.encoder cimport ADDEND, named_reducer
from fastshuffle._core.interrupts cimport check_interrupts
from fastshuffle._core.keys cimport put_key
from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport *
from fastshuffle._core.sources cimport raise_status

from collections.abc import Iterable, Mapping
from reprlib import repr as shorten

from fastshuffle.errors import ClosedError, RecordError

cdef extern from "Python.h":
    bint PyGen_CheckExact(object)
    unsigned long PyThread_get_thread_ident()  # Cython's own declaration is signed.

MAX_JOIN_SOURCES = 255


cdef class Bulk:
    """Many records that a mapper gives in place of one pair."""

    def add_to(self, collector):
        raise NotImplementedError


@cython.final
cdef class Field:
    """Gets a field of a record by name or index: an item, or else an attribute."""

    cdef readonly object name

    def __cinit__(self, name):
        self.name = name

    def __reduce__(self):
        return Field, (self.name,)

    def __call__(self, record):
        return get_field(record, self.name)


cdef tuple get_fields(object record, tuple names):
    cdef Py_ssize_t index
    fields = PyTuple_New(len(names))
    for index in range(len(names)):
        field = get_field(record, names[index])
        Py_INCREF(field)
        PyTuple_SET_ITEM(fields, index, field)
    return fields


cdef inline object get_field(object record, object name):
    if type(record) is tuple and type(name) is int and fs_long_is_compact(name):
        if <size_t>fs_long_compact_value(name) < <size_t>PyTuple_GET_SIZE(record):
            return <object>PyTuple_GET_ITEM(record, fs_long_compact_value(name))
    return get_fields(record, name) if type(name) is tuple else look_up(record, name)


cdef object look_up(object record, object name):
    try:
        if isinstance(name, str) and not isinstance(record, dict):
            if isinstance(record, tuple) or not hasattr(record, "__getitem__"):
                return getattr(record, name)
        return record[name]
    except (LookupError, AttributeError, TypeError) as error:
        shown = f"with the fields {shorten(list(record))}" if isinstance(record, dict) else ""
        raise RecordError(
            f"a record {shown or shorten(record)} has no field {name!r}"
        ) from error


cdef inline object apply(object function, object item):
    return get_field(item, (<Field>function).name) if type(function) is Field else function(item)


cdef object as_pair(object record):
    if isinstance(record, (tuple, list)) and len(record) == 2:
        return record[0], record[1]
    raise RecordError(
        f"expected a (key, value) pair, got the {type(record).__name__} {shorten(record)}"
    )


cdef object as_pairs(object given, set accepted):
    """Check what a mapper gave. Asking an abstract class is slow, so `accepted` keeps types."""
    if type(given) in accepted:
        return given
    if isinstance(given, Bulk):
        return (given,)
    if isinstance(given, (str, bytes, Mapping)) or not isinstance(given, Iterable):
        raise RecordError(
            "a mapper must yield (key, value) pairs or return an iterable of them, but it "
            f"returned {shorten(given)}"
        )
    accepted.add(type(given))
    return given


@cython.final
cdef class Collector:
    """Encodes records into `buffer`. Call `flush` after the last one.

    `fold` names the reducer that values are meant for. `side` is the source's place in a join.
    Without `keep_keys`, keys only order the records and cannot be read back.
    After an exception, `position` is the index of the item that caused it.
    """

    def __cinit__(
        self, KVBuffer buffer not None, Encoder encoder not None, *, fold=None, partitioner=None,
        order=None, int side=0, bint keep_keys=True, bint reverse=False,
    ):
        self._buffer, self._encoder, self._form = buffer, encoder, named_reducer(fold)[1]
        self._partitioner, self._order, self._side = partitioner, order, side
        self._keep_keys, self._reverse = keep_keys, reverse
        self._has_bare_keys = not (encoder.raw or reverse or buffer.c.options.suffixed)

    def __dealloc__(self):
        fs_bytes_free(&self._stage.bytes)

    cdef int enter(self) except -1:
        if self._failure is not None:
            raise ClosedError("no more records can be added after this error") from self._failure
        if self._buffer is None:
            raise ClosedError("no more records can be added: the writer is closed")
        if self._busy:
            raise RuntimeError("this writer is already in use, by another thread or a callback")
        self._busy = PyThread_get_thread_ident()
        return 0

    cdef bint takes_encoded(self) noexcept:
        """Whether a record needs no callback, and nothing but its key and value."""
        return self._partitioner is None and not (
            self._encoder.raw or self._buffer.c.options.suffixed
        )

    cdef int flush_stage(self) except -1:
        try:
            with nogil:
                self._buffer.add_stage(&self._stage)
        except BaseException as error:
            self._failure = error  # Staged records are lost, so the output must never complete.
            raise
        return check_interrupts()

    cdef uint32_t checked_partition(self, object partition, object key) except? 0:
        cdef uint32_t partitions = self._buffer.c.options.partitions
        if type(partition) is int and fs_long_is_compact(partition):
            if <size_t>fs_long_compact_value(partition) < partitions:
                return fs_long_compact_value(partition)
        elif hasattr(partition, "__index__") and 0 <= partition < partitions:
            return PyNumber_Index(partition)
        raise RecordError(
            f"the partition for the key {shorten(key)} is {shorten(partition)}, "
            f"but must be an integer from 0 to {partitions - 1}"
        )

    cdef int put_suffix(self, object ordered, size_t group_bytes) except -1:
        cdef fs_bytes *out = &self._stage.bytes
        put_byte(out, self._side)
        if self._order is not None:
            put_key(out, apply(self._order, ordered), 0)
        advance_to(out, fs_group_length_put(room_for_scalar(out), group_bytes))
        return 0

    cdef size_t put_any_key(self, object key, object ordered) except? 0:
        """Return its size, without the original that may follow it."""
        cdef fs_bytes *out = &self._stage.bytes
        cdef size_t key_bytes, start = out.bytes
        cdef bint exact = True
        if self._encoder.raw:
            self._encoder.put(out, key)
        else:
            exact = put_key(out, key, 0)
        if self._reverse:
            check_memory(fs_key_reverse(out, start))
            exact = False
        if self._buffer.c.options.suffixed:
            self.put_suffix(ordered, out.bytes - start)
        key_bytes = out.bytes - start
        if self._keep_keys and not exact:
            self._encoder.put_original_key(out, key)
        return key_bytes

    cdef int put(self, object key, object value, object ordered, uint32_t partition) except -1:
        """`ordered` is what the `order` function sees."""
        cdef fs_bytes *out = &self._stage.bytes
        cdef size_t key_bytes, start = self._stage.committed_bytes
        cdef fs_status status
        cdef fs_slice text
        out.bytes = start  # Drops what a refused record left.
        if self._has_bare_keys and type(key) is str and PyUnicode_IS_COMPACT_ASCII(key):
            text = ascii_of(key)  # The commonest key is worth sparing the calls.
            check_memory(fs_key_append_headed(out, FS_KEY_STR, text.data, text.bytes))
            key_bytes = out.bytes - start
        else:
            key_bytes = self.put_any_key(key, ordered)
        if self._form == ADDEND and type(value) is int and fs_long_is_compact(value):
            addend = fs_long_compact_value(value)
            advance_to(out, fs_value_put_int_sum(room_for_scalar(out), addend))
        else:
            self._encoder.put_as(out, value, self._form)
        if self._partitioner is not None and partition == FS_PARTITION_BY_HASH:
            chosen = self._partitioner(key, self._buffer.c.options.partitions)
            partition = self.checked_partition(chosen, key)
        if status := fs_stage_commit(&self._stage, key_bytes, partition):
            raise_status(status)
        return self.flush_stage() if fs_stage_full(&self._stage) else 0

    cdef int put_pair(self, object pair) except -1:
        if type(pair) is not tuple or PyTuple_GET_SIZE(pair) != 2:
            if isinstance(pair, Bulk):
                self._busy = False
                pair.add_to(self)
                return self.enter()
            pair = as_pair(pair)
        cdef PyObject *value = PyTuple_GET_ITEM(pair, 1)
        return self.put(
            <object>PyTuple_GET_ITEM(pair, 0), <object>value, <object>value, FS_PARTITION_BY_HASH
        )

    def add(self, key, value, partition=None):
        self.enter()
        try:
            if partition is None:
                self.put(key, value, value, FS_PARTITION_BY_HASH)
            else:
                self.put(key, value, value, self.checked_partition(partition, key))
        finally:
            self._busy = False

    def map(self, records, mapper=None):
        """Add the pairs that `mapper` gives for each record. Without one, records are pairs."""
        cdef set accepted = set()
        self.enter()
        self.position = 0
        try:
            for record in records:
                if mapper is None:
                    self.put_pair(record)
                else:
                    pairs = mapper(record)
                    if not PyGen_CheckExact(pairs) and type(pairs) is not list:
                        pairs = as_pairs(pairs, accepted)
                    for pair in pairs:
                        self.put_pair(pair)
                self.position += 1
                if not self.position % 4096:
                    check_interrupts()
        finally:
            if self._busy == PyThread_get_thread_ident():  # Another may have got in at a Bulk.
                self._busy = False

    def select(self, items, key, value):
        """Add one record for each item. `key`, `value` and `order` all see the whole item.

        Without `key`, an item is a pair. Without `value`, the value is the item, or the second
        of its pair.
        """
        self.enter()
        self.position = 0
        try:
            for item in items:
                if key is None:
                    is_pair = type(item) is tuple and len(item) == 2
                    its_key, its_value = item if is_pair else as_pair(item)
                else:
                    its_key, its_value = apply(key, item), item
                if value is not None:
                    its_value = apply(value, item)
                self.put(its_key, its_value, item, FS_PARTITION_BY_HASH)
                self.position += 1
        finally:
            self._busy = False

    def add_each(self, keys, values=None, constant=None):
        """Add each of `keys`, with the next of `values` or else with `constant`."""
        self.enter()
        try:
            if values is None:
                for key in keys:
                    self.put(key, constant, constant, FS_PARTITION_BY_HASH)
            else:
                for key, value in zip(keys, values):
                    self.put(key, value, value, FS_PARTITION_BY_HASH)
        finally:
            self._busy = False

    def add_keys(self, keys):
        """Add each of `keys` with the value None."""
        self.enter()
        self.position = 0
        try:
            for key in keys:
                self.put(key, None, None, FS_PARTITION_BY_HASH)
                self.position += 1
        finally:
            self._busy = False

    def flush(self):
        self.enter()
        try:
            self.flush_stage()
        finally:
            self._busy = False

    def close(self):
        """Refuse further records. Those not flushed are dropped."""
        if self._busy:
            raise RuntimeError("this writer is still in use, by another thread or a callback")
        self._buffer = None
