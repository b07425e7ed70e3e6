/* Small tools that all parts of the simulator share. */
#ifndef GAIA_SIM_COMMON_H
#define GAIA_SIM_COMMON_H

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

#define INLINE static inline __attribute__((always_inline))
#define UNUSED __attribute__((unused))

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)

/* Visits the set bits of a lane mask, lowest first. */
#define FOR_ACTIVE(lane, mask)                \
    for (uint64_t lane##_rest = (mask), lane; \
         lane##_rest && (lane = first_lane(lane##_rest), true); lane##_rest &= lane##_rest - 1)

INLINE unsigned first_lane(uint64_t mask)
{
    return mask ? (unsigned)__builtin_ctzll(mask) : 0;
}

INLINE uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

/* Undoes x + size[0] * (y + size[1] * z). */
INLINE void coordinates_of(uint64_t number, const uint32_t size[3], uint32_t coordinates[3])
{
    coordinates[0] = (uint32_t)(number % size[0]);
    coordinates[1] = (uint32_t)(number / size[0] % size[1]);
    coordinates[2] = (uint32_t)(number / size[0] / size[1]);
}

/* The lists are separated by spaces. The first asks about the `length` bytes at `text`. */
bool is_one_of(const char *text, size_t length, const char *words);
bool starts_with_any(const char *text, const char *prefixes);

#define PAGE_BYTES 4096

/* Zeroed pages that cost nothing until touched. The first gives NULL where addresses have run out,
 * and the second ends the process. Unmapping accepts NULL. */
void *pages_try_map(size_t bytes);
void *pages_map(size_t bytes);
void pages_unmap(void *pages, size_t bytes);

/* Part of a message, cut to fit. As an argument, `phrase(...).text` lasts until the call returns. */
struct phrase {
    char text[320];
};

struct phrase phrase(const char *fmt, ...) PRINTF_LIKE(1, 2);

#endif
