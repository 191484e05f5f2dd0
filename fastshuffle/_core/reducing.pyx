"""The loop that calls a reducer or a combiner on each group."""

cimport cython
from cpython.datetime cimport date, datetime, import_datetime
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport uint32_t
from libc.stdlib cimport calloc

from fastshuffle._core.encoder cimport Encoder
from fastshuffle._core.formatter cimport Formatter
from fastshuffle._core.keys cimport put_key
from fastshuffle._core.native cimport *
from fastshuffle._core.reading cimport OBJECT_BYTES, TAKE_BYTES, Groups
from fastshuffle._core.scalars cimport *
from fastshuffle._core.sources cimport Source, raise_status

from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from functools import reduce
from reprlib import repr as shorten

from fastshuffle._core.streamed import Streamed
from fastshuffle.errors import RecordError

import_datetime()

cdef extern from "Python.h":
    bint PyGen_CheckExact(object)

cdef enum:
    MAX_DEPTH = 32
    FORMAT_RECORDS = 16384

cdef object END = object()
cdef object NOTHING = iter(())


@cython.final
cdef class Pairwise:
    """A combiner that folds a key's values with a function of two."""

    cdef object _function

    def __cinit__(self, function):
        self._function = function

    def __reduce__(self):
        return Pairwise, (self._function,)

    def __call__(self, key, values):
        return [(key, reduce(self._function, values))]


cdef object snapshot(object value, size_t *weight, int depth):
    """Return `value` as it is now: itself if it cannot change, or else a copy."""
    cdef Py_ssize_t index
    cdef list copied = None
    kind = type(value)
    weight[0] += OBJECT_BYTES
    if kind is str or kind is bytes:
        weight[0] += PyUnicode_GET_LENGTH(value) if kind is str else len(<bytes>value)
        return value
    if kind is int or kind is float or value is None or kind is bool:
        return value
    if kind is tuple and depth < MAX_DEPTH:
        for index in range(PyTuple_GET_SIZE(value)):
            item = snapshot(<object>PyTuple_GET_ITEM(value, index), weight, depth + 1)
            if item is not <object>PyTuple_GET_ITEM(value, index):
                copied = copied or list(value)
                copied[index] = item
        return value if copied is None else tuple(copied)
    if kind is list and depth < MAX_DEPTH:
        return [snapshot(item, weight, depth + 1) for item in <list>value]
    if isinstance(value, dict) and depth < MAX_DEPTH:
        result = {} if kind is dict else copy(value)
        for name, item in value.items():
            result[name] = snapshot(item, weight, depth + 1)
        return result
    if kind is datetime or kind is date:
        return value
    weight[0] += TAKE_BYTES // 16  # Its size is unknown.
    return value if isinstance(value, Streamed) else deepcopy(value)


cdef fs_status next_batch(fs_source *source, fs_batch *batch) noexcept with gil:
    cdef Reduction self = <Reduction>source.owner
    try:
        self._fill_stage()
    except BaseException as error:
        return self.fail(error)
    batch[0] = fs_batch(self._stage.records, self._stage.count, self.partition)
    return FS_OK


