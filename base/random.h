/* Repeatable pseudo-random numbers (SplitMix64). Start one with `struct random rng = {seed}`. */
#ifndef GAIA_BASE_RANDOM_H
#define GAIA_BASE_RANDOM_H

#include <stdint.h>

struct random {
    uint64_t state;
};

static inline uint64_t random_next(struct random *rng)
{
    uint64_t bits = rng->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* From 0 up to, but not including, 1. */
static inline double random_unit(struct random *rng)
{
    return (double)(random_next(rng) >> 11) * 0x1p-53;
}

/* From `low` to `high`, both included. */
static inline int64_t random_between(struct random *rng, int64_t low, int64_t high)
{
    uint64_t span = (uint64_t)high - (uint64_t)low + 1, bits = random_next(rng);
    return (int64_t)((uint64_t)low + (span ? bits % span : bits));
}

/* Unpredictable bits from the system. */
uint64_t random_secret(void);

#endif
