/* census.h: passes a source through, finding its groups and noting the heaviest. */
#ifndef FS_CENSUS_H
#define FS_CENSUS_H
#include "source.h"

#define FS_CENSUS_HEAVIEST 10
#define FS_CENSUS_KEY_BYTES 200

typedef struct {
    uint64_t records, bytes;
    size_t key_bytes; /* Of a prefix of the group's key. */
    uint8_t key[FS_CENSUS_KEY_BYTES];
} fs_census_group;

typedef struct {
    uint64_t groups;
    fs_census_group heaviest[FS_CENSUS_HEAVIEST]; /* By bytes, falling. Unused ones are zero. */
} fs_census;

/* NULL without memory. */
fs_source *fs_census_source(fs_source *input, bool suffixed);

/* For each record of the latest batch, whether a group starts there. The array never moves. */
const bool *fs_census_starts(const fs_source *source);

/* Complete once the source has ended. */
const fs_census *fs_census_of(const fs_source *source);
#endif
