/* Test data for one buffer: random within what the contract promises, in one of several styles. */
#ifndef GAIA_EVAL_DATA_VALUES_H
#define GAIA_EVAL_DATA_VALUES_H

#include "base/random.h"
#include "kernel/contract.h"

struct job_argument;
struct trial;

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

/* One field of every element of a buffer. */
struct cells {
    enum element element;
    uint8_t *data;
    size_t stride, count;
};

struct cells cells_of(const struct parameter *parameter, size_t field,
                      const struct job_argument *buffer);
double cells_get(const struct cells *cells, size_t i);
void cells_set(const struct cells *cells, size_t i, double value);
void cells_set_int(const struct cells *cells, size_t i, int64_t value);

/* "values of both signs", for messages. */
const char *style_name(enum style style);
bool style_is_careful(enum style style);

/* Whether the contract orders the elements, so that the buffer cannot be a repeated pattern. */
bool values_are_structured(const struct contract_buffer *buffer);

/* Fills a zeroed buffer as the trial's recipe and the clauses of this parameter say. */
void values_fill(const struct trial *trial, int parameter, struct random *rng,
                 const struct job_argument *buffer);

/* Whether the range of this buffer, or of any, was only seen in a recording. */
bool values_range_is_hint(const struct contract_buffer *buffer);
bool values_may_stray(const struct contract *contract);

/*
 * Moves each finite value of a floating type by a few roundings. Zeros, types coarser than `roundoff`,
 * structured buffers and the lead of careful data are left alone.
 * Equal values stay equal, unless the recipe has `nudge_steps`.
 * Then all move away from zero, each by its own amount, and -1 ranks those amounts the other way than 1.
 */
void values_nudge(const struct trial *trial, double roundoff);

/* Multiplies all floats and doubles by the recipe's one factor. That keeps their order, but makes
 * whatever is computed from them round afresh. */
void values_rescale(const struct trial *trial);
/* Moves each `float` by `nudge_steps` times a few units in its last place, which takes no rounding. */
void values_step_singles(const struct trial *trial);

void values_sort(double *values, size_t count);

#endif
