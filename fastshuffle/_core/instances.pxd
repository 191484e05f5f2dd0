cdef dict plain_state(object value, dict known)
