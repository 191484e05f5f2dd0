#include "run_writer.h"
#include "crc32c.h"
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Whole, aligned writes of this size fill the page cache fastest (bench/micro, spill). */
#define WRITE_BYTES (256u << 10)
#define DRAIN_BYTES (1u << 20)

/* Marks thin out as a run grows, so that its index stays small at any size. */
#define MARK_SPACING_DIVISOR 4096
#define MAX_PAGES 32
#define MIN_MARKS_PER_PAGE 64

static fs_status fail(fs_run_writer *self, fs_status status) {
    if (status && !self->error.status)
        self->error = (fs_error){.status = status,
                                 .os_error = errno,
                                 .offset = self->flushed_bytes,
                                 .owner = self->options.owner};
    return self->error.status;
}

static uint64_t position(const fs_run_writer *self) {
    return self->flushed_bytes + self->out.bytes;
}

fs_status fs_run_writer_init(fs_run_writer *self, fs_run_options options) {
    *self = (fs_run_writer){.options = options, .fd = -1};
    uint8_t header[FS_RUN_HEADER_BYTES] = FS_RUN_MAGIC;
    fs_store32(header + 8, FS_RUN_VERSION);
    return fs_run_writer_append(self, (fs_slice){header, sizeof header});
}

static fs_status move_on(fs_run_writer *self) {
    return self->options.move ? self->options.move(self->options.owner, errno) : FS_IO;
}

fs_status fs_run_writer_open(fs_run_writer *self, const char *path) {
    self->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fail(self, self->fd < 0 ? move_on(self) : FS_OK);
}

/* Writes the first `bytes` of `out`. No block may be open. */
static fs_status flush(fs_run_writer *self, size_t bytes) {
    if (self->fd < 0 || !bytes)
        return FS_OK;
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(self->fd, self->out.data + done, bytes - done);
        if (written < 0) {
            fs_status status = errno == EINTR ? FS_OK : move_on(self);
            if (status)
                return status;
            continue;
        }
        done += (size_t)written;
        self->flushed_bytes += (size_t)written;
    }
    self->out.bytes -= bytes;
    memmove(self->out.data, self->out.data + bytes, self->out.bytes);
    return FS_OK;
}

static fs_status add_mark(fs_run_writer *self, uint32_t partition, fs_record first) {
    fs_slice group = fs_record_group(first, self->options.suffixed);
    size_t bytes = self->options.separators ? FS_MIN(group.bytes, FS_MAX_SEPARATOR_BYTES) : 0;
    fs_mark mark = {partition, (uint32_t)bytes, position(self), self->totals};
    self->last_mark_offset = mark.offset;
    self->mark_count++;
    if (fs_bytes_append(&self->marks, &mark, sizeof mark))
        return FS_NO_MEMORY;
    return fs_bytes_append(&self->marks, group.data, bytes);
}

static fs_status begin_block(fs_run_writer *self, uint32_t partition, fs_record first) {
    bool due = self->options.separators &&
               position(self) - self->last_mark_offset > position(self) / MARK_SPACING_DIVISOR;
    if (!self->mark_count || partition != self->partition || due)
        if (add_mark(self, partition, first))
            return FS_NO_MEMORY;
    self->partition = partition;
    self->block_start = self->out.bytes;
    return fs_bytes_append(&self->out, &(fs_block_header){0}, sizeof(fs_block_header));
}

static fs_status end_block(fs_run_writer *self) {
    if (!self->block_records)
        return FS_OK;
    uint8_t *block = self->out.data + self->block_start;
    fs_block_header header = {.records = self->block_records};
    size_t raw_bytes = self->out.bytes - self->block_start - sizeof header, bytes = raw_bytes;
    if (self->options.compress) {
        fs_status status =
            self->options.compress(self->options.owner, block + sizeof header, &bytes);
        if (status)
            return status;
    }
    uint32_t codec = bytes < raw_bytes ? self->options.codec : 0;
    header.stored_bytes = (uint32_t)bytes;
    header.raw_bytes = (uint32_t)raw_bytes;
    header.partition_and_codec = self->partition | codec << 24;
    memcpy(block, &header, sizeof header);
    fs_store32(block, fs_crc32c(block + 4, sizeof header - 4 + bytes));
    self->digest = (self->digest + fs_load32(block)) * 0x9E3779B97F4A7C15;
    self->out.bytes = self->block_start + sizeof header + bytes;
    self->block_records = 0;
    self->largest_block_bytes = FS_MAX(self->largest_block_bytes, raw_bytes);
    return flush(self, self->out.bytes / WRITE_BYTES * WRITE_BYTES);
}

