/* crc32c.h: the checksum of blocks and indexes. Safe from any thread. */
#ifndef FS_CRC32C_H
#define FS_CRC32C_H
#include "base.h"

/* Uses the processor's CRC instruction where there is one. */
uint32_t fs_crc32c(const uint8_t *data, size_t bytes);

/* The same result from tables alone. */
uint32_t fs_crc32c_portable(const uint8_t *data, size_t bytes);
#endif
