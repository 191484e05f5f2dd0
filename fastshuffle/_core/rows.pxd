cdef object new_row()
