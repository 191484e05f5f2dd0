cpdef int check_interrupts() except -1
