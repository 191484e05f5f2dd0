"""Dates and times as counts of days or microseconds since 1970. Time zones are ignored."""

from cpython.datetime cimport (
    date_day, date_month, date_new, date_year, datetime_hour, datetime_microsecond,
    datetime_minute, datetime_new, datetime_second, import_datetime, time_hour, time_microsecond,
    time_minute, time_second, timedelta_days, timedelta_microseconds, timedelta_new,
    timedelta_seconds,
)

import_datetime()

cdef int64_t SECOND = 1_000_000
cdef int64_t DAY = 86_400 * SECOND
# Years are counted from March, which puts the leap day last. This is 1 March of year 0.
cdef int64_t FIRST_MARCH = -719_468


cdef inline int64_t days_to_march(int64_t year) noexcept:
    return 365 * year + year // 4 - year // 100 + year // 400


cdef inline int64_t days_to_month(int64_t months_from_march) noexcept:
    return (153 * months_from_march + 2) // 5


cdef int64_t days_of(object day) noexcept:
    cdef int month = date_month(day)
    cdef int64_t year = date_year(day) - (month < 3)
    return FIRST_MARCH + days_to_march(year) + days_to_month((month + 9) % 12) + date_day(day) - 1


cdef inline int64_t micros_of_clock(int64_t hour, int minute, int second, int micro) noexcept:
    return ((hour * 60 + minute) * 60 + second) * SECOND + micro


cdef int64_t micros_of_datetime(object moment) noexcept:
    return days_of(moment) * DAY + micros_of_clock(
        datetime_hour(moment),
        datetime_minute(moment),
        datetime_second(moment),
        datetime_microsecond(moment),
    )


cdef int64_t micros_of_time(object clock) noexcept:
    return micros_of_clock(
        time_hour(clock), time_minute(clock), time_second(clock), time_microsecond(clock)
    )


cdef object micros_of_timedelta(object span):
    cdef int64_t days = timedelta_days(span)
    cdef int64_t rest = timedelta_seconds(span) * SECOND + timedelta_microseconds(span)
    if abs(days) < 100_000_000:
        return days * DAY + rest
    return <object>days * DAY + rest  # The longest timedelta is past 64 bits.


cdef (int, int, int) calendar_of(int64_t days) except *:
    if not -719_162 <= days <= 2_932_896:
        raise OverflowError(f"day {days} from 1970 is outside the years 1 to 9999")
    days -= FIRST_MARCH
    cdef int64_t year = (days + 2) * 400 // 146_097
    year -= days_to_march(year) > days
    days -= days_to_march(year)
    cdef int64_t month = (5 * days + 2) // 153
    return year + (month > 9), (month + 2) % 12 + 1, days - days_to_month(month) + 1


cdef object date_of(int64_t days):
    cdef int year, month, day
    year, month, day = calendar_of(days)
    return date_new(year, month, day)


cdef object datetime_of(int64_t micros, object zone=None):
    cdef int year, month, day
    cdef int64_t days = micros // DAY - (micros % DAY < 0)
    year, month, day = calendar_of(days)
    micros -= days * DAY
    cdef int seconds = micros // SECOND
    return datetime_new(
        year, month, day, seconds // 3600, seconds // 60 % 60, seconds % 60, micros % SECOND, zone
    )


cdef object timedelta_of(object micros):
    cdef int64_t rest
    days, rest = divmod(micros, <object>DAY)
    return timedelta_new(days, rest // SECOND, rest % SECOND)
