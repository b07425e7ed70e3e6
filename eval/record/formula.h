/* Polynomials over a launch's integers, divided by a constant: what lengths and grids are made of. */
#ifndef GAIA_EVAL_RECORD_FORMULA_H
#define GAIA_EVAL_RECORD_FORMULA_H

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    POINT_MAX = 64,
    TERM_MAX_FACTORS = 7,
    FORMULA_MAX_TERMS = 20,
    FORMULA_MAX_DEGREE = 2, /* of one variable, in formula_interpolate() */
};

/* A value for each variable. */
struct point {
    int64_t at[POINT_MAX];
};

struct term {
    int64_t coefficient;
    uint8_t count;
    uint8_t factors[TERM_MAX_FACTORS]; /* variables, in rising order */
};

/* The sum of the terms over the divisor, rounded down. */
struct formula {
    struct term terms[FORMULA_MAX_TERMS];
    size_t count;
    int64_t divisor;
};

#define VARIABLE_MASK(variable) (UINT64_C(1) << (variable))

/* Values saturate far above any real length. */
int64_t term_value(const struct term *term, const struct point *point);
/*
 * Steps through the products of at most `degree` variables of the mask, shortest first. Start with
 * a term of no factors. False at the end.
 */
bool term_next(struct term *term, uint64_t variables, unsigned degree);

/* (term + offset) / divisor */
struct formula formula_of(struct term term, int64_t offset, int64_t divisor);
struct formula formula_constant(int64_t value);
int64_t formula_value(const struct formula *formula, const struct point *point);
/* Whether they are written alike. */
bool formula_equal(const struct formula *a, const struct formula *b);
/* The mask of the variables in it. */
uint64_t formula_variables(const struct formula *formula);
void formula_format(const struct formula *formula, char *const *names, struct buf *out);

/* One axis of a grid of points: `degree` + 1 values, `step` apart. */
struct formula_axis {
    uint8_t variable;
    unsigned degree;
    int64_t start, step;
};

/*
 * The polynomial through a grid of values, in which the first axis varies fastest. The axes are in
 * rising order of their variables. It overwrites `values`, and fails where the result is no
 * formula that a program would plausibly use.
 */
bool formula_interpolate(struct formula *formula, const struct formula_axis *axes,
                         size_t axis_count, long double *values);

#endif
