cdef enum:
    # With more keys, sorting beats a dict of lists, which the garbage collector keeps visiting.
    MAX_TABLE_KEYS = 1 << 15
    FIRST_CHECK_RECORDS = 2
    MAX_CHECK_RECORDS = 2048


cdef inline Py_ssize_t next_check(Py_ssize_t records) noexcept:
    return records + min(max(records // 4, FIRST_CHECK_RECORDS), MAX_CHECK_RECORDS)


cdef inline bint has_earned_room(Py_ssize_t keys, Py_ssize_t hits) noexcept:
    """A map's table that has outgrown the cache costs more than it saves, unless keys repeat."""
    return keys < MAX_TABLE_KEYS + 2 * hits
