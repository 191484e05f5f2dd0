/* pages.h: large zeroed buffers that cost memory only where they are touched. */
#ifndef FS_PAGES_H
#define FS_PAGES_H
#include "base.h"

/* Returns NULL if the system refuses. */
void *fs_pages_new(size_t bytes);

/* The same, but written to at once. A page that is first read faults twice, and the second fault
 * interrupts every other thread. */
void *fs_pages_for_table(size_t bytes);

void fs_pages_free(void *pages, size_t bytes); /* Accepts NULL. */

/* Gives the memory of the whole pages from `begin` to `end` back. They may be used again. */
void fs_pages_discard(void *begin, void *end);
#endif
