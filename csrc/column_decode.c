#include "column_decode.h"
#include "key.h"

#define LARGEST_EXACT_DOUBLE (INT64_C(1) << 53)

/* Reading a scalar may step past `end`, but not past the padding; callers then refuse it. */
typedef struct {
    const uint8_t *at, *end;
} cursor;

static inline bool is_exact_as_double(int64_t whole) {
    return whole >= -LARGEST_EXACT_DOUBLE && whole <= LARGEST_EXACT_DOUBLE;
}

FS_ALWAYS_INLINE void take_number_key(cursor *from, fs_cell *cell) {
    uint64_t magnitude, flip;
    from->at = fs_key_get_whole(from->at, &magnitude, &flip);
    cell->kind = FS_COLUMN_INT;
    cell->whole = (int64_t)(magnitude ^ flip);
    if (from->at < from->end && *from->at == FS_KEY_FRACTION) {
        cell->kind = FS_COLUMN_FLOAT;
        cell->real = fs_key_get_fraction(from->at, magnitude, flip);
        from->at += 9;
    } else if (FS_UNLIKELY((int64_t)magnitude < 0)) {
        cell->kind = FS_COLUMN_UINT;
        from->at = flip ? from->end + 1 : from->at;
    }
}

static bool take_other_key(cursor *from, fs_bytes *spare, fs_cell *cell) {
    uint8_t tag = *from->at++;
    switch (tag) {
    case FS_KEY_STR:
    case FS_KEY_BYTES:
        cell->kind = tag == FS_KEY_STR ? FS_COLUMN_TEXT : FS_COLUMN_BYTES;
        return !fs_key_get_string(&from->at, from->end, spare, &cell->string);
    case FS_KEY_DATE:
    case FS_KEY_DATETIME:
        if (!fs_key_is_whole(*from->at))
            return false;
        take_number_key(from, cell);
        cell->kind = tag == FS_KEY_DATE ? FS_COLUMN_DATE : FS_COLUMN_DATETIME;
        return true;
    case FS_KEY_NAN:
    case FS_KEY_INFINITY:
    case FS_KEY_MINUS_INFINITY:
        cell->kind = FS_COLUMN_FLOAT;
        cell->real = tag == FS_KEY_NAN ? NAN : tag == FS_KEY_INFINITY ? INFINITY : -INFINITY;
        return true;
    default:
        cell->kind = FS_COLUMN_NONE;
        return tag == FS_KEY_NONE;
    }
}

FS_ALWAYS_INLINE bool take_int(cursor *from, fs_cell *cell) {
    uint8_t tag = *from->at;
    if (tag > FS_VALUE_INT + 8)
        return false;
    cell->kind = FS_COLUMN_INT;
    cell->whole = fs_value_int(from->at + 1, tag);
    from->at += 1 + tag;
    return true;
}

static bool take_payload(cursor *from, fs_slice *payload) {
    *payload = fs_value_payload((fs_slice){from->at, (size_t)(from->end - from->at)});
    if (payload->data)
        from->at = payload->data + payload->bytes;
    return payload->data;
}

static bool take_big_int(cursor *from, fs_cell *cell) {
    fs_slice digits;
    if (!take_payload(from, &digits) || !digits.bytes || digits.bytes > 16)
        return false;
    __int128 whole = fs_value_wide_int(digits);
    cell->kind = whole > INT64_MAX ? FS_COLUMN_UINT : FS_COLUMN_INT;
    cell->whole = (int64_t)whole;
    return whole >= INT64_MIN && whole <= UINT64_MAX;
}

