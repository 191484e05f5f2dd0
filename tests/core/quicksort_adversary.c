/* Makes an input on which every pivot is poor, sorts it, and prints how often the heapsort ran.
 * Build with -finstrument-functions. Exits with 1 if the result is wrong. */
#include "quicksort.c"
#include <stdio.h>

#define COUNT 5000
#define UNDECIDED (1ull << 32)
#define UNTRACED __attribute__((no_instrument_function))

static fs_entry input[COUNT], entries[COUNT];
static unsigned heapsorts;

UNTRACED void __cyg_profile_func_enter(void *function, void *caller) {
    heapsorts += function == (void *)fs_heapsort;
}

UNTRACED void __cyg_profile_func_exit(void *function, void *caller) {}

/* Follows the sort, and makes each word that would be a pivot the least of those undecided. */
static void make_input(void) {
    for (size_t i = 0; i < COUNT; i++)
        input[i] = entries[i] = (fs_entry){.word = UNDECIDED + i * 2741 % COUNT, .place = i};
    uint64_t decided = 0, pivot;
    for (size_t begin = 0; begin < COUNT / 2;) {
        while ((pivot = choose_pivot(entries + begin, COUNT - begin)) >= UNDECIDED)
            for (size_t i = begin; i < COUNT; i++)
                if (entries[i].word == pivot)
                    input[entries[i].place].word = entries[i].word = ++decided;
        size_t below = partition(entries + begin, COUNT - begin, pivot);
        begin += below ? below : partition(entries + begin, COUNT - begin, pivot + 1);
    }
}

int main(void) {
    atomic_bool cancelled = false;
    fs_quicksort_portable = true;
    make_input();
    memcpy(entries, input, sizeof input);
    fs_quicksort(entries, COUNT, &cancelled);
    for (size_t i = 0; i < COUNT; i++)
        if (input[entries[i].place].word != entries[i].word ||
            (i && entries[i - 1].word >= entries[i].word))
            return 1;
    printf("%u\n", heapsorts);
    return 0;
}
