#include "aggregate.h"
#include "line_key.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define NUMBER_BYTES 32

typedef enum {
    LONG_SUM,
    LONG_MAXIMUM,
    LONG_MINIMUM,
    DOUBLE_SUM,
    STRING_MAXIMUM,
    STRING_MINIMUM,
    UNIQUE_COUNT,
    HISTOGRAM,
    UNKNOWN,
} kind;

#define NAME(text) {(const uint8_t *)text, sizeof text - 1}
static const fs_slice NAMES[UNKNOWN] = {
    NAME("LongValueSum:"),   NAME("LongValueMax:"),   NAME("LongValueMin:"),
    NAME("DoubleValueSum:"), NAME("StringValueMax:"), NAME("StringValueMin:"),
    NAME("UniqValueCount:"), NAME("ValueHistogram:"),
};

/* So many `values` of a histogram occur `count` times each. */
typedef struct {
    int64_t count, values;
} bar;

typedef struct {
    fs_source base;
    fs_source *input;
    fs_aggregate_refuser refuse;
    bool final, ended;
    fs_batch batch;
    size_t next;
    fs_stage stage;
    /* The run of records that is being folded. */
    uint64_t records;
    uint32_t partition;
    fs_bytes head; /* A copy of its first record. */
    fs_record first;
    kind kind;
    int64_t whole;
    double real;
    fs_bytes text, bars;
    size_t merged_bars;
} aggregator;

static kind kind_of(fs_slice key) {
    kind found = 0;
    while (found < UNKNOWN && (key.bytes < NAMES[found].bytes ||
                               memcmp(key.data, NAMES[found].data, NAMES[found].bytes)))
        found++;
    return found;
}

/* A histogram's value may end in a tab and a count. */
static fs_streaming_pair value_and_count(fs_slice value) {
    for (size_t at = value.bytes; at--;)
        if (value.data[at] == '\t')
            return (fs_streaming_pair){{value.data, at},
                                       {value.data + at + 1, value.bytes - at - 1}};
    return (fs_streaming_pair){value, NAME("1")};
}

fs_status fs_aggregate_append_key(fs_bytes *out, size_t start, fs_streaming_pair pair) {
    if (fs_bytes_reserve(out, pair.key.bytes + pair.value.bytes + 2 + FS_MAX_GROUP_LENGTH_BYTES))
        return FS_NO_MEMORY;
    uint8_t *to = fs_line_text_put(out->data + out->bytes, pair.key, '\n', 0);
    size_t group_bytes = (size_t)(to - out->data) - start;
    kind type = kind_of(pair.key);
    if (type == HISTOGRAM)
        to = fs_line_text_put(to, value_and_count(pair.value).key, '\n', 0);
    else if (type == UNIQUE_COUNT)
        to = fs_line_text_put(to, pair.value, '\n', 0);
    out->bytes = (size_t)(fs_group_length_put(to, group_bytes) - out->data);
    return FS_OK;
}

static bool parse_long(fs_slice text, int64_t *number) {
    int sign = text.bytes && text.data[0] == '-' ? -1 : 1;
    size_t at = sign < 0 || (text.bytes && text.data[0] == '+');
    bool valid = at < text.bytes;
    for (*number = 0; valid && at < text.bytes; at++) {
        int digit = text.data[at] - '0';
        valid = digit >= 0 && digit <= 9 && !__builtin_mul_overflow(*number, 10, number) &&
                !__builtin_add_overflow(*number, sign * digit, number);
    }
    return valid;
}

/* `text` ends in a NUL, at `end`. Java allows blanks around the number, and a type letter. */
static bool parse_double(const char *text, const char *end, double *number) {
    char *rest;
    *number = strtod(text, &rest);
    if (rest == text)
        return false;
    rest += *rest && strchr("dDfF", *rest);
    return rest + strspn(rest, " \t") == end;
}