static bool take_other_value(cursor *from, fs_cell *cell) {
    static const fs_column_kind times[] = {
        [FS_VALUE_DATE] = FS_COLUMN_DATE,
        [FS_VALUE_DATETIME] = FS_COLUMN_DATETIME,
        [FS_VALUE_TIMEDELTA] = FS_COLUMN_TIMEDELTA,
        [FS_VALUE_NANO_DATETIME] = FS_COLUMN_NANO_DATETIME,
        [FS_VALUE_NANO_TIMEDELTA] = FS_COLUMN_NANO_TIMEDELTA,
    };
    uint8_t tag = *from->at;
    if (tag == FS_VALUE_BIG_INT)
        return take_big_int(from, cell);
    if (tag == FS_VALUE_STR || tag == FS_VALUE_BYTES) {
        cell->kind = tag == FS_VALUE_STR ? FS_COLUMN_TEXT : FS_COLUMN_BYTES;
        return take_payload(from, &cell->string);
    }
    const uint8_t *rest = ++from->at;
    size_t left = (size_t)(from->end - rest);
    if (tag >= FS_VALUE_SHORT_ASCII && tag - FS_VALUE_SHORT_ASCII <= (ptrdiff_t)left) {
        cell->kind = FS_COLUMN_TEXT;
        cell->string = (fs_slice){rest, (size_t)tag - FS_VALUE_SHORT_ASCII};
        from->at += cell->string.bytes;
    } else if (tag == FS_VALUE_FLOAT || (tag == FS_VALUE_FLOAT_SUM && left >= 16)) {
        cell->kind = FS_COLUMN_FLOAT;
        cell->real = tag == FS_VALUE_FLOAT ? fs_value_double(rest) : fs_value_float_sum(rest);
        from->at += tag == FS_VALUE_FLOAT ? 8 : 16;
    } else if (tag == FS_VALUE_FALSE || tag == FS_VALUE_TRUE) {
        *cell = (fs_cell){.kind = FS_COLUMN_BOOL, .whole = tag == FS_VALUE_TRUE};
    } else if (tag < sizeof times / sizeof *times && times[tag] && take_int(from, cell)) {
        cell->kind = times[tag];
    } else if (tag == FS_VALUE_MEAN && left > 8 && rest[8] != FS_VALUE_MEAN) {
        from->at += 8;
        if (take_int(from, cell) ? !is_exact_as_double(cell->whole)
                                 : !take_other_value(from, cell) || cell->kind != FS_COLUMN_FLOAT)
            return false;
        double sum = cell->kind == FS_COLUMN_INT ? (double)cell->whole : cell->real;
        *cell = (fs_cell){.kind = FS_COLUMN_FLOAT, .real = sum / (double)fs_load64(rest)};
    } else {
        cell->kind = FS_COLUMN_NONE;
        return tag == FS_VALUE_NONE;
    }
    return true;
}

static bool store_ucs4(uint8_t *to, size_t width, fs_slice text) {
    size_t used = 0;
    for (const uint8_t *at = text.data, *end = at + text.bytes; at < end; used += 4) {
        uint32_t code = *at++;
        if (FS_UNLIKELY(code >= 0x80)) {
            unsigned more = 1 + (code >= 0xE0) + (code >= 0xF0);
            for (code &= 0x3F >> more; more-- && at < end; at++)
                code = code << 6 | (*at & 0x3F);
        }
        if (used == width)
            return false;
        fs_store32(to + used, code);
    }
    memset(to + used, 0, width - used);
    return true;
}

static bool store_string(const fs_column *column, size_t row, fs_cell cell) {
    bool is_text = column->kind == FS_COLUMN_TEXT || column->kind == FS_COLUMN_UCS4;
    fs_slice string = cell.kind == FS_COLUMN_NONE ? (fs_slice){column->data, 0} : cell.string;
    if (cell.kind != FS_COLUMN_NONE && cell.kind != (is_text ? FS_COLUMN_TEXT : FS_COLUMN_BYTES))
        return false;
    if (column->offsets) {
        fs_copy(column->data + column->offsets[row], string.data, string.bytes);
        column->offsets[row + 1] = column->offsets[row] + (int64_t)string.bytes;
        return true;
    }
    uint8_t *to = column->data + row * column->width;
    if (string.bytes && !string.data[string.bytes - 1])
        return false; /* It would be taken for filling. */
    if (is_text)
        return store_ucs4(to, column->width, string);
    if (string.bytes > column->width)
        return false;
    memset(to, 0, column->width);
    fs_copy(to, string.data, string.bytes);
    return true;
}

