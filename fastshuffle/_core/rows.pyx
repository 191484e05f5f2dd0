"""The dict that a CSV row is."""

from cpython.dict cimport PyDict_GetItemWithError, PyDict_SetItem
from cpython.object cimport PyObject

from sys import intern

cdef extern from *:
    """
    #if PY_VERSION_HEX < 0x030E0000
    #define fs_dict_untrack(dict) PyObject_GC_UnTrack(dict)
    #else
    #define fs_dict_untrack(dict) ((void)0)
    #endif
    """
    void fs_dict_untrack(object)


cpdef str fold(str name):
    """Return what all spellings of a field's name have in common."""
    return name.strip().casefold()


cdef dict _folded = {}


cdef str _fold_cached(str name):
    folded = _folded.get(name)
    if folded is None:
        if len(_folded) > 4096:
            _folded.clear()
        folded = _folded[name] = fold(name)
    return folded


cdef PyObject *_find(row, name) except? NULL:
    cdef PyObject *found = PyDict_GetItemWithError(row, name)
    if found != NULL or type(name) is not str:
        return found
    wanted = _fold_cached(name)
    for field in <dict>row:
        if type(field) is str and _fold_cached(field) == wanted:
            return PyDict_GetItemWithError(row, field)
    return NULL


cdef class Row(dict):
    """A dict that, failing an exact match, finds a field in another case or spacing."""

    def __missing__(self, name):
        cdef PyObject *found = _find(self, name)
        if found == NULL:
            error = KeyError(name)
            error.add_note(f"The row's fields are {list(self)}")
            raise error
        return <object>found

    def __contains__(self, name):
        return _find(self, name) != NULL

    def get(self, name, default=None, /):
        cdef PyObject *found = _find(self, name)
        return default if found == NULL else <object>found

    def copy(self):
        return Row(self)

    def __reduce__(self):
        return Row, (), None, None, iter(self.items())


cdef object new_row():
    """Before Python 3.14, the cycle collector need not see a dict until a container is put in."""
    row = Row.__new__(Row)
    fs_dict_untrack(row)
    return row


def make_rows(list names not None, list columns not None, Py_ssize_t count):
    """Return `count` rows, given a list of cells for each name."""
    cdef Py_ssize_t at, column
    if len(names) != len(columns) or any([len(<list?>cells) != count for cells in columns]):
        raise ValueError("the columns do not match their names, or each other")
    names = list(map(intern, names))  # A mapper's literals then match by identity.
    rows = []
    for at in range(count):
        row = new_row()
        for column in range(len(names)):
            PyDict_SetItem(row, names[column], (<list>columns[column])[at])
        rows.append(row)
    return rows