/* Copies records into the open block until it is full. Returns how many, or 0 without memory. */
static size_t fill_block(fs_run_writer *self, const fs_record *records, size_t count) {
    fs_bytes out = self->out;
    fs_totals totals = self->totals;
    size_t full = self->block_start + FS_BLOCK_BYTES, taken = 0;
    while (taken < count && out.bytes < full) {
        fs_record record = records[taken++];
        if (fs_bytes_reserve(&out, FS_MAX_FRAME_BYTES + fs_record_bytes(record))) {
            taken = 0;
            break;
        }
        out.bytes = (size_t)(fs_record_put(out.data + out.bytes, record) - out.data);
        fs_totals_add(&totals, record);
    }
    self->out = out;
    self->totals = totals;
    self->block_records += (uint32_t)taken;
    return taken;
}

fs_status fs_run_writer_add(fs_run_writer *self, fs_batch batch) {
    if (self->error.status || (batch.partition != self->partition && fail(self, end_block(self))))
        return self->error.status;
    for (size_t done = 0; done < batch.count;) {
        if (!self->block_records &&
            fail(self, begin_block(self, batch.partition, batch.records[done])))
            break;
        size_t taken = fill_block(self, batch.records + done, batch.count - done);
        if (!taken)
            return fail(self, FS_NO_MEMORY);
        done += taken;
        if (self->out.bytes - self->block_start >= FS_BLOCK_BYTES && fail(self, end_block(self)))
            break;
    }
    return self->error.status;
}

static uint64_t progress(const fs_run_writer *self) {
    return self->totals.records + self->totals.key_bytes + self->totals.value_bytes;
}

fs_status fs_run_writer_drain(fs_run_writer *self, fs_source *source, bool *ended) {
    *ended = false;
    for (uint64_t stop = progress(self) + DRAIN_BYTES; progress(self) < stop;) {
        fs_batch batch;
        if (fs_source_next(source, &batch) && !self->error.status)
            self->error = source->error;
        *ended = !batch.count;
        if (*ended || fs_run_writer_add(self, batch))
            break;
    }
    return self->error.status;
}

static size_t mark_bytes_at(const fs_run_writer *self, size_t at) {
    return sizeof(fs_mark) + fs_load32(self->marks.data + at + offsetof(fs_mark, separator_bytes));
}

static fs_status write_index(fs_run_writer *self) {
    /* With separators, the directory doubles as a sample of the keys, so it has many pages. */
    size_t per_page = (self->mark_count + MAX_PAGES - 1) / MAX_PAGES;
    per_page = FS_MAX(per_page, self->options.separators ? 1 : MIN_MARKS_PER_PAGE);
    /* A first page of arbitrary length makes runs of like data sample different keys. */
    size_t count = self->options.separators ? 1 + (self->digest >> 32) % per_page : per_page;
    for (size_t begin = 0, end = 0; begin < self->marks.bytes; begin = end, count = per_page) {
        for (size_t i = 0; i < count && end < self->marks.bytes; i++)
            end += mark_bytes_at(self, end);
        const uint8_t *marks = self->marks.data + begin;
        fs_page page = {position(self), (uint32_t)(end - begin), fs_crc32c(marks, end - begin)};
        if (fs_bytes_append(&self->directory, &page, sizeof page) ||
            fs_bytes_append(&self->directory, marks, mark_bytes_at(self, begin)))
            return FS_NO_MEMORY;
        if (fs_run_writer_append(self, (fs_slice){marks, page.bytes}))
            break;
    }
    fs_bytes_free(&self->marks);
    return self->error.status;
}

fs_status fs_run_writer_finish(fs_run_writer *self) {
    if (self->error.status || fail(self, end_block(self)))
        return self->error.status;
    self->blocks_end = position(self);
    return fail(self, write_index(self));
}

fs_status fs_run_writer_append(fs_run_writer *self, fs_slice bytes) {
    if (self->error.status || fail(self, fs_bytes_append(&self->out, bytes.data, bytes.bytes)))
        return self->error.status;
    return fail(self, flush(self, self->out.bytes / WRITE_BYTES * WRITE_BYTES));
}

fs_status fs_run_writer_close(fs_run_writer *self) {
    uint64_t size = position(self);
    size_t size_offset = FS_RUN_HEADER_BYTES - sizeof size;
    if (!self->error.status && self->fd < 0)
        fs_store64(self->out.data + size_offset, size);
    if (self->error.status || self->fd < 0 || fail(self, flush(self, self->out.bytes)))
        return self->error.status;
    while (pwrite(self->fd, &size, sizeof size, (off_t)size_offset) != sizeof size)
        if (errno != EINTR && fail(self, move_on(self)))
            return self->error.status;
    int fd = self->fd;
    self->fd = -1;
    return fail(self, close(fd) ? FS_IO : FS_OK);
}

void fs_run_writer_free(fs_run_writer *self) {
    if (self->fd >= 0)
        close(self->fd);
    self->fd = -1;
    fs_bytes_free(&self->out);
    fs_bytes_free(&self->marks);
    fs_bytes_free(&self->directory);
}