FS_ALWAYS_INLINE bool store(const fs_column *column, size_t row, fs_cell cell) {
    fs_column_kind kind = column->kind;
    if (FS_UNLIKELY(cell.kind == FS_COLUMN_NONE)) {
        column->missing[row] = 1;
        cell.whole = 0;
    }
    if (kind >= FS_COLUMN_TEXT)
        return store_string(column, row, cell);
    if (cell.kind == FS_COLUMN_FLOAT) {
        memcpy(&cell.whole, &cell.real, 8);
    } else if (FS_UNLIKELY(cell.kind != kind) && cell.kind == FS_COLUMN_INT) {
        if (kind == FS_COLUMN_FLOAT && is_exact_as_double(cell.whole))
            memcpy(&cell.whole, &(double){(double)cell.whole}, 8);
        else if (kind != FS_COLUMN_UINT || cell.whole < 0)
            return false;
        cell.kind = kind;
    }
    fs_store64(column->data + 8 * row, (uint64_t)cell.whole);
    return cell.kind == kind || cell.kind == FS_COLUMN_NONE;
}

FS_ALWAYS_INLINE bool store_fields(fs_column_decoder *self, fs_fields fields, size_t row,
                                   fs_slice bytes, bool is_key) {
    cursor from = {bytes.data, bytes.data + bytes.bytes};
    uint64_t count = fields.count;
    if (fields.compound) {
        if (!bytes.bytes || *from.at++ != (is_key ? FS_KEY_TUPLE : FS_VALUE_TUPLE))
            return false;
        if (!is_key && !(from.at = fs_varint_get(from.at, from.end, &count)))
            return false;
    }
    for (size_t i = 0; i < fields.count; i++) {
        fs_cell cell = {0};
        if (from.at >= from.end)
            return false;
        if (is_key && FS_LIKELY(fs_key_is_whole(*from.at))) {
            take_number_key(&from, &cell);
        } else if (is_key || !take_int(&from, &cell)) {
            /* Copies, so that the originals can stay in registers. */
            cursor rest = from;
            fs_cell other = {0};
            if (!(is_key ? take_other_key(&rest, &self->spare, &other)
                         : take_other_value(&rest, &other)))
                return false;
            from = rest;
            cell = other;
        }
        if (!store(&fields.columns[i], row, cell))
            return false;
    }
    return count == fields.count && from.at + (is_key && fields.compound) == from.end;
}

/* An original key, or a value ranked for "min" or "max", which is a key unless more follows. */
static bool store_wrapped(fs_column_decoder *self, fs_fields fields, size_t row, fs_slice value) {
    cursor rest = {value.data, value.data + value.bytes};
    fs_slice payload;
    if (!take_payload(&rest, &payload))
        return false;
    bool ranked = value.data[0] == FS_VALUE_RANKED, is_key = ranked && rest.at == rest.end;
    if (ranked && !is_key)
        payload = (fs_slice){rest.at, (size_t)(rest.end - rest.at)};
    return store_fields(self, fields, row, payload, is_key);
}

FS_ALWAYS_INLINE bool store_record(fs_column_decoder *self, fs_record record, size_t row) {
    fs_slice value = fs_record_value(record);
    if (!value.bytes)
        return false;
    if (self->keys.count &&
        !(value.data[0] == FS_VALUE_ORIGINAL_KEY
              ? store_wrapped(self, self->keys, row, value)
              : store_fields(self, self->keys, row, fs_record_key(record), true)))
        return false;
    value = fs_value_proper(value);
    return !self->values.count ||
           (value.data[0] == FS_VALUE_RANKED ? store_wrapped(self, self->values, row, value)
                                             : store_fields(self, self->values, row, value, false));
}

/* How many more bytes every column of strings can take. */
static size_t room(fs_fields fields, size_t row, size_t most) {
    for (const fs_column *column = fields.columns; fields.count--; column++)
        if (column->offsets)
            most = FS_MIN(most, column->data_bytes - (size_t)column->offsets[row]);
    return most;
}

fs_status fs_column_decode(fs_column_decoder *self, const fs_record *records, size_t count,
                           size_t row, size_t *taken) {
    size_t left = room(self->keys, row, room(self->values, row, SIZE_MAX)), done = 0;
    bool fits = true;
    for (; done < count && fs_record_bytes(records[done]) <= left; done++) {
        if (!(fits = store_record(self, records[done], row + done)))
            break;
        left -= fs_record_bytes(records[done]);
    }
    *taken = done;
    return fits ? FS_OK : FS_UNSUPPORTED;
}
