/* spill.h: the background thread that sorts a sealed region and writes it as a run.
 * Order: start, wait (any number), join. All from one thread. Between start and join the
 * region, source and writer belong to the spill. */
#ifndef FS_SPILL_H
#define FS_SPILL_H
#include "run_writer.h"
#include "sort.h"
#include <pthread.h>
#include <unistd.h>

typedef struct {
    fs_region region;
    fs_source *source;
    fs_run_writer *writer;
    atomic_bool cancelled, done;
    bool threaded;
    pid_t process; /* A forked child has a copy of this, but not the thread. */
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t finished;
} fs_spill;

/* Sorts `region`, then drains `source`, which reads it, into `writer`; both may be NULL.
 * A failure is left in the writer. A small region is done before this returns. */
void fs_spill_start(fs_spill *spill, fs_region region, fs_source *source, fs_run_writer *writer);

/* Returns whether the spill is done, after waiting for it at most this long. */
bool fs_spill_wait(fs_spill *spill, unsigned milliseconds);

/* Stops the spill if it is not done, and ends its thread. */
void fs_spill_join(fs_spill *spill);
#endif
