#include "pages.h"
#include "base.h"
#include <sys/mman.h>
#include <unistd.h>

#define SMALL_PAGE_BYTES 4096
#define HUGE_PAGE_BYTES (2u << 20)

/* Linux aligns a mapping for huge pages only if its size is a whole number of them. */
static size_t mapped_bytes(size_t bytes) {
    bytes += FS_GUARD_BYTES;
    return bytes < HUGE_PAGE_BYTES ? bytes : bytes + -bytes % HUGE_PAGE_BYTES;
}

void *fs_pages_new(size_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    uint8_t *pages = mmap(NULL, mapped_bytes(bytes), PROT_READ | PROT_WRITE, flags, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    FS_FORBID(pages + bytes, FS_GUARD_BYTES);
#ifdef MADV_HUGEPAGE
    /* Sorting and hashing jump about, and miss the TLB on small pages. */
    if (bytes >= HUGE_PAGE_BYTES)
        madvise(pages, bytes, MADV_HUGEPAGE);
#endif
    return pages;
}

void *fs_pages_for_table(size_t bytes) {
    volatile uint8_t *pages = fs_pages_new(bytes);
    for (size_t at = 0; pages && at < bytes; at += SMALL_PAGE_BYTES)
        pages[at] = 0;
    return (void *)pages;
}

void fs_pages_discard(void *begin, void *end) {
    uintptr_t mask = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
    uintptr_t first = ((uintptr_t)begin + mask) & ~mask, last = (uintptr_t)end & ~mask;
    if (first < last)
        madvise((void *)first, last - first, MADV_DONTNEED);
}

void fs_pages_free(void *pages, size_t bytes) {
    if (!pages)
        return;
    FS_ALLOW((uint8_t *)pages + bytes, FS_GUARD_BYTES);
    munmap(pages, mapped_bytes(bytes));
}
