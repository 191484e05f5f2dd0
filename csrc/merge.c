#include "merge.h"

/* A word holds this many key bytes, then how many of them are real, or one more if the key goes
 * on. So equal words settle the comparison of short keys. */
#define WORD_KEY_BYTES 7

typedef struct {
    const fs_record *next, *end; /* What is left of its batch. Equal once the source has ended. */
    fs_source *source;
    uint32_t partition;
} input;

typedef struct {
    uint64_t word;
    input *input;
} node;

typedef struct {
    fs_source base;
    input *inputs;
    size_t input_count;
    node *heap; /* The inputs that are in `partition`. */
    size_t heap_count;
    uint32_t partition;
    size_t depth; /* All keys of the batches in the heap share this many bytes. */
    bool started;
    fs_record records[FS_BATCH_RECORDS];
} merger;

static inline uint64_t word_of(fs_record record, size_t depth) {
    uint64_t word = fs_key_word(fs_record_key(record), depth) & ~(uint64_t)0xFF;
    return word | FS_MIN(record.key_bytes - depth, WORD_KEY_BYTES + 1);
}

static bool tie_precedes(node a, node b, size_t depth) {
    int order = 0;
    if ((a.word & 0xFF) > WORD_KEY_BYTES)
        order = fs_key_compare(fs_record_key(*a.input->next), fs_record_key(*b.input->next),
                               depth + WORD_KEY_BYTES);
    return order ? order < 0 : a.input < b.input;
}

static inline bool precedes(node a, node b, size_t depth) {
    if (FS_UNLIKELY(a.word == b.word))
        return tie_precedes(a, b, depth);
    return a.word < b.word;
}

static inline void sift_down(node *heap, size_t count, size_t at, node moving, size_t depth) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count)
            child += precedes(heap[child + 1], heap[child], depth);
        if (precedes(moving, heap[child], depth))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static fs_status refill(merger *self, input *from) {
    fs_batch batch = {0};
    fs_status status = fs_source_pull(&self->base, from->source, &batch);
    from->next = from->end = batch.records;
    if (batch.count)
        from->end += batch.count;
    from->partition = batch.partition;
    return status;
}

/* Batches span few keys, so they often share a long prefix that words need not hold. */
static size_t shared_depth(const merger *self) {
    fs_slice shared = fs_record_key(*self->heap[0].input->next);
    for (size_t i = 0; i < self->heap_count; i++) {
        const input *from = self->heap[i].input;
        if (shared.bytes < 2)
            return 0; /* One byte is not worth visiting a wide heap for. */
        shared.bytes = fs_key_shared(shared, fs_record_key(from->next[0]), 0);
        shared.bytes = fs_key_shared(shared, fs_record_key(from->end[-1]), 0);
    }
    return shared.bytes;
}

static void load_words(merger *self) {
    for (size_t i = 0; i < self->heap_count; i++)
        self->heap[i].word = word_of(*self->heap[i].input->next, self->depth);
}

/* Fills the empty heap with the inputs at the lowest partition that any has left. */
static void begin_partition(merger *self) {
    for (input *from = self->inputs; from < self->inputs + self->input_count; from++) {
        if (from->next == from->end || (self->heap_count && from->partition > self->partition))
            continue;
        if (from->partition != self->partition)
            self->heap_count = 0;
        self->partition = from->partition;
        self->heap[self->heap_count++].input = from;
    }
    if (!self->heap_count)
        return;
    self->depth = shared_depth(self);
    load_words(self);
    for (size_t at = self->heap_count / 2; at-- > 0;)
        sift_down(self->heap, self->heap_count, at, self->heap[at], self->depth);
}

/* Gives the top input, whose batch is used up, its next batch or takes it off the heap. */
static fs_status replace_top(merger *self) {
    input *from = self->heap[0].input;
    fs_status status = refill(self, from);
    if (status)
        return status;
    if (from->next == from->end || from->partition != self->partition) {
        self->heap[0] = self->heap[--self->heap_count];
    } else {
        size_t depth = shared_depth(self);
        self->heap[0].word = word_of(*from->next, depth);
        if (depth != self->depth) {
            self->depth = depth;
            load_words(self);
        }
    }
    sift_down(self->heap, self->heap_count, 0, self->heap[0], self->depth);
    return FS_OK;
}

/* Stops at the end of any input's batch, since refilling it would move records given out. */
static size_t take_records(merger *self) {
    node *heap = self->heap;
    size_t heap_count = self->heap_count, depth = self->depth, count = 0;
    while (count < FS_BATCH_RECORDS) {
        input *from = heap[0].input;
        self->records[count++] = *from->next++;
        if (from->next == from->end)
            break;
        sift_down(heap, heap_count, 0, (node){word_of(*from->next, depth), from}, depth);
    }
    return count;
}

static fs_status merger_next(fs_source *base, fs_batch *batch) {
    merger *self = (merger *)base;
    fs_status status = FS_OK;
    for (size_t i = 0; !self->started && !status && i < self->input_count; i++)
        status = refill(self, &self->inputs[i]);
    self->started = true;
    if (self->heap_count && self->heap[0].input->next == self->heap[0].input->end)
        status = replace_top(self);
    if (status)
        return status;
    if (!self->heap_count)
        begin_partition(self);
    if (self->heap_count)
        *batch = (fs_batch){self->records, take_records(self), self->partition};
    return FS_OK;
}

static void merger_release(fs_source *base) {
    free(((merger *)base)->inputs);
    free(((merger *)base)->heap);
}

fs_source *fs_merge_source(fs_source *const *inputs, size_t count) {
    merger *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->base.next = merger_next;
    self->base.release = merger_release;
    self->inputs = calloc(count + 1, sizeof *self->inputs);
    self->heap = calloc(count + 1, sizeof *self->heap);
    if (!self->inputs || !self->heap) {
        fs_source_free(&self->base);
        return NULL;
    }
    for (self->input_count = 0; self->input_count < count; self->input_count++)
        self->inputs[self->input_count].source = inputs[self->input_count];
    return &self->base;
}
