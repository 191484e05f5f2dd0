#include "quicksort.h"

/* Ranges up to this size are ranked, not split (bench/micro, sort). */
#define SMALL_RANGE 16

static inline void swap(fs_entry *a, fs_entry *b) {
    fs_entry held = *a;
    *a = *b;
    *b = held;
}

/* Moves each entry straight to its rank: quadratic, but with no branch to mispredict. */
static void sort_small(fs_entry *entries, size_t count) {
    fs_entry copy[SMALL_RANGE];
    uint8_t taken[SMALL_RANGE] = {0};
    memcpy(copy, entries, count * sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        size_t rank = 0;
        for (size_t j = 0; j < count; j++)
            rank += copy[j].word < copy[i].word;
        entries[rank + taken[rank]++] = copy[i];
    }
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
static void sort_range(fs_entry *entries, size_t count, uint64_t floor, unsigned splits_left,
                       const atomic_bool *cancelled) {
    while (count > SMALL_RANGE) {
        if (atomic_load_explicit(cancelled, memory_order_relaxed))
            return;
        if (!splits_left--) {
            fs_heapsort(entries, count);
            return;
        }
        uint64_t pivot = choose_pivot(entries, count);
        if (pivot == floor) {
            /* The pivot is the least word, so all its copies are done in one pass. */
            size_t equal = pivot == UINT64_MAX ? count : partition(entries, count, ++floor);
            entries += equal;
            count -= equal;
            continue;
        }
        size_t below = partition(entries, count, pivot);
        if (below < count - below) {
            sort_range(entries, below, floor, splits_left, cancelled);
            entries += below;
            count -= below;
            floor = pivot;
        } else {
            sort_range(entries + below, count - below, pivot, splits_left, cancelled);
            count = below;
        }
    }
    sort_small(entries, count);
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

void fs_quicksort(fs_entry *entries, size_t count, const atomic_bool *cancelled) {
    if (count < 2 || (count > SMALL_RANGE && sort_if_monotonic(entries, count)))
        return;
    sort_range(entries, count, 0, 3 * (64 - __builtin_clzll(count)), cancelled);
}
