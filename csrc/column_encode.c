#include "column_encode.h"
#include "key.h"
#include "partition.h"
#include "utf8.h"

#define MICROS_IN_DAY INT64_C(86400000000)
#define FIRST_DAY (-719162) /* Of the years 1 to 9999, which Python's dates span. */
#define END_DAY 2932897

static fs_status load_ucs4(const uint8_t *from, size_t width, fs_bytes *spare, fs_slice *text) {
    spare->bytes = 0;
    if (fs_bytes_reserve(spare, width))
        return FS_NO_MEMORY;
    while (width && !fs_load32(from + width - 4))
        width -= 4;
    uint8_t *to = spare->data;
    for (size_t at = 0; at < width; at += 4) {
        uint32_t code = fs_load32(from + at);
        if (code > 0x10FFFF)
            return FS_UNSUPPORTED;
        to = fs_utf8_put(to, code);
    }
    *text = (fs_slice){spare->data, (size_t)(to - spare->data)};
    return FS_OK;
}

static fs_status load_string(const fs_column *column, size_t row, fs_bytes *spare, fs_cell *cell) {
    const uint8_t *fixed = column->data + row * column->width;
    if (column->kind == FS_COLUMN_UCS4) {
        cell->kind = FS_COLUMN_TEXT;
        return load_ucs4(fixed, column->width, spare, &cell->string);
    }
    if (column->kind == FS_COLUMN_PADDED_BYTES) {
        cell->kind = FS_COLUMN_BYTES;
        cell->string = (fs_slice){fixed, column->width};
        while (cell->string.bytes && !fixed[cell->string.bytes - 1])
            cell->string.bytes--;
        return FS_OK;
    }
    size_t begin = (size_t)column->offsets[row], end = (size_t)column->offsets[row + 1];
    if (begin > end || end > column->data_bytes)
        return FS_UNSUPPORTED;
    cell->string = (fs_slice){column->data + begin, end - begin};
    return FS_OK;
}

FS_ALWAYS_INLINE fs_status load(const fs_column *column, size_t row, fs_bytes *spare,
                                fs_cell *cell) {
    *cell = (fs_cell){.kind = column->kind};
    if (column->missing && column->missing[row]) {
        cell->kind = FS_COLUMN_NONE;
        return FS_OK;
    }
    if (column->kind >= FS_COLUMN_TEXT) {
        if (column->kind == FS_COLUMN_CELLS) {
            memcpy(cell, column->data + row * column->width, sizeof *cell);
            return FS_OK;
        }
        fs_cell string = *cell; /* A copy, so that `cell` can stay in registers. */
        fs_status status = load_string(column, row, spare, &string);
        *cell = string;
        return status;
    }
    cell->whole = (int64_t)fs_load64(column->data + 8 * row);
    if (FS_LIKELY(column->kind == FS_COLUMN_INT))
        return FS_OK;
    cell->real = fs_value_double(column->data + 8 * row);
    if (column->kind == FS_COLUMN_UINT && cell->whole >= 0)
        cell->kind = FS_COLUMN_INT;
    if (column->kind != FS_COLUMN_DATE && column->kind != FS_COLUMN_DATETIME)
        return FS_OK;
    int64_t day = column->kind == FS_COLUMN_DATE ? 1 : MICROS_IN_DAY;
    return cell->whole >= FIRST_DAY * day && cell->whole < END_DAY * day ? FS_OK : FS_UNSUPPORTED;
}

static uint8_t *put_time_key(uint8_t *to, fs_column_kind kind, int64_t count) {
    bool is_span = kind == FS_COLUMN_TIMEDELTA || kind == FS_COLUMN_NANO_TIMEDELTA;
    *to++ = kind == FS_COLUMN_DATE ? FS_KEY_DATE : is_span ? FS_KEY_TIMEDELTA : FS_KEY_DATETIME;
    if (kind < FS_COLUMN_NANO_DATETIME)
        return fs_key_put_int(to, count);
    int64_t micros = count / 1000 - (count % 1000 < 0), nanos = (count % 1000 + 1000) % 1000;
    return fs_key_put_attoseconds(fs_key_put_int(to, micros), (uint64_t)nanos * 1000000000);
}

