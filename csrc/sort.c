#include "sort.h"

/* How far ahead records are requested from memory (bench/micro, sort). */
#define PREFETCH_ENTRIES 48
#define SAMPLE_KEYS 32

typedef struct {
    const uint8_t *data;
    const atomic_bool *cancelled;
} context;

typedef struct {
    fs_entry *entries;
    size_t count;
    size_t depth; /* Key bytes before this are known to tie, or are held in the words. */
} range;

static inline fs_slice key_of(const context *sort, fs_entry entry) {
    return fs_record_key(fs_record_at(sort->data + fs_entry_offset(entry)));
}

static inline size_t key_bytes_of(const context *sort, fs_entry entry) {
    size_t cached = entry.place & 0xFF;
    return cached < FS_LONG_KEY ? cached : key_of(sort, entry).bytes;
}

/* GCC takes a function that only prefetches for one with no effect, and drops calls to it. */
FS_ALWAYS_INLINE void prefetch_key(const context *sort, fs_entry entry, size_t depth) {
    const uint8_t *record = sort->data + fs_entry_offset(entry);
    __builtin_prefetch(record);
    size_t key_bytes = entry.place & 0xFF;
    __builtin_prefetch(record + depth + 2);
    __builtin_prefetch(record + depth + 2 + (key_bytes > FS_HALF_STEP_BYTES ? FS_STEP_BYTES : 8));
}

/* Keys that end within the tie are prefixes of the rest: puts them first, in final order.
 * Returns the rest. */
static range finish_ended_keys(const context *sort, range tie) {
    size_t ended = 0;
    for (size_t i = 0; i < tie.count; i++) {
        fs_entry entry = tie.entries[i];
        size_t key_bytes = key_bytes_of(sort, entry);
        if (key_bytes <= tie.depth) {
            /* Words step by 8, so lengths here differ by less than 256. */
            entry.word = (uint64_t)(key_bytes + 0xFF - tie.depth) << FS_OFFSET_BITS;
            entry.word |= fs_entry_offset(entry);
            tie.entries[i] = tie.entries[ended];
            tie.entries[ended++] = entry;
        }
    }
    fs_quicksort(tie.entries, ended, sort->cancelled);
    return (range){tie.entries + ended, tie.count - ended, tie.depth};
}

/* The prefix that every `step`th key shares. */
static size_t shared_prefix_bytes(const context *sort, range tie, size_t step) {
    fs_slice shared = key_of(sort, tie.entries[0]);
    for (size_t i = step; i < tie.count; i += step)
        prefetch_key(sort, tie.entries[i], tie.depth);
    for (size_t i = step; i < tie.count && shared.bytes > tie.depth; i += step)
        shared.bytes = fs_key_shared(shared, key_of(sort, tie.entries[i]), tie.depth);
    return shared.bytes;
}

/* Caches the eight bytes after the first `shared` of each key. Returns how many of those the keys
 * really share; if that is fewer, the words are of no use. Those to `tie.depth` are not checked. */
static size_t load_words(const context *sort, range tie, size_t shared) {
    fs_slice prefix = {key_of(sort, tie.entries[0]).data, shared};
    for (size_t i = 0; i < tie.count; i++) {
        if (i + PREFETCH_ENTRIES < tie.count)
            prefetch_key(sort, tie.entries[i + PREFETCH_ENTRIES], tie.depth);
        fs_slice key = key_of(sort, tie.entries[i]);
        size_t found = fs_key_shared(prefix, key, tie.depth);
        if (FS_UNLIKELY(found < prefix.bytes))
            prefix.bytes = found;
        tie.entries[i].word = fs_key_word(key, prefix.bytes);
    }
    return prefix.bytes;
}

/* Gives tied entries the next words that can tell them apart. Returns what is left to sort. */
static range deepen(const context *sort, range tie) {
    tie = finish_ended_keys(sort, tie);
    if (tie.count < 2)
        return tie;
    /* A sample nearly always finds the shared prefix, and spares a visit to every record. */
    size_t step = tie.count / SAMPLE_KEYS + 1, guess = shared_prefix_bytes(sort, tie, step);
    if (step == 1) {
        tie.depth = guess;
        if (key_bytes_of(sort, tie.entries[0]) == guess) /* Most often they are all one key. */
            return deepen(sort, tie);
    }
    if ((tie.depth = load_words(sort, tie, guess)) < guess)
        load_words(sort, tie, tie.depth);
    tie.depth += 8;
    return tie;
}

static void order_pair(const context *sort, fs_entry *pair, size_t depth) {
    fs_entry a = pair[0], b = pair[1];
    size_t a_bytes = key_bytes_of(sort, a), b_bytes = key_bytes_of(sort, b);
    int order = FS_MIN(a_bytes, b_bytes) <= depth
                    ? (a_bytes > b_bytes) - (a_bytes < b_bytes)
                    : fs_key_compare(key_of(sort, a), key_of(sort, b), depth);
    bool swapped = order ? order > 0 : a.place > b.place;
    pair[swapped] = a;
    pair[!swapped] = b;
}

/* Requests the records that breaking ties in entries [begin, end) will read. */
FS_ALWAYS_INLINE void prefetch_ties(const context *sort, range all, size_t begin, size_t end) {
    for (size_t i = begin; i < end; i++) {
        fs_entry entry = all.entries[i], next = all.entries[i + 1];
        if (entry.word == next.word && (entry.place & 0xFF) > all.depth) {
            prefetch_key(sort, entry, all.depth);
            prefetch_key(sort, next, all.depth);
        }
    }
}

static void sort_range(const context *sort, range all) {
    while (all.count > 1) {
        fs_quicksort(all.entries, all.count, sort->cancelled);
        /* A tie of more than half is left to this loop, which bounds the recursion. */
        range largest = {0};
        size_t prefetched = all.count > PREFETCH_ENTRIES ? 0 : all.count;
        for (size_t begin = 0, end; begin + 1 < all.count; begin = end) {
            end = begin + 1;
            while (end < all.count && all.entries[end].word == all.entries[begin].word)
                end++;
            if (end - begin == 1)
                continue;
            if (atomic_load_explicit(sort->cancelled, memory_order_relaxed))
                return;
            size_t horizon = FS_MIN(begin + 2 * PREFETCH_ENTRIES, all.count - 1);
            prefetch_ties(sort, all, FS_MAX(prefetched, begin), horizon);
            prefetched = FS_MAX(prefetched, horizon);

            range tie = {all.entries + begin, end - begin, all.depth};
            if (tie.count == 2)
                order_pair(sort, tie.entries, tie.depth);
            else if (tie.count > all.count / 2)
                largest = tie;
            else
                sort_range(sort, deepen(sort, tie));
        }
        if (!largest.count)
            return;
        all = deepen(sort, largest);
    }
}

void fs_sort_region(fs_region *region, const atomic_bool *cancelled) {
    context sort = {region->data, cancelled};
    sort_range(&sort, (range){region->entries, region->count, 8 - region->partition_bytes});
}
