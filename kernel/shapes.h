/* Which shapes to test: wishes that contract_draw() turns into shapes inside the contract. */
#ifndef GAIA_KERNEL_SHAPES_H
#define GAIA_KERNEL_SHAPES_H

#include "base/random.h"
#include "kernel/contract.h"
#include "kernel/gpu.h"

enum shape_kind {
    SHAPE_LEAST,
    SHAPE_FEW,    /* sizes up to about ten */
    SHAPE_ODD,    /* primes, and one either side of tile and wave sizes */
    SHAPE_ROUND,  /* multiples of tile sizes */
    SHAPE_RANDOM, /* anywhere in the contract, on a logarithmic or a linear scale */
    SHAPE_GREATEST,
};

struct shape_wish {
    enum shape_kind kind;
    /* With `focused`, one variable gets this value; infinities mean the ends of its range. */
    bool focused;
    int variable;
    double value;
    /* Values that the other integers take half the time. */
    const int64_t *hints;
    size_t hint_count;
    const double *pins; /* by variable: its value, or NAN; may be NULL */
};

bool shapes_draw(const struct contract *contract, const struct shape_wish *wish, struct random *rng,
                 struct shape *shape);
/* Moves a shape to the nearest one inside the contract. */
bool shapes_settle(const struct contract *contract, struct shape *shape);
/*
 * Makes a shape about `factor` times smaller, sparing the variable `keep` (or -1) while others can
 * give. False where it is as small as the contract allows.
 */
bool shapes_shrink(const struct contract *contract, struct shape *shape, double factor, int keep);
/* Makes the largest name that only sizes the tests far smaller. False where there is none to shrink. */
bool shapes_shrink_free(const struct contract *contract, struct shape *shape);
/* Shrinks it until its buffers take at most `bytes`. */
bool shapes_fit(const struct contract *contract, struct shape *shape, double bytes);

/* Whether the variable is an integer that is drawn: a scalar, a name or a stated axis of the grid. */
bool shapes_is_free_integer(const struct contract *contract, int variable);
double shapes_bytes(const struct contract *contract, const struct shape *shape);
/* No program can launch a shape whose buffers take more than this. */
double shapes_most_bytes(const struct gpu *gpu);
bool shapes_equal(const struct contract *contract, const struct shape *a, const struct shape *b);
/* "m=3 n=64". Caller frees. */
char *shapes_text(const struct contract *contract, const struct shape *shape);

#endif
