#include "fold.h"
#include "stage.h"
#include <math.h>

typedef struct {
    bool is_float;
    __int128 whole;
    double sum, compensation;
} number;

static bool read_number(fs_slice value, number *out) {
    *out = (number){0};
    uint8_t tag = value.bytes ? value.data[0] : FS_VALUE_NONE;
    if (tag <= FS_VALUE_INT + 8 && value.bytes == 1u + tag) {
        out->whole = fs_value_int(value.data + 1, tag);
    } else if (tag == FS_VALUE_FLOAT_SUM && value.bytes == 17) {
        out->is_float = true;
        out->sum = fs_value_double(value.data + 1);
        out->compensation = fs_value_double(value.data + 9);
    } else if (tag == FS_VALUE_FLOAT && value.bytes == 9) {
        out->is_float = true;
        out->sum = fs_value_double(value.data + 1);
    } else if (tag == FS_VALUE_BIG_INT && value.bytes > 2 && value.bytes <= 18) {
        out->whole = fs_value_wide_int((fs_slice){value.data + 2, value.bytes - 2});
    } else {
        return false;
    }
    return true;
}

static void make_float(number *value) {
    if (value->is_float)
        return;
    value->sum = (double)value->whole;
    if (fabs(value->sum) < 0x1p126)
        value->compensation = (double)(value->whole - (__int128)value->sum);
}

/* Returns the end of the sum, or NULL if it is not of numbers that fit. */
static uint8_t *put_sum(uint8_t *to, fs_slice earlier, fs_slice later) {
    number a, b;
    if (!read_number(earlier, &a) || !read_number(later, &b))
        return NULL;
    if (a.is_float || b.is_float) {
        make_float(&a);
        make_float(&b);
        /* Knuth's two-sum: `lost` is exactly what rounding took from `sum`. */
        double sum = a.sum + b.sum, part = sum - a.sum;
        double lost = (a.sum - (sum - part)) + (b.sum - part);
        return fs_value_put_float_sum(to, sum,
                                      isfinite(lost) ? a.compensation + b.compensation + lost : 0);
    }
    __int128 sum;
    if (__builtin_add_overflow(a.whole, b.whole, &sum))
        return NULL;
    if (sum == (int64_t)sum && earlier.data[0] != FS_VALUE_BIG_INT)
        return fs_value_put_int_sum(to, (int64_t)sum);
    return fs_value_put_wide_int(to, sum);
}

static bool is_mean(fs_slice value) {
    return value.bytes > 9 && value.data[0] == FS_VALUE_MEAN;
}

static fs_slice add(fs_slice earlier, fs_slice later, uint8_t *spare) {
    uint8_t *end = spare;
    if (is_mean(earlier) && is_mean(later)) {
        end = fs_value_put_mean(end, fs_load64(earlier.data + 1) + fs_load64(later.data + 1));
        earlier = (fs_slice){earlier.data + 9, earlier.bytes - 9};
        later = (fs_slice){later.data + 9, later.bytes - 9};
    }
    end = put_sum(end, earlier, later);
    return end ? (fs_slice){spare, (size_t)(end - spare)} : (fs_slice){0};
}

static fs_slice rank_of(fs_slice value) {
    bool ranked = value.bytes && value.data[0] == FS_VALUE_RANKED;
    return ranked ? fs_value_payload(value) : (fs_slice){0};
}

static fs_slice pick(fs_fold fold, fs_slice earlier, fs_slice later) {
    fs_slice held = rank_of(earlier), offered = rank_of(later);
    if (!held.data || !offered.data)
        return (fs_slice){0};
    int order = fs_key_compare(offered, held, 0);
    return (fold == FS_FOLD_MIN ? order < 0 : order > 0) ? later : earlier;
}

fs_slice fs_fold_values(fs_fold fold, fs_slice earlier, fs_slice later,
                        uint8_t spare[2 * FS_MAX_SCALAR_BYTES]) {
    switch (fold) {
    case FS_FOLD_SUM:
        return add(earlier, later, spare);
    case FS_FOLD_MIN:
    case FS_FOLD_MAX:
        return pick(fold, earlier, later);
    case FS_FOLD_LAST:
        return later;
    default:
        return earlier;
    }
}

