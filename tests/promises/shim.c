/* Preloaded under a job, to spoil one of its calls. For glibc 2.35 on.
 * The plan is in the file that FAULT_PLAN names, so a job's processes count calls together.
 * Only files under the plan's folder, and allocations by fastshuffle's own modules, are counted. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITE = 1, READ = 2, ALLOCATE = 4, RUN_WRITE = 8 };
enum { FAIL_ONCE, FAIL_FROM_THEN_ON, SIGNAL_CALLER, SIGNAL_WORKER, FLIP, CUT };

typedef struct {
    atomic_long calls, strikes;
    long kinds, nth, action, detail, caller;
    char folder[512];
} plan_t;

static plan_t *plan;

#define REAL(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(&name) real;                                                             \
        real ? real : (real = dlsym(RTLD_NEXT, #name));                                            \
    })

__attribute__((constructor)) static void load_plan(void) {
    int fd = open(getenv("FAULT_PLAN"), O_RDWR);
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static bool armed(int kinds) {
    return plan && plan->kinds & kinds;
}

static bool is_due(void) {
    if (plan->action == SIGNAL_WORKER && getpid() == plan->caller)
        return false;
    long call = plan->calls++;
    bool due = call == plan->nth || (plan->action == FAIL_FROM_THEN_ON && call > plan->nth);
    plan->strikes += due;
    return due;
}

/* Counts a call, and says whether it must fail. */
static bool fails(void) {
    if (!is_due())
        return false;
    if (plan->action == SIGNAL_CALLER || plan->action == SIGNAL_WORKER) {
        kill(plan->action == SIGNAL_CALLER ? plan->caller : getpid(), plan->detail);
        return false;
    }
    errno = plan->detail;
    return true;
}

static bool is_inside(const char *path) {
    return !strncmp(path, plan->folder, strlen(plan->folder));
}

static bool path_fails(int kind, const char *path) {
    return armed(kind) && is_inside(path) && fails();
}

static const char *path_of(int fd, char path[static 1024]) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, path, 1023);
    path[size < 0 ? 0 : size] = 0;
    return path;
}

static bool file_fails(int kind, int fd) {
    return armed(kind) && path_fails(kind, path_of(fd, (char[1024]){0}));
}

static bool run_is_due(int fd) {
    if (!armed(RUN_WRITE))
        return false;
    char path[1024];
    const char *name = is_inside(path_of(fd, path)) ? strrchr(path, '/') : "";
    bool is_run = !strncmp(name, "/spill-", 7) || !strncmp(name, "/merge-", 7) ||
                  !strncmp(name, "/map-", 5) || !strncmp(name, "/values-", 8) ||
                  !strncmp(name, "/result-", 8) || !strncmp(name, "/items-", 7);
    return is_run && is_due();
}

/* `detail` says where, in 65536ths of the file. */
static void damage(int fd) {
    struct stat status;
    fstat(fd, &status);
    off_t at = status.st_size * plan->detail >> 16;
    int both = open(path_of(fd, (char[1024]){0}), O_RDWR);
    uint8_t byte;
    if (plan->action == CUT ? ftruncate(both, at) : pread(both, &byte, 1, at) != 1)
        abort();
    if (plan->action == FLIP && pwrite(both, &(uint8_t){byte ^ 1 << at % 8}, 1, at) != 1)
        abort();
    REAL(close)(both);
}

static bool is_for_writing(int flags) {
    return (flags & O_ACCMODE) != O_RDONLY;
}

int close(int fd) {
    bool written = armed(WRITE | RUN_WRITE) && is_for_writing(fcntl(fd, F_GETFL));
    if (written && run_is_due(fd))
        damage(fd);
    /* A network disk may report a failed write this late. */
    bool failed = written && plan->detail == EIO && file_fails(WRITE, fd);
    int status = REAL(close)(fd);
    return failed ? (errno = EIO, -1) : status;
}

/* Folders are opened to be removed, and nothing could make up for failing at that. */
static bool is_folder(const char *path) {
    struct stat status;
    return armed(READ) && !stat(path, &status) && S_ISDIR(status.st_mode);
}

