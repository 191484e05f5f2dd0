"""Finds the objects that a class and a dict describe just as a pickle would, but far sooner."""

from cpython.datetime cimport date, datetime, import_datetime
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject, PyObject_GenericGetDict
from cpython.sequence cimport PySequence_Fast_GET_ITEM

from fastshuffle._core.atoms cimport tag_of

from copyreg import dispatch_table
from types import SimpleNamespace

import_datetime()

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject *)

cdef enum:
    MAX_DEPTH = 8
    # Past this a pickle's fixed cost no longer matters, and it stores repeated strings once.
    MAX_BYTES = 16384
    PART_BYTES = 16

cdef tuple HOOKS = (
    "__new__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__",
    "__getnewargs_ex__", "__getattr__", "__getattribute__",
)


cdef dict plain_state(object value, dict known):
    """Return the attributes of `value`, or None if only a pickle would do. `known` is a cache."""
    cdef Py_ssize_t room = MAX_BYTES
    return state_of(value, known, &room, 0)


cdef bint pickles_plainly(object value) except -1:
    kind = type(value)
    if kind in dispatch_table:
        return False
    if kind is SimpleNamespace:
        return True
    if any([getattr(kind, hook, None) is not getattr(object, hook, None) for hook in HOOKS]):
        return False
    has_slots = any([vars(base).get("__slots__") for base in kind.__mro__])
    # A base written in C may keep more than the dict.
    is_bare = kind.__basicsize__ == type("Bare", (), {}).__basicsize__
    return is_bare and kind.__dictoffset__ and not has_slots


cdef dict state_of(object value, dict known, Py_ssize_t *room, int depth):
    is_plain = known.get(type(value))
    if is_plain is None:
        is_plain = known[type(value)] = pickles_plainly(value)
    if not is_plain:
        return None
    state = PyObject_GenericGetDict(value, NULL)
    return state if type(state) is dict and holds_trees(state, known, room, depth) else None


cdef bint holds_trees(dict items, dict known, Py_ssize_t *room, int depth) except -1:
    cdef Py_ssize_t position = 0
    cdef PyObject *name
    cdef PyObject *item
    while PyDict_Next(items, &position, &name, &item):
        if not is_tree(name, known, room, depth + 1) or not is_tree(item, known, room, depth + 1):
            return False
    return True


cdef bint is_tree(PyObject *borrowed, dict known, Py_ssize_t *room, int depth) except -1:
    """Whether it is small, and has no container twice, which only a pickle would keep as one."""
    cdef Py_ssize_t index = 0
    cdef bint is_shared = Py_REFCNT(borrowed) > 1
    part = <object>borrowed
    kind = type(part)
    room[0] -= PART_BYTES + (len(part) if kind is str or kind is bytes else 0)
    if room[0] < 0 or depth > MAX_DEPTH:
        return False
    if kind is str or kind is int or kind is float or kind is bool or part is None:
        return True
    if kind is bytes or kind is date or (kind is datetime and part.tzinfo is None):
        return True
    if kind is not list and kind is not dict and kind is not tuple and tag_of(part):
        return True
    if is_shared:
        return kind is tuple and not part
    if kind is list or kind is tuple:
        while index < len(part):
            if not is_tree(PySequence_Fast_GET_ITEM(part, index), known, room, depth + 1):
                return False
            index += 1
        return True
    if kind is dict:
        return holds_trees(part, known, room, depth)
    return state_of(part, known, room, depth) is not None
