#include "merge.h"

/* From the top, a code holds the column counted down, its bytes, and how many of them are real.
 * Below all those, a key that equals its base has the number of its input. */
#define COLUMN_BYTES 6
#define COLUMN_SHIFT 51
#define LAST_COLUMN 8189                   /* Keys that differ only after this one always tie. */
#define ENDED (UINT64_MAX << COLUMN_SHIFT) /* Plus a number that makes it unique. */

typedef struct {
    fs_source *source;
    const fs_record *records;
    size_t next, count; /* In its batch. `count` is zero once the source has ended. */
    uint32_t partition;
    uint64_t codes[FS_BATCH_RECORDS]; /* Each from the record before. */
} input;

typedef struct {
    uint64_t code;
    input *input;
} node;

typedef struct {
    fs_source base;
    input *inputs;
    size_t input_count;
    node *heap;      /* From 1, of the inputs that are in `partition`; filled up with ENDED. */
    unsigned levels; /* Below the root. */
    uint32_t partition;
    bool started;
    fs_bytes last_key;
    fs_record records[FS_BATCH_RECORDS];
} merger;

static inline uint64_t code_at(fs_slice key, size_t column) {
    if (FS_UNLIKELY(column >= LAST_COLUMN))
        return UINT64_C(1) << COLUMN_SHIFT;
    size_t depth = column * COLUMN_BYTES;
    uint64_t value = fs_key_word(key, depth) >> 16 << 3 | FS_MIN(key.bytes - depth, COLUMN_BYTES);
    return (uint64_t)(LAST_COLUMN + 1 - column) << COLUMN_SHIFT | value;
}

/* The code of `key` from a base with which it shares `shared` bytes. */
static inline uint64_t code_of(fs_slice key, size_t shared, uint64_t number) {
    uint64_t code = code_at(key, (uint32_t)shared / COLUMN_BYTES);
    return code ^ ((code ^ number) & -(uint64_t)(shared == key.bytes));
}

/* Whether the key ends within the column of this code, so that an equal code is an equal key. */
static inline bool has_ended(uint64_t code) {
    return (code & 7) < COLUMN_BYTES && code >> COLUMN_SHIFT > 1;
}

/* Says whether `a` comes before `b`, and makes the other's code one from the winner. */
FS_ALWAYS_INLINE bool settle(const merger *self, node *a, node *b) {
    if (a->code != b->code || a->code >= ENDED)
        return a->code < b->code;
    if (has_ended(a->code)) {
        node *later = a->input < b->input ? b : a;
        later->code = (uint64_t)(later->input - self->inputs);
        return later == b;
    }
    fs_slice a_key = fs_record_key(a->input->records[a->input->next]);
    fs_slice b_key = fs_record_key(b->input->records[b->input->next]);
    size_t depth = (LAST_COLUMN + 1 - (a->code >> COLUMN_SHIFT)) * COLUMN_BYTES;
    size_t shared = fs_key_shared(a_key, b_key, depth);
    int order = fs_key_order(a_key, b_key, shared);
    bool a_wins = order ? order < 0 : a->input < b->input;
    node *loser = a_wins ? b : a;
    loser->code = code_of(a_wins ? b_key : a_key, shared, (uint64_t)(loser->input - self->inputs));
    return a_wins;
}

/* Returns which of `pair` comes first in bit 0, and in bit 1 whether `moving` is before it. */
static size_t settle_ties(const merger *self, node *pair, node *moving) {
    bool right = settle(self, &pair[1], &pair[0]);
    if (!settle(self, moving, &pair[right]))
        return right;
    pair[!right].code = FS_MAX(pair[!right].code, pair[right].code);
    return 2 + right;
}

/* Which way a record goes cannot be predicted, so only ties branch: one that has found its place
 * walks on through spare nodes, whose children have ended. */
static inline void replace_top(const merger *self, node *heap, unsigned levels, node moving) {
    size_t at = 1, spare = (size_t)2 << levels;
    node *spare_pair = heap + spare + 1, *pair = heap + 2;
    for (unsigned level = 0; level < levels; level++) {
        size_t right = pair[1].code < pair[0].code;
        uint64_t least = FS_MIN(pair[0].code, pair[1].code), stays = moving.code < least;
        if (FS_UNLIKELY((pair[0].code == pair[1].code) | (least == moving.code))) {
            node held = moving;
            size_t outcome = settle_ties(self, pair, &held);
            moving = held;
            right = outcome & 1;
            stays = outcome >> 1;
            least = pair[right].code;
        }
        uint64_t mask = -stays;
        uintptr_t rising = (uintptr_t)pair[right].input;
        heap[at].code = least ^ ((least ^ moving.code) & mask);
        heap[at].input = (input *)(rising ^ ((rising ^ (uintptr_t)moving.input) & mask));
        at = (size_t)(pair - heap) + right;
        uintptr_t below = (uintptr_t)(heap + 2 * at);
        pair = (node *)(below ^ ((below ^ (uintptr_t)spare_pair) & mask));
        at ^= (at ^ spare) & mask;
        moving.code &= ~mask;
    }
    heap[at] = moving;
}

