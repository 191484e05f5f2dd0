#include "segment.h"
#include "crc32c.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct {
    fs_source base;
    fs_segment segment;
    int fd;
    uint64_t offset; /* Of the next block, which is at `used` in `window`. */
    fs_bytes window, decompressed;
    size_t used;
    const uint8_t *next, *block_end;
    uint32_t block_records, partition;
    fs_record records[FS_BATCH_RECORDS];
} reader;

static fs_status corrupt(reader *self, const char *reason) {
    self->base.error.reason = reason;
    self->base.error.offset = self->offset;
    return FS_CORRUPT;
}

static void close_file(reader *self) {
    if (self->fd >= 0)
        close(self->fd);
    self->fd = -1;
}

/* Other threads may be merging too. Numbers are given out from the lowest, so a high one shows
 * that the process is running out of them. */
static bool is_scarce(int fd) {
    struct rlimit limit;
    return !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)fd >= limit.rlim_cur / 4 * 3;
}

static fs_status read_file(reader *self, uint64_t offset, uint8_t *to, size_t bytes) {
    bool opens = self->fd < 0;
    if (opens)
        self->fd = open(self->segment.path, O_RDONLY | O_CLOEXEC);
    while (self->fd >= 0 && bytes) {
        ssize_t got = pread(self->fd, to, bytes, (off_t)offset);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            break;
        if (got == 0)
            return corrupt(self, "the file is cut short");
        to += got;
        offset += (size_t)got;
        bytes -= (size_t)got;
    }
    self->base.error.os_error = errno;
    self->base.error.offset = offset;
    if (offset == self->segment.end || (opens && is_scarce(self->fd)))
        close_file(self);
    return bytes ? FS_IO : FS_OK;
}

static fs_status read_bytes(reader *self, uint64_t offset, uint8_t *to, size_t bytes) {
    fs_slice memory = self->segment.memory;
    if (self->segment.path)
        return read_file(self, offset, to, bytes);
    if (!memory.data)
        return self->segment.fetch(self->base.owner, offset, to, bytes);
    if (offset > memory.bytes || bytes > memory.bytes - offset)
        return corrupt(self, "the data is cut short");
    memcpy(to, memory.data + offset, bytes);
    return FS_OK;
}

/* Brings the `needed` bytes at `offset` into the window, and with them the next header. */
static fs_status load(reader *self, size_t needed) {
    fs_bytes *window = &self->window;
    size_t held = window->bytes - self->used;
    uint64_t left = self->segment.end - self->offset;
    if (needed <= held)
        return FS_OK;
    if (needed > left)
        return corrupt(self, "a block runs past its segment");
    if (held)
        memmove(window->data, window->data + self->used, held);
    window->bytes = held;
    self->used = 0;
    size_t wanted = FS_MAX(needed + sizeof(fs_block_header), self->segment.read_bytes);
    size_t more = FS_MIN(left, wanted) - held;
    if (fs_bytes_reserve(window, more))
        return FS_NO_MEMORY;
    window->bytes += more;
    return read_bytes(self, self->offset + held, window->data + held, more);
}

/* Loads and checks the next block, and steps past it. */
static fs_status take_block(reader *self, fs_block_header *header, fs_slice *stored) {
    fs_status status = load(self, sizeof *header);
    if (status)
        return status;
    memcpy(header, self->window.data + self->used, sizeof *header);
    if (header->stored_bytes > header->raw_bytes || header->raw_bytes > FS_MAX_BLOCK_BYTES)
        return corrupt(self, "a block states an impossible size");
    size_t bytes = sizeof *header + header->stored_bytes;
    if ((status = load(self, bytes)))
        return status;
    const uint8_t *block = self->window.data + self->used;
    if (fs_crc32c(block + 4, bytes - 4) != header->checksum)
        return corrupt(self, "a block fails its checksum");
    uint32_t partition = header->partition_and_codec & 0xFFFFFF;
    if (partition < self->partition || !header->records)
        return corrupt(self, "a block is out of place");
    *stored = (fs_slice){block + sizeof *header, header->stored_bytes};
    self->partition = partition;
    self->used += bytes;
    self->offset += bytes;
    return FS_OK;
}

static fs_status open_block(reader *self) {
    fs_block_header header;
    fs_slice raw;
    fs_status status = take_block(self, &header, &raw);
    if (status)
        return status;
    uint8_t codec = (uint8_t)(header.partition_and_codec >> 24);
    if (codec) {
        if (fs_bytes_reserve(&self->decompressed, header.raw_bytes))
            return FS_NO_MEMORY;
        if ((status = self->segment.decompress(self->base.owner, codec, raw,
                                               self->decompressed.data, header.raw_bytes)))
            return status;
        raw = (fs_slice){self->decompressed.data, header.raw_bytes};
    }
    self->next = raw.data;
    self->block_end = raw.data + raw.bytes;
    self->block_records = header.records;
    return FS_OK;
}

static void reader_release(fs_source *base) {
    reader *self = (reader *)base;
    close_file(self);
    fs_bytes_free(&self->window);
    fs_bytes_free(&self->decompressed);
}

static fs_status reach_end(reader *self, uint64_t records) {
    reader_release(&self->base);
    bool complete = records == self->segment.records;
    return complete ? FS_OK : corrupt(self, "the index states another record count");
}

fs_status fs_segment_check(fs_source *base) {
    reader *self = (reader *)base;
    fs_block_header header = {0};
    fs_slice stored;
    fs_status status = FS_OK;
    uint64_t records = 0;
    for (; !status && self->offset < self->segment.end; records += header.records)
        status = take_block(self, &header, &stored);
    base->error.owner = base->owner;
    return base->error.status = status ? status : reach_end(self, records);
}

static fs_status reader_next(fs_source *base, fs_batch *batch) {
    reader *self = (reader *)base;
    if (!self->block_records) {
        if (self->offset >= self->segment.end)
            return reach_end(self, base->records);
        fs_status status = open_block(self);
        if (status)
            return status;
    }
    size_t count = FS_MIN(self->block_records, FS_BATCH_RECORDS);
    const uint8_t *next = self->next, *end = self->block_end;
    for (size_t i = 0; i < count; i++) {
        fs_record record = fs_record_at(next);
        if (FS_UNLIKELY(!record.data || (ptrdiff_t)fs_record_bytes(record) > end - record.data))
            return corrupt(self, "a record runs past its block");
        next = record.data + fs_record_bytes(record);
        self->records[i] = record;
    }
    self->next = next;
    self->block_records -= (uint32_t)count;
    if (!self->block_records && next != end)
        return corrupt(self, "a block has bytes after its records");
    *batch = (fs_batch){self->records, count, self->partition};
    return FS_OK;
}

fs_source *fs_segment_source(fs_segment segment) {
    reader *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->base.next = reader_next;
    self->base.release = reader_release;
    self->segment = segment;
    self->offset = segment.begin;
    self->fd = -1;
    return &self->base;
}
