# The C core as Cython sees it. The headers in csrc/ hold the contracts.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

cdef extern from "base.h" nogil:
    ctypedef bint c_bool "bool"

    enum:
        FS_MAX_RECORD_BYTES
        FS_MAX_PARTITIONS
        FS_PADDING

    ctypedef enum fs_status:
        FS_OK
        FS_IO
        FS_CORRUPT
        FS_CALLBACK
        FS_TOO_LARGE
        FS_UNSUPPORTED

    ctypedef struct fs_slice:
        const uint8_t *data
        size_t bytes

    ctypedef struct fs_record:
        const uint8_t *data
        uint32_t key_bytes
        uint32_t value_bytes

    ctypedef struct fs_bytes:
        uint8_t *data
        size_t bytes
        size_t capacity

    fs_status fs_bytes_reserve(fs_bytes *, size_t more)
    fs_status fs_bytes_append(fs_bytes *, const void *data, size_t bytes)
    void fs_bytes_free(fs_bytes *)
    bint fs_has_byte_below(const uint8_t *text, size_t bytes, uint8_t least)
    void fs_copy(uint8_t *to, const uint8_t *source, size_t bytes)
    uint64_t fs_load64(const uint8_t *)
    uint8_t *fs_varint_put(uint8_t *to, uint64_t value)
    const uint8_t *fs_varint_get(const uint8_t *start, const uint8_t *end, uint64_t *value)

cdef extern from "record.h" nogil:
    size_t fs_record_bytes(fs_record)
    fs_slice fs_record_key(fs_record)
    fs_slice fs_record_value(fs_record)
    fs_slice fs_record_group(fs_record, bint suffixed)
    bint fs_key_equal(fs_slice, fs_slice)
    uint8_t *fs_group_length_put(uint8_t *to, size_t group_bytes)

cdef extern from "stage.h" nogil:
    ctypedef struct fs_stage:
        fs_bytes bytes
        size_t committed_bytes
        size_t count
        fs_record *records
        uint32_t *partitions

    bint fs_stage_full(const fs_stage *)
    fs_status fs_stage_commit(fs_stage *, size_t key_bytes, uint32_t partition)
    void fs_stage_seal(fs_stage *)
    void fs_stage_clear(fs_stage *)

cdef extern from "value.h" nogil:
    enum:
        FS_MAX_SCALAR_BYTES
        FS_VALUE_INT
        FS_VALUE_BIG_INT
        FS_VALUE_NONE
        FS_VALUE_FALSE
        FS_VALUE_TRUE
        FS_VALUE_FLOAT
        FS_VALUE_STR
        FS_VALUE_BYTES
        FS_VALUE_TUPLE
        FS_VALUE_LIST
        FS_VALUE_DICT
        FS_VALUE_ROW
        FS_VALUE_DESC
        FS_VALUE_DATE
        FS_VALUE_DATETIME
        FS_VALUE_TIMEDELTA
        FS_VALUE_DECIMAL
        FS_VALUE_NAMED_TUPLE
        FS_VALUE_PICKLE
        FS_VALUE_STREAMED
        FS_VALUE_FLOAT_SUM
        FS_VALUE_MEAN
        FS_VALUE_RANKED
        FS_VALUE_ORIGINAL_KEY
        FS_VALUE_NANO_DATETIME
        FS_VALUE_NANO_TIMEDELTA
        FS_VALUE_INSTANCE, FS_VALUE_ZONED_DATETIME, FS_VALUE_UUID, FS_VALUE_NUMPY_SCALAR
        FS_VALUE_ENUM
        FS_VALUE_SHORT_ASCII

    uint8_t *fs_value_put_int(uint8_t *to, int64_t)
    uint8_t *fs_value_put_int_sum(uint8_t *to, int64_t)
    uint8_t *fs_value_put_float(uint8_t *to, double)
    uint8_t *fs_value_put_float_sum(uint8_t *to, double sum, double compensation)
    uint8_t *fs_value_put_mean(uint8_t *to, uint64_t count)
    int64_t fs_value_int(const uint8_t *, unsigned bytes)
    double fs_value_double(const uint8_t *)
    double fs_value_float_sum(const uint8_t *)
    fs_slice fs_value_payload(fs_slice)
    fs_slice fs_value_proper(fs_slice)
    fs_status fs_value_wrap(fs_bytes *out, size_t start, uint8_t tag)

