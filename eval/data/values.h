/* Test data for one buffer: random within what the contract promises, in one of several styles. */
#ifndef GAIA_EVAL_DATA_VALUES_H
#define GAIA_EVAL_DATA_VALUES_H

#include "base/random.h"
#include "kernel/contract.h"

enum style {
    STYLE_SIGNED, /* also the style of timed calls */
    STYLE_POSITIVE,
    STYLE_NEGATIVE,
    STYLE_TIES,   /* a few distinct values, zero among them */
    STYLE_SPARSE, /* mostly zeros */
    STYLE_SMALL,
    STYLE_TINY,
    STYLE_LARGE,
    STYLE_WIDE,    /* many magnitudes at once; integers over their whole type */
    STYLE_CLEARED, /* writable buffers start as zeros, which shows the smallest change */
    /* The styles of eval/data/careful.h. */
    STYLE_OFFSET,
    STYLE_CONSTANT,
    STYLE_CANCELLING,
    STYLE_HUGE,
    STYLE_MINUTE,
    STYLE_DENORMAL,
    STYLE_SENTINELS,
    /* Values that are not finite. */
    STYLE_NAN,
    STYLE_INFINITE,
    STYLE_COUNT,
};

struct values {
    const struct contract *contract;
    const struct shape *shape;
    int parameter;
    enum style style;
    /* Steps back from STYLE_LARGE and STYLE_WIDE: 1 is positive only, 2 is less extreme too. */
    unsigned damping;
    bool strays; /* a few values lie outside a range that is only a hint */
    /* If not 0, what the contract leaves open is kept to 0..bound-1, or for floats to 0..1. */
    int64_t bound;
    double quoted; /* if not 0, a third of the values are this, or near it, with either sign */
};

/* "values of both signs", for messages. */
const char *style_name(enum style style);
bool style_is_careful(enum style style);

/* Whether the contract orders the elements, so that the buffer cannot be a repeated pattern. */
bool values_are_structured(const struct contract_buffer *buffer);

/* Fills `count` zeroed elements. */
void values_fill(const struct values *values, struct random *rng, uint8_t *data, size_t count);

/* Whether the range of this buffer, or of any, was only seen in a recording. */
bool values_range_is_hint(const struct contract_buffer *buffer);
bool values_may_stray(const struct contract *contract);

/* Moves each finite value of a floating type by a few roundings. Equal values stay equal, and zeros
 * stay. Types coarser than `roundoff` are left alone. */
void values_nudge(const struct parameter *parameter, double roundoff, uint64_t seed, uint8_t *data,
                  size_t count);

#endif
