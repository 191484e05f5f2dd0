# Dates and times as counts of days or microseconds since 1970.

from libc.stdint cimport int64_t

cdef int64_t days_of(object day) noexcept
cdef int64_t micros_of_datetime(object moment) noexcept
cdef int64_t micros_of_time(object clock) noexcept
cdef object micros_of_timedelta(object span)
cdef object date_of(int64_t days)
cdef object datetime_of(int64_t micros, object zone=*)
cdef object timedelta_of(object micros)