cdef extern from "key.h" nogil:
    enum:
        FS_KEY_END
        FS_KEY_NONE
        FS_KEY_MINUS_INFINITY
        FS_KEY_HUGE_NEGATIVE
        FS_KEY_HUGE_POSITIVE
        FS_KEY_INFINITY
        FS_KEY_NAN
        FS_KEY_STR
        FS_KEY_BYTES
        FS_KEY_TUPLE
        FS_KEY_LIST
        FS_KEY_DATE
        FS_KEY_DATETIME
        FS_KEY_AWARE_DATETIME
        FS_KEY_TIME
        FS_KEY_AWARE_TIME
        FS_KEY_TIMEDELTA
        FS_KEY_UUID
        FS_KEY_FROZENSET
        FS_KEY_ENUM
        FS_KEY_DATACLASS
        FS_KEY_DESC
        FS_KEY_FRACTION

    uint8_t *fs_key_put_whole(uint8_t *to, uint64_t magnitude, uint64_t flip)
    uint8_t *fs_key_put_int(uint8_t *to, int64_t)
    uint8_t *fs_key_put_fraction(uint8_t *to, double fraction, bint inexact, uint64_t flip)
    uint8_t *fs_key_put_double(uint8_t *to, double)
    uint8_t *fs_key_put_attoseconds(uint8_t *to, uint64_t)
    bint fs_key_keeps_double(double)
    bint fs_key_is_whole(uint8_t tag)
    const uint8_t *fs_key_get_whole(const uint8_t *, uint64_t *magnitude, uint64_t *flip)
    double fs_key_get_fraction(const uint8_t *, uint64_t magnitude, uint64_t flip)
    fs_status fs_key_append_headed(fs_bytes *out, uint8_t tag, const uint8_t *text, size_t bytes)
    size_t fs_key_plain_ascii_bytes(const uint8_t *, const uint8_t *end)
    fs_status fs_key_get_string(const uint8_t **at, const uint8_t *end, fs_bytes *spare, fs_slice *)
    fs_status fs_key_reverse(fs_bytes *out, size_t start)

cdef extern from "source.h" nogil:
    enum:
        FS_BATCH_RECORDS

    ctypedef struct fs_error:
        fs_status status
        int os_error
        const char *reason
        uint64_t offset
        void *owner

    ctypedef struct fs_batch:
        const fs_record *records
        size_t count
        uint32_t partition

    ctypedef struct fs_totals:
        uint64_t records
        uint64_t key_bytes
        uint64_t value_bytes

    ctypedef struct fs_source:
        fs_status (*next)(fs_source *, fs_batch *) noexcept nogil
        void (*release)(fs_source *) noexcept nogil
        void *owner
        uint64_t records
        fs_error error

    fs_status fs_source_next(fs_source *, fs_batch *)
    void fs_source_free(fs_source *)

cdef extern from "crc32c.h" nogil:
    uint32_t fs_crc32c(const uint8_t *, size_t)
    uint32_t fs_crc32c_portable(const uint8_t *, size_t)

cdef extern from "merge.h" nogil:
    fs_source *fs_merge_source(fs_source **inputs, size_t count)

cdef extern from "range.h" nogil:
    fs_source *fs_range_source(fs_source *input, fs_slice low, fs_slice high)
    fs_totals fs_range_skipped(const fs_source *)

cdef extern from "census.h" nogil:
    enum:
        FS_CENSUS_HEAVIEST

    ctypedef struct fs_census_group:
        uint64_t records
        uint64_t bytes
        size_t key_bytes
        const uint8_t *key

    ctypedef struct fs_census:
        uint64_t groups
        const fs_census_group *heaviest

    fs_source *fs_census_source(fs_source *input, bint suffixed)
    const c_bool *fs_census_starts(const fs_source *)
    const fs_census *fs_census_of(const fs_source *)

cdef extern from "fold.h" nogil:
    ctypedef enum fs_fold:
        FS_FOLD_NONE
        FS_FOLD_SUM
        FS_FOLD_MIN
        FS_FOLD_MAX
        FS_FOLD_FIRST
        FS_FOLD_LAST

    ctypedef fs_status (*fs_fold_adder)(void *, fs_slice, fs_slice, fs_slice *) noexcept nogil
    fs_source *fs_fold_source(fs_source *input, fs_fold, bint suffixed, fs_fold_adder)