@cython.final
cdef class Reduction(Source):
    """What `function` gives for each group, captured as it is given.

    Read it as a source or with `take`. As a source, a combiner's pairs are records with their
    group's key, and a reducer's output is the values of records without keys.
    `on_partition(number)` is called before the first group of each partition.
    """

    cdef Groups _groups
    cdef Encoder _encoder
    cdef object _function, _outputs, _on_partition
    cdef bint _combining, _started, _calling
    cdef fs_stage _stage
    cdef fs_record _first  # Of the group being combined.
    cdef readonly uint32_t partition

    def __cinit__(
        self, Groups groups not None, function, Encoder encoder not None, *, bint combining=False,
        on_partition=None,
    ):
        self._groups, self._function, self._encoder = groups, function, encoder
        self._combining, self._on_partition, self._outputs = combining, on_partition, NOTHING
        self.adopt(<fs_source *>calloc(1, sizeof(fs_source)), None)
        self.c.next = next_batch

    def __dealloc__(self):
        fs_bytes_free(&self._stage.bytes)

    cdef str _role(self):
        return "combiner" if self._combining else "reducer"

    cdef object _call(self, key, values):
        given = self._function(key, *values) if self._groups._sides else self._function(key, values)
        if PyGen_CheckExact(given):
            return given
        if type(given) is not list:
            one_pair = type(given) is tuple and len(given) > 1 and given[0] is key
            one_record = one_pair or isinstance(given, (str, bytes, Mapping))
            if one_record or not isinstance(given, Iterable):
                raise RecordError(
                    f"a {self._role()} must yield its records or return a list of them, but it "
                    f"returned {shorten(given)}"
                )
        return iter(given)

    cdef object _next_output(self, bint may_change_partition):
        """The next output, or END when the input, or else the partition, is over."""
        cdef Groups groups = self._groups
        while (output := next(self._outputs, END)) is END:
            self._calling = False
            if not groups.peek():
                return END
            if groups._batch.partition != self.partition or not self._started:
                if not may_change_partition:
                    return END
                self.partition, self._started = groups._batch.partition, True
                if self._on_partition is not None:
                    self._on_partition(self.partition)
            self._outputs = NOTHING
            if self._combining:
                self._first = groups.copy_first()
            values = groups.read_group()
            self._calling = True
            self._outputs = self._call(groups.key, values)
        return output

    cdef int _add_note(self, error) except -1:
        if self._calling:
            error.add_note(f"in the {self._role()}, at the key {shorten(self._groups.key)}")
        return 0

    cdef int _stage_pair(self, object pair) except -1:
        cdef fs_bytes *out = &self._stage.bytes
        cdef fs_record first = self._first
        cdef size_t start = out.bytes
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise RecordError(f"a combiner must give (key, value) pairs, not {shorten(pair)}")
        key, value = pair
        if key is not self._groups.key:
            if self._encoder.raw:
                self._encoder.put(out, key)
            else:
                put_key(out, key, 0)
            given = fs_slice(out.data + start, out.bytes - start)
            if not fs_key_equal(given, fs_record_key(first)):
                raise RecordError(
                    f"the combiner turned the key {shorten(self._groups.key)} into "
                    f"{shorten(key)}; a combiner must give the key that it was given"
                )
            out.bytes = start
        put_slice(out, fs_slice(first.data, fs_record_bytes(first)))
        self._encoder.put(out, value)
        return raise_status(fs_stage_commit(&self._stage, first.key_bytes, 0))

    cdef int _fill_stage(self) except -1:
        fs_stage_clear(&self._stage)
        try:
            while not fs_stage_full(&self._stage):
                if (output := self._next_output(not self._stage.count)) is END:
                    break
                if self._combining:
                    self._stage_pair(output)
                else:
                    self._encoder.put(&self._stage.bytes, output)
                    raise_status(fs_stage_commit(&self._stage, 0, 0))
        except Exception as error:
            self._add_note(error)
            raise
        fs_stage_seal(&self._stage)
        return 0

    def take(self):
        """Return the next few outputs, all from `partition`; none at the end."""
        cdef size_t weight = 0
        taken = []
        try:
            while weight < TAKE_BYTES and len(taken) < FS_BATCH_RECORDS:
                if (output := self._next_output(not taken)) is END:
                    break
                taken.append(snapshot(output, &weight, 0))
        except Exception as error:
            self._add_note(error)
            raise
        self.c.records += len(taken)
        return taken

    def format(self, Formatter formatter not None):
        """Write some more outputs of `partition` as they are given. Return how many."""
        cdef size_t count = 0
        try:
            while count < FORMAT_RECORDS and (output := self._next_output(False)) is not END:
                formatter.line(output)
                count += 1
        except Exception as error:
            self._add_note(error)
            raise
        self.c.records += count
        return count