static fs_status refill(merger *self, input *from) {
    fs_batch batch = {0};
    fs_status status = fs_source_pull(&self->base, from->source, &batch);
    from->records = batch.records;
    from->next = 0;
    from->count = batch.count;
    from->partition = batch.partition;
    uint64_t number = (uint64_t)(from - self->inputs);
    for (size_t i = 1; i < batch.count; i++) {
        fs_slice key = fs_record_key(batch.records[i]);
        size_t shared = fs_key_shared_by_neighbours(fs_record_key(batch.records[i - 1]), key);
        from->codes[i] = code_of(key, shared, number);
    }
    return status;
}

static bool is_in_partition(const merger *self, const input *from) {
    return from->count && from->partition == self->partition;
}

/* Fills the heap with the inputs at the lowest partition that any has left. */
static void begin_partition(merger *self) {
    input *end = self->inputs + self->input_count;
    size_t count = 0;
    for (input *from = self->inputs; from < end; from++) {
        if (from->count && (!count || from->partition < self->partition)) {
            self->partition = from->partition;
            count = 0;
        }
        count += is_in_partition(self, from);
    }
    /* It starts full of copies of a base below all keys, and each input replaces one. */
    self->levels = count ? 63 - (unsigned)__builtin_clzll(count) : 0;
    for (size_t at = 1; at <= ((size_t)2 << self->levels) + 2; at++)
        self->heap[at] = (node){at <= count ? at : ENDED + self->input_count + at, NULL};
    for (input *from = self->inputs; from < end; from++)
        if (is_in_partition(self, from))
            replace_top(self, self->heap, self->levels,
                        (node){code_at(fs_record_key(from->records[0]), 0), from});
}

/* Gives the top input, whose batch is used up, its next batch or takes it off the heap. */
static fs_status refill_top(merger *self) {
    input *from = self->heap[1].input;
    uint64_t number = (uint64_t)(from - self->inputs);
    fs_slice last = fs_record_key(from->records[from->count - 1]);
    self->last_key.bytes = 0;
    fs_status status = fs_bytes_append(&self->last_key, last.data, last.bytes);
    if (status || (status = refill(self, from)))
        return status;
    node moving = {ENDED + number, NULL};
    if (is_in_partition(self, from)) {
        fs_slice key = fs_record_key(from->records[0]);
        last.data = self->last_key.data;
        moving = (node){code_of(key, fs_key_shared(last, key, 0), number), from};
    }
    replace_top(self, self->heap, self->levels, moving);
    return FS_OK;
}

/* Stops at the end of any input's batch, since refilling it would move records given out. */
static size_t take_records(merger *self) {
    node *heap = self->heap;
    unsigned levels = self->levels;
    size_t count = 0;
    while (count < FS_BATCH_RECORDS) {
        input *from = heap[1].input;
        size_t next = from->next++;
        self->records[count++] = from->records[next++];
        if (next == from->count)
            break;
        replace_top(self, heap, levels, (node){from->codes[next], from});
    }
    return count;
}

static fs_status merger_next(fs_source *base, fs_batch *batch) {
    merger *self = (merger *)base;
    fs_status status = FS_OK;
    for (size_t i = 0; !self->started && !status && i < self->input_count; i++)
        status = refill(self, &self->inputs[i]);
    self->started = true;
    const node *top = &self->heap[1];
    if (top->input && top->input->next == top->input->count)
        status = refill_top(self);
    if (status)
        return status;
    if (!top->input)
        begin_partition(self);
    if (top->input)
        *batch = (fs_batch){self->records, take_records(self), self->partition};
    return FS_OK;
}

static void merger_release(fs_source *base) {
    merger *self = (merger *)base;
    free(self->inputs);
    free(self->heap);
    fs_bytes_free(&self->last_key);
}

fs_source *fs_merge_source(fs_source *const *inputs, size_t count) {
    merger *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->base.next = merger_next;
    self->base.release = merger_release;
    self->inputs = calloc(count + 1, sizeof *self->inputs);
    self->heap = calloc(2 * count + 5, sizeof *self->heap);
    if (!self->inputs || !self->heap) {
        fs_source_free(&self->base);
        return NULL;
    }
    for (self->input_count = 0; self->input_count < count; self->input_count++)
        self->inputs[self->input_count].source = inputs[self->input_count];
    return &self->base;
}
