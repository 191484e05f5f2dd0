"""The reduce side's decoding loops: a source as records, or as groups.

`take()` gives the next few as a list, all from `partition`, and an empty list at the end.
"""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF

from fastshuffle._core.native cimport *
from fastshuffle._core.scalars cimport fs_has_one_owner, put_slice
from fastshuffle._core.sources cimport Census
from fastshuffle._core.spool cimport Spool

cdef extern from "Python.h":
    ctypedef struct PyVarObject:
        pass

    void Py_SET_SIZE(PyVarObject *, Py_ssize_t)

cdef enum:
    # A group past this weight goes to scratch space. As objects it takes several times more.
    LARGE_GROUP_BYTES = 1024 * 1024
    SPENT_GROUP_BYTES = 4096


cdef inline void shorten(list items, Py_ssize_t count) noexcept:
    """Unlike `del items[count:]`, this keeps the list's memory."""
    while len(items) > count:
        Py_SET_SIZE(<PyVarObject *>items, len(items) - 1)
        Py_XDECREF(PyList_GET_ITEM(items, len(items)))


cdef class Reading:
    def __init__(self, Source source not None, Decoder decoder not None, bint suffixed):
        source.claim()
        self._source, self._decoder, self._suffixed = source, decoder, suffixed


@cython.final
cdef class Records(Reading):
    """`shape` says what a record is read as: "keys", "values" or "pairs"."""

    cdef bint _keys, _values

    def __init__(self, source, decoder, bint suffixed, str shape not None):
        Reading.__init__(self, source, decoder, suffixed)
        self._keys, self._values = shape != "values", shape != "keys"

    def take(self):
        cdef size_t weight = 0
        cdef const fs_record *record = self.peek()
        self.partition = self._batch.partition
        taken = []
        while record and weight < TAKE_BYTES and self._batch.partition == self.partition:
            if not self._keys:
                taken.append(self._decoder.value(fs_record_value(record[0])))
            elif not self._values:
                taken.append(self._decoder.key(record[0], self._suffixed))
            else:
                key = self._decoder.key(record[0], self._suffixed)
                taken.append((key, self._decoder.value(fs_record_value(record[0]))))
            # Fewer objects than start a garbage collection.
            weight += fs_record_bytes(record[0]) + TAKE_BYTES // 256
            self._next += 1
            record = self.peek()
        return taken


@cython.final
cdef class Groups(Reading):
    """Reads (key, values). In a join of `sides` sources, `values` is a tuple with one for each.

    `open_spool()` gives a Spool for a large group, and a function that ends it and gives the
    object that stands for the values.
    """

    def __init__(self, source, decoder, bint suffixed, open_spool, int sides=0):
        cdef Census census = source if isinstance(source, Census) else Census(source, suffixed)
        Reading.__init__(self, census, decoder, suffixed)
        self._starts = fs_census_starts(census.c)
        self._open_spool, self._sides = open_spool, sides

    def __dealloc__(self):
        fs_bytes_free(&self._head)

    cdef fs_record copy_first(self) except *:
        """Return the next record without its value, as a copy that outlives the group."""
        cdef fs_record record = self._batch.records[self._next]
        if not self._decoder._raw:
            record.value_bytes -= fs_value_proper(fs_record_value(record)).bytes
        else:
            record.value_bytes = 0
        self._head.bytes = 0
        put_slice(&self._head, fs_slice(record.data, fs_record_bytes(record)))
        return fs_record(self._head.data, record.key_bytes, record.value_bytes)

    cdef object read_group(self):
        """Set `key`, and return the values. The caller has seen that there are some."""
        cdef fs_record record = self._batch.records[self._next]
        self.partition = self._batch.partition
        self.key = self._decoder.key(record, self._suffixed)
        self._group_bytes, self._begun = fs_record_group(record, self._suffixed).bytes, False
        if not self._sides:
            return self._read_values(-1)
        return tuple([self._read_values(side) for side in range(self._sides)])

    cdef inline const fs_record *_following(self, int side) except? NULL:
        """The next record, if it is of the group being read and from this side."""
        cdef const fs_record *record = self.peek()
        if not record or (self._starts[self._next] & self._begun):
            return NULL
        if side >= 0 and record.data[self._group_bytes] != side:
            return NULL
        self._begun = True
        self._next += 1
        return record

    cdef inline list _take_spent(self):
        cdef bint unseen = self._spent is not None and fs_has_one_owner(<PyObject *>self._spent)
        values, self._spent = self._spent if unseen else [], None
        return values

    cdef object _read_values(self, int side):
        cdef size_t weight = 0
        cdef const fs_record *record
        cdef fs_slice value
        cdef Py_ssize_t count = 0
        cdef list values = self._take_spent()
        while record := self._following(side):
            if weight > LARGE_GROUP_BYTES:
                return self._spool_values(values[:count], record, side)
            value = fs_record_value(record[0])
            if count < len(values):
                values[count] = self._decoder.value_in(PyList_GET_ITEM(values, count), value)
            else:
                values.append(self._decoder.value(value))
            weight += record.value_bytes + OBJECT_BYTES
            count += 1
        shorten(values, count)
        if weight <= SPENT_GROUP_BYTES:
            self._spent = values
        self._weight += weight
        return values

    cdef object _spool_values(self, list head, const fs_record *record, int side):
        cdef Spool spool
        spool, finish = self._open_spool()
        for value in head:
            spool.put(value)
        while record:
            spool.put_encoded(fs_record_value(record[0]))
            record = self._following(side)
        spool.flush()
        self._weight += LARGE_GROUP_BYTES
        return finish()

    def take(self):
        taken = []
        self._weight = 0
        while self._weight < TAKE_BYTES and self.peek():
            if taken and self._batch.partition != self.partition:
                break
            values = self.read_group()
            taken.append((self.key, values))
            self._weight += self._group_bytes + TAKE_BYTES // 256
        self.key = None
        return taken