/* Writes what Java's Double.toString does: the fewest digits that read back the same. */
static int print_double(char *to, double number) {
    if (!isfinite(number))
        return sprintf(to, "%s", isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
    char text[NUMBER_BYTES];
    int decimals = 14;
    do
        snprintf(text, sizeof text, "%.*e", decimals, number);
    while (strtod(text, NULL) != number && ++decimals < 17);
    char *last = strchr(text, 'e');
    int exponent = atoi(last + 1);
    for (; decimals && last[-1] == '0'; last--)
        decimals--;
    if (exponent >= -3 && exponent < 7)
        return sprintf(to, "%.*f", FS_MAX(decimals - exponent, 1), number);
    return sprintf(to, "%.*sE%d", (int)(last - text) + !decimals, text, exponent);
}

/* Java compares UTF-16, where characters past U+FFFF come before those from U+E000 on. */
static int compare_strings(fs_slice a, fs_slice b) {
    size_t shared = fs_key_shared(a, b, 0);
    int order = fs_key_compare(a, b, shared);
    if (shared == FS_MIN(a.bytes, b.bytes))
        return order;
    uint8_t x = a.data[shared], y = b.data[shared];
    return FS_MIN(x, y) >= 0xEE && (x >= 0xF0) != (y >= 0xF0) ? -order : order;
}

static int compare_bars(const void *a, const void *b) {
    int64_t x = ((const bar *)a)->count, y = ((const bar *)b)->count;
    return (x > y) - (x < y);
}

static void merge_bars(aggregator *self) {
    bar *bars = (bar *)self->bars.data;
    size_t count = self->bars.bytes / sizeof(bar), last = 0;
    qsort(bars, count, sizeof(bar), compare_bars);
    for (size_t i = 1; i < count; i++)
        if (bars[i].count == bars[last].count)
            bars[last].values += bars[i].values;
        else
            bars[++last] = bars[i];
    self->merged_bars = last + 1;
    self->bars.bytes = self->merged_bars * sizeof(bar);
}

static int print_histogram(char *to, aggregator *self) {
    merge_bars(self);
    const bar *bars = (bar *)self->bars.data, *end = bars + self->merged_bars, *median = bars;
    double total = 0, squares = 0, values = (double)self->records;
    for (uint64_t below = 0; (below += (uint64_t)median->values) <= self->records / 2;)
        median++;
    for (const bar *each = bars; each < end; each++)
        total += (double)each->count * (double)each->values;
    double mean = total / values;
    /* One value at a time, and never fused, so that it rounds as under Hadoop. */
    for (const bar *each = bars; each < end; each++) {
        volatile double square = ((double)each->count - mean) * ((double)each->count - mean);
        for (int64_t i = 0; i < each->values; i++)
            squares += square;
    }
    int at = sprintf(to, "%" PRIu64 "\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t", self->records,
                     bars->count, median->count, end[-1].count);
    at += print_double(to + at, mean);
    to[at++] = '\t';
    return at + print_double(to + at, sqrt(squares / values));
}

static fs_status keep_text(aggregator *self, fs_slice text) {
    self->text.bytes = 0;
    return fs_bytes_append(&self->text, text.data, text.bytes);
}

static fs_status add_long(aggregator *self, fs_streaming_pair pair) {
    int64_t number;
    if (!parse_long(self->kind == HISTOGRAM ? value_and_count(pair.value).value : pair.value,
                    &number))
        return self->refuse(self->base.owner, "it needs a whole number of 64 bits", pair);
    if (self->kind == HISTOGRAM && self->final) {
        if (self->bars.bytes > 2 * (self->merged_bars + 64) * sizeof(bar))
            merge_bars(self);
        return fs_bytes_append(&self->bars, &(bar){number, 1}, sizeof(bar));
    }
    if (!self->records)
        self->whole = number;
    else if (self->kind == LONG_MAXIMUM)
        self->whole = FS_MAX(self->whole, number);
    else if (self->kind == LONG_MINIMUM)
        self->whole = FS_MIN(self->whole, number);
    else if (__builtin_add_overflow(self->whole, number, &self->whole))
        return self->refuse(self->base.owner, "the sum does not fit in 64 bits", pair);
    return FS_OK;
}

static fs_status add(aggregator *self, fs_streaming_pair pair) {
    if (self->kind == UNKNOWN)
        return self->refuse(self->base.owner, "its key does not start with a known type", pair);
    if (self->kind == UNIQUE_COUNT || (self->final && self->kind != HISTOGRAM))
        return FS_OK;
    if (self->kind == STRING_MAXIMUM || self->kind == STRING_MINIMUM) {
        fs_slice best = {self->text.data, self->text.bytes};
        bool wins = !self->records ||
                    (compare_strings(pair.value, best) > 0) == (self->kind == STRING_MAXIMUM);
        return wins ? keep_text(self, pair.value) : FS_OK;
    }
    if (self->kind != DOUBLE_SUM)
        return add_long(self, pair);
    if (keep_text(self, pair.value))
        return FS_NO_MEMORY;
    char *text = (char *)self->text.data;
    double number;
    text[self->text.bytes] = 0;
    if (!parse_double(text, text + self->text.bytes, &number))
        return self->refuse(self->base.owner, "it needs a number", pair);
    self->real += number;
    return FS_OK;
}

static fs_status begin_run(aggregator *self, fs_record record) {
    self->head.bytes = self->bars.bytes = self->merged_bars = 0;
    self->real = 0;
    self->partition = self->batch.partition;
    self->kind = kind_of(fs_streaming_unwrap(record).key);
    fs_status status = fs_bytes_append(&self->head, record.data, fs_record_bytes(record));
    self->first = (fs_record){self->head.data, record.key_bytes, record.value_bytes};
    return status;
}

static fs_status stage_combined(aggregator *self) {
    fs_streaming_pair pair = fs_streaming_unwrap(self->first);
    fs_bytes *out = &self->stage.bytes;
    char number[2 * NUMBER_BYTES];
    int bytes = 0;
    if (self->kind == HISTOGRAM) {
        pair.value = value_and_count(pair.value).key;
        bytes = sprintf(number, "\t%" PRId64, self->whole);
    } else if (self->kind == STRING_MAXIMUM || self->kind == STRING_MINIMUM) {
        pair.value = (fs_slice){self->text.data, self->text.bytes};
    } else if (self->kind != UNIQUE_COUNT) {
        pair.value.bytes = 0;
        bytes = self->kind == DOUBLE_SUM ? print_double(number, self->real)
                                         : sprintf(number, "%" PRId64, self->whole);
    }
    if (fs_bytes_append(out, self->first.data, self->first.key_bytes) ||
        fs_streaming_append_wrapped(out, pair) ||
        fs_bytes_append(out, number, FS_MIN((size_t)bytes, sizeof number)))
        return FS_NO_MEMORY;
    return fs_stage_commit(&self->stage, self->first.key_bytes, 0);
}

static fs_status stage_result(aggregator *self) {
    fs_streaming_pair pair = fs_streaming_unwrap(self->first);
    char report[6 * NUMBER_BYTES];
    if (self->kind == HISTOGRAM || self->kind == UNIQUE_COUNT) {
        int bytes = self->kind == HISTOGRAM ? print_histogram(report, self)
                                            : sprintf(report, "%" PRIu64, self->records);
        pair.value = (fs_slice){(uint8_t *)report, (size_t)bytes};
    }
    size_t name_bytes = NAMES[self->kind].bytes, id_bytes = pair.key.bytes - name_bytes;
    if (fs_bytes_append(&self->stage.bytes, pair.key.data + name_bytes, id_bytes) ||
        fs_bytes_append(&self->stage.bytes, pair.value.data, pair.value.bytes))
        return FS_NO_MEMORY;
    return fs_stage_commit(&self->stage, id_bytes, 0);
}

static fs_status aggregator_next(fs_source *base, fs_batch *batch) {
    aggregator *self = (aggregator *)base;
    fs_status status = FS_OK;
    fs_stage_clear(&self->stage);
    while (!status && !fs_stage_full(&self->stage)) {
        if (self->next == self->batch.count && !self->ended) {
            if ((status = fs_source_pull(base, self->input, &self->batch)))
                break;
            self->next = 0;
            self->ended = !self->batch.count;
        }
        bool moved_on = self->ended || self->batch.partition != self->partition;
        fs_record record = self->ended ? (fs_record){0} : self->batch.records[self->next];
        if (self->records &&
            (moved_on || !fs_key_equal(fs_record_group(record, self->final),
                                       fs_record_group(self->first, self->final)))) {
            status = self->final ? stage_result(self) : stage_combined(self);
            self->records = 0;
        } else if (self->ended || (moved_on && self->stage.count)) {
            break;
        } else if (self->records || !(status = begin_run(self, record))) {
            status = add(self, fs_streaming_unwrap(record));
            self->records++;
            self->next++;
        }
    }
    fs_stage_seal(&self->stage);
    *batch = (fs_batch){self->stage.records, self->stage.count, self->partition};
    return status;
}

static void aggregator_release(fs_source *base) {
    aggregator *self = (aggregator *)base;
    fs_bytes_free(&self->stage.bytes);
    fs_bytes_free(&self->head);
    fs_bytes_free(&self->text);
    fs_bytes_free(&self->bars);
}

fs_source *fs_aggregate_source(fs_source *input, bool final, fs_aggregate_refuser refuse) {
    aggregator *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->base.next = aggregator_next;
    self->base.release = aggregator_release;
    self->input = input;
    self->final = final;
    self->refuse = refuse;
    return &self->base;
}