/* Clears `*exact` if the key would not read back as it is. Needs room for a scalar. */
FS_ALWAYS_INLINE fs_status put_key(fs_bytes *out, fs_cell cell, bool *exact) {
    uint8_t *to = out->data + out->bytes;
    if (FS_LIKELY(cell.kind == FS_COLUMN_INT)) {
        to = fs_key_put_int(to, cell.whole);
    } else if (cell.kind == FS_COLUMN_TEXT || cell.kind == FS_COLUMN_BYTES) {
        uint8_t tag = cell.kind == FS_COLUMN_TEXT ? FS_KEY_STR : FS_KEY_BYTES;
        return fs_key_append_string(out, tag, cell.string.data, cell.string.bytes);
    } else if (cell.kind == FS_COLUMN_FLOAT) {
        *exact &= fs_key_keeps_double(cell.real);
        if (!(to = fs_key_put_double(to, cell.real)))
            return FS_UNSUPPORTED;
    } else if (cell.kind == FS_COLUMN_UINT || cell.kind == FS_COLUMN_BOOL) {
        *exact &= cell.kind == FS_COLUMN_UINT;
        to = fs_key_put_whole(to, (uint64_t)cell.whole, 0);
    } else if (cell.kind == FS_COLUMN_NONE) {
        *to++ = FS_KEY_NONE;
    } else {
        *exact &= cell.kind <= FS_COLUMN_DATETIME;
        to = put_time_key(to, cell.kind, cell.whole);
    }
    out->bytes = (size_t)(to - out->data);
    return FS_OK;
}

FS_ALWAYS_INLINE fs_status put_value(fs_bytes *out, fs_cell cell) {
    static const uint8_t tags[] = {
        [FS_COLUMN_DATE] = FS_VALUE_DATE,
        [FS_COLUMN_DATETIME] = FS_VALUE_DATETIME,
        [FS_COLUMN_TIMEDELTA] = FS_VALUE_TIMEDELTA,
        [FS_COLUMN_NANO_DATETIME] = FS_VALUE_NANO_DATETIME,
        [FS_COLUMN_NANO_TIMEDELTA] = FS_VALUE_NANO_TIMEDELTA,
        [FS_COLUMN_TEXT] = FS_VALUE_STR,
        [FS_COLUMN_BYTES] = FS_VALUE_BYTES,
    };
    uint8_t *to = out->data + out->bytes;
    if (FS_LIKELY(cell.kind == FS_COLUMN_INT)) {
        to = fs_value_put_int(to, cell.whole);
    } else if (cell.kind == FS_COLUMN_FLOAT) {
        to = fs_value_put_float(to, cell.real);
    } else if (cell.kind == FS_COLUMN_TEXT || cell.kind == FS_COLUMN_BYTES) {
        *to = tags[cell.kind];
        out->bytes = (size_t)(fs_varint_put(to + 1, cell.string.bytes) - out->data);
        return fs_bytes_append(out, cell.string.data, cell.string.bytes);
    } else if (cell.kind == FS_COLUMN_UINT) {
        to = fs_value_put_wide_int(to, (uint64_t)cell.whole);
    } else if (cell.kind == FS_COLUMN_BOOL) {
        *to++ = cell.whole ? FS_VALUE_TRUE : FS_VALUE_FALSE;
    } else if (cell.kind == FS_COLUMN_NONE) {
        *to++ = FS_VALUE_NONE;
    } else {
        *to = tags[cell.kind];
        to = fs_value_put_int(to + 1, cell.whole);
    }
    out->bytes = (size_t)(to - out->data);
    return FS_OK;
}

/* Writes a key if `exact` is given, and else a value. */
FS_ALWAYS_INLINE fs_status put_fields(fs_column_encoder *self, fs_bytes *out, fs_fields fields,
                                      size_t row, bool *exact) {
    if (fields.compound) {
        if (fs_bytes_reserve(out, FS_MAX_SCALAR_BYTES))
            return FS_NO_MEMORY;
        uint8_t *to = out->data + out->bytes;
        *to++ = exact ? FS_KEY_TUPLE : FS_VALUE_TUPLE;
        out->bytes = (size_t)((exact ? to : fs_varint_put(to, fields.count)) - out->data);
    }
    for (size_t i = 0; i < fields.count; i++) {
        fs_cell cell;
        fs_status status = load(&fields.columns[i], row, self->spare, &cell);
        if (status || (status = fs_bytes_reserve(out, FS_MAX_SCALAR_BYTES)) ||
            (status = exact ? put_key(out, cell, exact) : put_value(out, cell)))
            return status;
    }
    return fields.compound && exact ? fs_bytes_append(out, &(uint8_t){FS_KEY_END}, 1) : FS_OK;
}

FS_ALWAYS_INLINE fs_status put_wrapped(fs_column_encoder *self, fs_bytes *out, fs_fields fields,
                                       size_t row, bool *exact) {
    size_t start = out->bytes;
    fs_status status = put_fields(self, out, fields, row, exact);
    uint8_t tag = exact ? FS_VALUE_RANKED : FS_VALUE_ORIGINAL_KEY;
    return status ? status : fs_value_wrap(out, start, tag);
}

