#include "crc32c.h"
#include <pthread.h>

#if defined(__x86_64__)
#include <nmmintrin.h>
#define HARDWARE __attribute__((target("sse4.2")))
#define HAS_HARDWARE __builtin_cpu_supports("sse4.2")
#define HARDWARE_STEP _mm_crc32_u64
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#define HARDWARE
#define HAS_HARDWARE true
#define HARDWARE_STEP __crc32cd
#elif defined(__aarch64__) && defined(__linux__) && !defined(__clang__)
/* Linux builds assume ARMv8.0, where the instruction is optional. */
#include <arm_acle.h>
#include <sys/auxv.h>
#define HARDWARE __attribute__((target("+crc")))
#define HAS_HARDWARE (getauxval(AT_HWCAP) & HWCAP_CRC32)
#define HARDWARE_STEP __crc32cd
#endif

#define POLYNOMIAL 0x82F63B78u
#define LANE_BYTES 1024

static uint32_t byte_tables[8][256]; /* [n][b]: the state after byte b and n zero bytes. */
static uint32_t lane_tables[4][256]; /* Move a state past LANE_BYTES zero bytes. */
static pthread_once_t tables_made = PTHREAD_ONCE_INIT;

static uint32_t step_byte(uint32_t state, uint8_t byte) {
    return byte_tables[0][(state ^ byte) & 0xFF] ^ (state >> 8);
}

static uint32_t update_portable(uint32_t state, const uint8_t *data, size_t bytes) {
    for (; bytes >= 8; data += 8, bytes -= 8) {
        uint64_t word = fs_load64(data) ^ state;
        state = 0;
        for (int i = 0; i < 8; i++)
            state ^= byte_tables[7 - i][(word >> 8 * i) & 0xFF];
    }
    while (bytes--)
        state = step_byte(state, *data++);
    return state;
}

static void make_tables(void) {
    static const uint8_t zeros[LANE_BYTES];
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t state = byte;
        for (int bit = 0; bit < 8; bit++)
            state = (state >> 1) ^ (state & 1 ? POLYNOMIAL : 0);
        byte_tables[0][byte] = state;
    }
    for (int n = 1; n < 8; n++)
        for (int byte = 0; byte < 256; byte++)
            byte_tables[n][byte] = step_byte(byte_tables[n - 1][byte], 0);
    /* The map is linear, so single bits determine it. */
    for (int n = 0; n < 4; n++)
        for (uint32_t byte = 1; byte < 256; byte++) {
            uint32_t rest = byte & (byte - 1);
            lane_tables[n][byte] = rest ? lane_tables[n][rest] ^ lane_tables[n][byte ^ rest]
                                        : update_portable(byte << 8 * n, zeros, LANE_BYTES);
        }
}

uint32_t fs_crc32c_portable(const uint8_t *data, size_t bytes) {
    pthread_once(&tables_made, make_tables);
    return ~update_portable(UINT32_MAX, data, bytes);
}

#ifdef HARDWARE
static uint32_t skip_lane(uint32_t state) {
    return lane_tables[0][state & 0xFF] ^ lane_tables[1][(state >> 8) & 0xFF] ^
           lane_tables[2][(state >> 16) & 0xFF] ^ lane_tables[3][state >> 24];
}

/* The instruction takes three cycles but starts one a cycle, so three lanes run at once. */
HARDWARE static uint32_t update_hardware(uint32_t state, const uint8_t *data, size_t bytes) {
    for (; bytes >= 3 * LANE_BYTES; data += 3 * LANE_BYTES, bytes -= 3 * LANE_BYTES) {
        uint64_t first = state, second = 0, third = 0;
        for (size_t at = 0; at < LANE_BYTES; at += 8) {
            first = HARDWARE_STEP(first, fs_load64(data + at));
            second = HARDWARE_STEP(second, fs_load64(data + LANE_BYTES + at));
            third = HARDWARE_STEP(third, fs_load64(data + 2 * LANE_BYTES + at));
        }
        state = skip_lane(skip_lane((uint32_t)first) ^ (uint32_t)second) ^ (uint32_t)third;
    }
    for (; bytes >= 8; data += 8, bytes -= 8)
        state = (uint32_t)HARDWARE_STEP(state, fs_load64(data));
    return update_portable(state, data, bytes);
}
#endif

uint32_t fs_crc32c(const uint8_t *data, size_t bytes) {
#ifdef HARDWARE
    if (HAS_HARDWARE) {
        pthread_once(&tables_made, make_tables);
        return ~update_hardware(UINT32_MAX, data, bytes);
    }
#endif
    return fs_crc32c_portable(data, bytes);
}
