cdef Py_hash_t steady_hash(object key, bint any_tuple) except? -1