FS_ALWAYS_INLINE fs_status put_addend(fs_column_encoder *self, fs_bytes *out, size_t row) {
    fs_cell cell;
    fs_status status = load(self->values.columns, row, self->spare, &cell);
    if (status || (status = fs_bytes_reserve(out, FS_MAX_SCALAR_BYTES)))
        return status;
    if (self->values.compound || cell.kind > FS_COLUMN_BOOL)
        return FS_UNSUPPORTED;
    uint8_t *to = out->data + out->bytes;
    if (self->form == FS_FORM_MEAN)
        to = fs_value_put_mean(to, 1);
    to = cell.kind == FS_COLUMN_FLOAT  ? fs_value_put_float_sum(to, cell.real, 0)
         : cell.kind == FS_COLUMN_UINT ? fs_value_put_wide_int(to, (uint64_t)cell.whole)
                                       : fs_value_put_int_sum(to, cell.whole);
    out->bytes = (size_t)(to - out->data);
    return FS_OK;
}

FS_ALWAYS_INLINE fs_status put_formed(fs_column_encoder *self, fs_bytes *out, size_t row) {
    if (!self->values.count)
        return fs_bytes_append(out, self->constant.data, self->constant.bytes);
    if (self->form == FS_FORM_ADDEND || self->form == FS_FORM_MEAN)
        return put_addend(self, out, row);
    if (self->form == FS_FORM_RANKED) {
        bool exact = true;
        fs_status status = put_wrapped(self, out, self->values, row, &exact);
        if (status || exact)
            return status;
    }
    return put_fields(self, out, self->values, row, NULL);
}

FS_ALWAYS_INLINE fs_status stage_row(fs_column_encoder *self, size_t row, fs_stage *stage) {
    fs_bytes *out = &stage->bytes;
    size_t start = out->bytes;
    bool exact = !self->reverse;
    fs_status status = put_fields(self, out, self->keys, row, &exact);
    if (status || (self->reverse && (status = fs_key_reverse(out, start))))
        return status;
    size_t key_bytes = out->bytes - start;
    if (self->keep_keys && !exact && (status = put_wrapped(self, out, self->keys, row, NULL)))
        return status;
    if ((status = put_formed(self, out, row)))
        return status;
    return fs_stage_commit(stage, key_bytes, FS_PARTITION_BY_HASH);
}

FS_ALWAYS_INLINE fs_status stage_rows(fs_column_encoder *self, size_t *row, size_t end,
                                      fs_stage *stage) {
    fs_status status = FS_OK;
    size_t next = *row;
    stage->bytes.bytes = stage->committed_bytes; /* Drops what a refused record left. */
    while (next < end && !fs_stage_full(stage) && !(status = stage_row(self, next, stage)))
        next++;
    *row = next;
    return status;
}

static bool are_integers(fs_fields fields) {
    return fields.count == 1 && !fields.compound && fields.columns->kind == FS_COLUMN_INT &&
           !fields.columns->missing;
}

/* The same loop, compiled again for the commonest kinds, without the tests for all others. */
FS_ALWAYS_INLINE fs_status stage_integers(const fs_column_encoder *given, fs_form form, size_t *row,
                                          size_t end, fs_stage *stage) {
    const fs_column key = {.kind = FS_COLUMN_INT, .data = given->keys.columns->data};
    const fs_column value = {.kind = FS_COLUMN_INT, .data = given->values.columns->data};
    fs_column_encoder known = {
        .keys = {&key, 1, false}, .values = {&value, 1, false}, .form = form};
    return stage_rows(&known, row, end, stage);
}

fs_status fs_column_encode(fs_column_encoder *self, size_t *row, size_t end, fs_stage *stage) {
    bool integers = are_integers(self->keys) && are_integers(self->values) && !self->reverse;
    if (integers && self->form == FS_FORM_PLAIN)
        return stage_integers(self, FS_FORM_PLAIN, row, end, stage);
    if (integers && self->form == FS_FORM_ADDEND)
        return stage_integers(self, FS_FORM_ADDEND, row, end, stage);
    return stage_rows(self, row, end, stage);
}

bool fs_column_integer_rows(const fs_column_encoder *self, size_t count, fs_integer_rows *rows) {
    if (!are_integers(self->keys) || self->reverse ||
        (self->form != FS_FORM_ADDEND && self->form != FS_FORM_ONE))
        return false;
    const uint8_t *keys = self->keys.columns->data;
    if (are_integers(self->values))
        *rows = (fs_integer_rows){keys, self->values.columns->data, 8, count};
    else if (!self->values.count && self->constant.data[0] == FS_VALUE_INT + 8)
        *rows = (fs_integer_rows){keys, self->constant.data + 1, 0, count};
    else
        return false;
    return true;
}