cdef extern from "run.h" nogil:
    const char *FS_RUN_MAGIC
    enum:
        FS_RUN_VERSION
        FS_MAX_SEPARATOR_BYTES
        FS_BLOCK_BYTES

    ctypedef struct fs_mark:
        uint32_t partition
        uint32_t separator_bytes
        uint64_t offset
        fs_totals before

    ctypedef struct fs_page:
        uint64_t offset
        uint32_t bytes
        uint32_t checksum

cdef extern from "segment.h" nogil:
    ctypedef struct fs_segment:
        const char *path
        fs_slice memory
        fs_status (*fetch)(void *, uint64_t, uint8_t *, size_t) noexcept nogil
        fs_status (*decompress)(void *, uint8_t, fs_slice, uint8_t *, size_t) noexcept nogil
        uint64_t begin
        uint64_t end
        uint64_t records
        size_t read_bytes

    fs_source *fs_segment_source(fs_segment)
    fs_status fs_segment_check(fs_source *)

cdef extern from "run_writer.h" nogil:
    ctypedef struct fs_run_options:
        void *owner
        fs_status (*compress)(void *, uint8_t *, size_t *) noexcept nogil
        uint8_t codec
        bint separators
        bint suffixed
        fs_status (*move)(void *, int) noexcept nogil

    ctypedef struct fs_run_writer:
        int fd
        fs_bytes out
        uint64_t flushed_bytes
        fs_totals totals
        size_t largest_block_bytes
        uint64_t digest
        uint64_t blocks_end
        fs_bytes directory
        fs_error error

    fs_status fs_run_writer_init(fs_run_writer *, fs_run_options)
    fs_status fs_run_writer_open(fs_run_writer *, const char *path)
    fs_status fs_run_writer_add(fs_run_writer *, fs_batch)
    fs_status fs_run_writer_drain(fs_run_writer *, fs_source *, c_bool *ended)
    fs_status fs_run_writer_finish(fs_run_writer *)
    fs_status fs_run_writer_append(fs_run_writer *, fs_slice)
    fs_status fs_run_writer_close(fs_run_writer *)
    void fs_run_writer_free(fs_run_writer *)

cdef extern from "kvbuffer.h" nogil:
    const uint32_t FS_PARTITION_BY_HASH

    ctypedef struct fs_region:
        uint8_t *data
        size_t data_bytes
        void *entries
        size_t count

    ctypedef struct fs_kvbuffer_options:
        size_t bytes
        double spill_percent
        double record_percent
        uint32_t partitions
        bint suffixed
        fs_fold fold

    ctypedef struct fs_kvbuffer:
        fs_kvbuffer_options options
        size_t ring_bytes
        size_t max_bytes
        fs_region open
        fs_region sealed
        bint has_sealed
        bint all_new
        uint64_t folded

    fs_record fs_region_record(const fs_region *, size_t index)
    size_t fs_region_seek(const fs_region *, uint32_t partition, fs_slice key)
    fs_totals fs_region_totals(const fs_region *, size_t end)
    fs_source *fs_region_source(const fs_region *, size_t begin, size_t end)

    fs_status fs_kvbuffer_init(fs_kvbuffer *, fs_kvbuffer_options)
    fs_status fs_kvbuffer_add(
        fs_kvbuffer *, const fs_record *, const uint32_t *partitions, size_t count, size_t *taken
    )
    uint32_t fs_kvbuffer_partition(const fs_kvbuffer *, fs_record, uint32_t partition)
    void fs_kvbuffer_seal(fs_kvbuffer *)
    void fs_kvbuffer_release(fs_kvbuffer *)
    void fs_kvbuffer_drop_table(fs_kvbuffer *)
    void fs_kvbuffer_free(fs_kvbuffer *)

cdef extern from "sums.h" nogil:
    ctypedef struct fs_sums:
        size_t max_bytes
        size_t used
        uint64_t rows
        uint64_t row_bytes

    ctypedef struct fs_integer_rows:
        pass

    ctypedef struct fs_sums_batch:
        fs_record *records
        size_t next_slot

    size_t fs_sums_add(fs_sums *, fs_integer_rows)
    size_t fs_sums_take(fs_sums *, fs_sums_batch *)
    void fs_sums_free(fs_sums *)

cdef extern from "spill.h" nogil:
    ctypedef struct fs_spill:
        pass

    void fs_spill_start(fs_spill *, fs_region, fs_source *, fs_run_writer *)
    bint fs_spill_wait(fs_spill *, unsigned milliseconds)
    void fs_spill_join(fs_spill *)
