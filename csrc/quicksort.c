#include "quicksort.h"
#include "quicksort_avx512.h"

#define MAX_SMALL_RANGE 64

typedef struct {
    size_t small_range; /* Up to this size a range is ranked, not split (bench/micro, sort). */
    void (*rank)(const fs_entry *entries, size_t count, uint8_t *ranks);
    size_t (*partition)(fs_entry *entries, size_t count, uint64_t pivot);
} steps;

bool fs_quicksort_portable;

static inline void swap(fs_entry *a, fs_entry *b) {
    fs_entry held = *a;
    *a = *b;
    *b = held;
}

static void rank(const fs_entry *entries, size_t count, uint8_t *ranks) {
    for (size_t i = 0; i < count; i++) {
        size_t below = 0;
        for (size_t j = 0; j < count; j++)
            below += entries[j].word < entries[i].word;
        ranks[i] = (uint8_t)below;
    }
}

/* Moves each entry straight to its rank: quadratic, but with no branch to mispredict. */
static void sort_small(const steps *with, fs_entry *entries, size_t count) {
    fs_entry sorted[MAX_SMALL_RANGE];
    uint8_t ranks[MAX_SMALL_RANGE], taken[MAX_SMALL_RANGE] = {0};
    with->rank(entries, count, ranks);
    for (size_t i = 0; i < count; i++)
        sorted[ranks[i] + taken[ranks[i]]++] = entries[i];
    memcpy(entries, sorted, count * sizeof *entries);
}

static void sift_down(fs_entry *heap, size_t at, size_t count) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child].word < heap[child + 1].word;
        if (heap[at].word >= heap[child].word)
            return;
        swap(&heap[at], &heap[child]);
    }
}

void fs_heapsort(fs_entry *entries, size_t count) {
    for (size_t at = count / 2; at-- > 0;)
        sift_down(entries, at, count);
    while (count-- > 1) {
        swap(&entries[0], &entries[count]);
        sift_down(entries, 0, count);
    }
}

static inline uint64_t median(uint64_t a, uint64_t b, uint64_t c) {
    uint64_t low = FS_MIN(a, b), high = FS_MAX(a, b), capped = FS_MIN(high, c);
    return FS_MAX(low, capped);
}

static inline uint64_t median_around(const fs_entry *middle, size_t step) {
    return median((middle - step)->word, middle->word, (middle + step)->word);
}

static uint64_t choose_pivot(const fs_entry *entries, size_t count) {
    const fs_entry *middle = entries + count / 2;
    size_t third = count / 3, ninth = count / 9;
    if (count < 64)
        return median_around(middle, third);
    return median(median_around(middle - third, ninth), median_around(middle, ninth),
                  median_around(middle + third, ninth));
}

/* Moves the entries below `pivot` to the front and counts them, without branching on words. */
static size_t partition(fs_entry *entries, size_t count, uint64_t pivot) {
    fs_entry first = entries[0], *boundary = entries;
#pragma GCC unroll 4
    for (size_t i = 1; i < count; i++) {
        bool below = entries[i].word < pivot;
        memmove(&entries[i - 1], boundary, sizeof *entries);
        memcpy(boundary, &entries[i], sizeof *entries);
        boundary += below;
    }
    entries[count - 1] = *boundary;
    *boundary = first;
    return (size_t)(boundary - entries) + (first.word < pivot);
}

/* No word in the range is below `floor`. */
static void sort_range(const steps *with, fs_entry *entries, size_t count, uint64_t floor,
                       unsigned splits_left, const atomic_bool *cancelled) {
    while (count > with->small_range) {
        if (atomic_load_explicit(cancelled, memory_order_relaxed))
            return;
        if (!splits_left--) {
            fs_heapsort(entries, count);
            return;
        }
        uint64_t pivot = choose_pivot(entries, count);
        if (pivot == floor) {
            /* The pivot is the least word, so all its copies are done in one pass. */
            size_t equal = pivot == UINT64_MAX ? count : with->partition(entries, count, ++floor);
            entries += equal;
            count -= equal;
            continue;
        }
        size_t below = with->partition(entries, count, pivot);
        if (below < count - below) {
            sort_range(with, entries, below, floor, splits_left, cancelled);
            entries += below;
            count -= below;
            floor = pivot;
        } else {
            sort_range(with, entries + below, count - below, pivot, splits_left, cancelled);
            count = below;
        }
    }
    sort_small(with, entries, count);
}

/* Finishes a range that only rises or only falls; costs a few comparisons otherwise. */
static bool sort_if_monotonic(fs_entry *entries, size_t count) {
    bool falling = entries[0].word > entries[count - 1].word;
    uint64_t flip = falling ? UINT64_MAX : 0;
    for (size_t i = 1; i < count; i++)
        if ((entries[i - 1].word ^ flip) > (entries[i].word ^ flip))
            return false;
    for (size_t i = 0; falling && i < count / 2; i++)
        swap(&entries[i], &entries[count - 1 - i]);
    return true;
}

static const steps *choose_steps(void) {
    static const steps portable = {16, rank, partition};
#ifdef __x86_64__
    static const steps avx512 = {FS_AVX512_SMALL_RANGE, fs_avx512_rank, fs_avx512_partition};
    if (__builtin_cpu_supports("avx512f") && !fs_quicksort_portable)
        return &avx512;
#endif
    return &portable;
}

void fs_quicksort(fs_entry *entries, size_t count, const atomic_bool *cancelled) {
    const steps *with = choose_steps();
    if (count < 2 || (count > with->small_range && sort_if_monotonic(entries, count)))
        return;
    sort_range(with, entries, count, 0, 3 * (64 - __builtin_clzll(count)), cancelled);
}
