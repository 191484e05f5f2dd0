/* json_fields.h: takes named fields from a line of JSON, and checks the rest without decoding it.
 * It reports no errors. Whatever it declines, valid or not, is for a full decoder to judge. */
#ifndef FS_JSON_FIELDS_H
#define FS_JSON_FIELDS_H
#include "column.h"

/* `text` is UTF-8 and starts with a line. If that is one object in which each of `names`, which
 * must differ, is a string, a number of up to 64 bits, true, false or null, this sets their `cells`
 * and returns the size of the line with its LF. Otherwise it returns 0.
 * Strings point into `text`, or into `*spare`, which needs room for the line and is moved on. */
size_t fs_json_fields(fs_slice text, const fs_slice *names, size_t count, fs_cell *cells,
                      uint8_t **spare);
#endif
