#include "spill.h"
#include <signal.h>
#include <time.h>

/* Less than this is sorted and written in about the time that starting a thread takes. */
#define THREAD_WORTHY_BYTES (32u << 10)

static void sort_and_write(fs_spill *self) {
    fs_sort_region(&self->region, &self->cancelled);
    for (bool ended = !self->writer; !ended && !self->cancelled;)
        if (fs_run_writer_drain(self->writer, self->source, &ended))
            return;
}

static void *run_thread(void *argument) {
    fs_spill *self = argument;
    sort_and_write(self);
    pthread_mutex_lock(&self->mutex);
    self->done = true;
    pthread_cond_signal(&self->finished);
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}

/* Signals must reach the caller's threads, which can act on them. */
static bool start_thread(fs_spill *self) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&self->thread, NULL, run_thread, self) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void fs_spill_start(fs_spill *self, fs_region region, fs_source *source, fs_run_writer *writer) {
    *self = (fs_spill){.region = region,
                       .source = source,
                       .writer = writer,
                       .process = getpid(),
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .finished = PTHREAD_COND_INITIALIZER};
    self->threaded = region.data_bytes >= THREAD_WORTHY_BYTES && start_thread(self);
    if (!self->threaded) {
        sort_and_write(self);
        self->done = true;
    }
}

bool fs_spill_wait(fs_spill *self, unsigned milliseconds) {
    if (self->done || !milliseconds)
        return self->done;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    long long nanoseconds = deadline.tv_nsec + milliseconds * 1000000LL;
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    pthread_mutex_lock(&self->mutex);
    if (!self->done)
        pthread_cond_timedwait(&self->finished, &self->mutex, &deadline);
    pthread_mutex_unlock(&self->mutex);
    return self->done;
}

void fs_spill_join(fs_spill *self) {
    if (!self->threaded || self->process != getpid())
        return;
    self->cancelled = true;
    pthread_join(self->thread, NULL);
    pthread_mutex_destroy(&self->mutex);
    pthread_cond_destroy(&self->finished);
    self->threaded = false;
}