#define OPEN(name)                                                                                 \
    int name(const char *path, int flags, ...) {                                                   \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        int mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, int) : 0;                          \
        va_end(rest);                                                                              \
        bool failed = !is_folder(path) && path_fails(is_for_writing(flags) ? WRITE : READ, path);  \
        return failed ? -1 : REAL(name)(path, flags, mode);                                        \
    }
OPEN(open)
OPEN(open64)

#define SPOILED(type, name, failed, parameters, arguments)                                         \
    type name parameters {                                                                         \
        return failed ? -1 : REAL(name) arguments;                                                 \
    }
SPOILED(ssize_t, write, file_fails(WRITE, fd), (int fd, const void *p, size_t n), (fd, p, n))
SPOILED(ssize_t, pwrite, file_fails(WRITE, fd), (int fd, const void *p, size_t n, off_t at),
        (fd, p, n, at))
SPOILED(ssize_t, pwrite64, file_fails(WRITE, fd), (int fd, const void *p, size_t n, off_t at),
        (fd, p, n, at))
SPOILED(ssize_t, copy_file_range, file_fails(WRITE, to),
        (int from, off_t *a, int to, off_t *b, size_t n, unsigned flags),
        (from, a, to, b, n, flags))
SPOILED(int, ftruncate64, file_fails(WRITE, fd), (int fd, off_t size), (fd, size))
SPOILED(int, mkdir, access(path, F_OK) && path_fails(WRITE, path), (const char *path, mode_t mode),
        (path, mode))
SPOILED(int, rename, path_fails(WRITE, to), (const char *from, const char *to), (from, to))
SPOILED(int, symlink, path_fails(WRITE, to), (const char *from, const char *to), (from, to))
SPOILED(ssize_t, read, file_fails(READ, fd), (int fd, void *p, size_t n), (fd, p, n))
SPOILED(ssize_t, pread, file_fails(READ, fd), (int fd, void *p, size_t n, off_t at), (fd, p, n, at))
SPOILED(ssize_t, pread64, file_fails(READ, fd), (int fd, void *p, size_t n, off_t at),
        (fd, p, n, at))

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void __libc_free(void *);

/* What our modules have allocated and not freed. */
#define BUCKETS 4096
#define DEPTH 16
static _Atomic(void *) held[BUCKETS][DEPTH];
atomic_long blocks_held;

static bool swap_held(void *block, void *old, void *new) {
    for (int i = 0; block && i < DEPTH; i++) {
        _Atomic(void *) *slot = &held[(uintptr_t)block / 16 % (BUCKETS - 3)][i];
        if (*slot == old && atomic_compare_exchange_strong(slot, &(void *){old}, new))
            return true;
    }
    return false;
}

static void *hold(void *block, bool ours) {
    if (ours)
        blocks_held += swap_held(block, NULL, block);
    return block;
}

static void let_go(void *block) {
    if (blocks_held)
        blocks_held -= swap_held(block, block, NULL);
}

static bool is_ours(void *caller) {
    struct dl_find_object found;
    if (!armed(ALLOCATE) || _dl_find_object(caller, &found))
        return false;
    return strstr(found.dlfo_link_map->l_name, "fastshuffle/_core/");
}
#define OURS is_ours(__builtin_return_address(0))

void *malloc(size_t size) {
    bool ours = OURS;
    return ours && fails() ? NULL : hold(__libc_malloc(size), ours);
}

void *calloc(size_t count, size_t size) {
    bool ours = OURS;
    return ours && fails() ? NULL : hold(__libc_calloc(count, size), ours);
}

void *realloc(void *block, size_t size) {
    bool ours = OURS;
    if (ours && fails())
        return NULL;
    let_go(block);
    return hold(__libc_realloc(block, size), ours);
}

void free(void *block) {
    let_go(block);
    __libc_free(block);
}

#define MMAP(name)                                                                                 \
    void *name(void *at, size_t size, int access, int flags, int fd, off_t offset) {               \
        bool ours = OURS;                                                                          \
        if (ours && fails())                                                                       \
            return MAP_FAILED;                                                                     \
        return hold(REAL(name)(at, size, access, flags, fd, offset), ours);                        \
    }
MMAP(mmap)
MMAP(mmap64)

int munmap(void *pages, size_t size) {
    let_go(pages);
    return REAL(munmap)(pages, size);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *),
                   void *argument) {
    return OURS && fails() ? EAGAIN : REAL(pthread_create)(thread, options, run, argument);
}