/* The group being folded is the stage's uncommitted record. */
typedef struct {
    fs_source base;
    fs_source *input;
    fs_fold fold;
    bool suffixed;
    fs_fold_adder adder;
    fs_batch batch;
    size_t next;
    bool open, input_ended;
    uint32_t key_bytes, partition;
    fs_stage stage;
} folder;

static fs_record open_record(const folder *self) {
    const fs_stage *stage = &self->stage;
    size_t bytes = stage->bytes.bytes - stage->committed_bytes;
    return (fs_record){stage->bytes.data + stage->committed_bytes, self->key_bytes,
                       (uint32_t)(bytes - self->key_bytes)};
}

static fs_status fold_into_open(folder *self, fs_record record) {
    fs_slice earlier = fs_value_proper(fs_record_value(open_record(self)));
    fs_slice later = fs_value_proper(fs_record_value(record));
    if (fs_fold_small_sum(self->fold, earlier, later))
        return FS_OK;
    uint8_t spare[2 * FS_MAX_SCALAR_BYTES];
    fs_slice result = fs_fold_values(self->fold, earlier, later, spare);
    fs_status status = result.data ? FS_OK : self->adder(self->base.owner, earlier, later, &result);
    if (status || result.data == earlier.data)
        return status;
    self->stage.bytes.bytes -= earlier.bytes;
    return fs_bytes_append(&self->stage.bytes, result.data, result.bytes);
}

/* Folds the batch's next records into the open group, as long as they have its `key`. */
static inline fs_status fold_group(folder *self, fs_slice key) {
    fs_status status = FS_OK;
    while (!status && self->next < self->batch.count &&
           fs_key_equal(key, fs_record_group(self->batch.records[self->next], self->suffixed)))
        status = fold_into_open(self, self->batch.records[self->next++]);
    return status;
}

/* Folds until the stage is full, the partition changes or the input ends. */
static fs_status fill_stage(folder *self) {
    fs_stage *stage = &self->stage;
    fs_status status = FS_OK;
    while (!status && !self->input_ended) {
        if (self->next == self->batch.count) {
            self->next = 0;
            if ((status = fs_source_pull(&self->base, self->input, &self->batch)))
                break;
            self->input_ended = !self->batch.count;
        }
        bool same_partition = self->batch.count && self->batch.partition == self->partition;
        if (self->open) {
            if (same_partition && !self->next) {
                fs_slice key = fs_record_group(self->batch.records[0], self->suffixed);
                if (fs_key_equal(key, fs_record_group(open_record(self), self->suffixed))) {
                    status = fold_group(self, key);
                    continue;
                }
            }
            self->open = false;
            status = fs_stage_commit(stage, self->key_bytes, self->partition);
            if (status || !same_partition || fs_stage_full(stage))
                break;
        }
        if (self->input_ended)
            break;
        fs_record record = self->batch.records[self->next++];
        self->open = true;
        self->key_bytes = record.key_bytes;
        self->partition = self->batch.partition;
        if (!(status = fs_bytes_append(&stage->bytes, record.data, fs_record_bytes(record))))
            status = fold_group(self, fs_record_group(record, self->suffixed));
    }
    return status;
}

static fs_status folder_next(fs_source *base, fs_batch *batch) {
    folder *self = (folder *)base;
    fs_stage_clear(&self->stage);
    fs_status status = fill_stage(self);
    fs_stage_seal(&self->stage);
    *batch = (fs_batch){self->stage.records, self->stage.count, self->partition};
    return status;
}

static void folder_release(fs_source *base) {
    fs_bytes_free(&((folder *)base)->stage.bytes);
}

fs_source *fs_fold_source(fs_source *input, fs_fold fold, bool suffixed, fs_fold_adder adder) {
    folder *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->base.next = folder_next;
    self->base.release = folder_release;
    self->input = input;
    self->fold = fold;
    self->suffixed = suffixed;
    self->adder = adder;
    return &self->base;
}
