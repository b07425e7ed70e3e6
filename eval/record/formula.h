/* What the recorder tries as lengths and grids: a polynomial in a launch's integers, over a constant. */
#ifndef GAIA_EVAL_RECORD_FORMULA_H
#define GAIA_EVAL_RECORD_FORMULA_H

#include "base/buf.h"
#include "kernel/algebra/polynomial.h"

enum {
    POINT_MAX = 64,
    FORMULA_MAX_DEGREE = 2, /* of one variable, in formula_interpolate() */
};

/* A value for each variable. */
struct point {
    int64_t at[POINT_MAX];
};

struct formula {
    struct polynomial top; /* its atoms are variables */
    int64_t divisor;       /* the quotient is rounded down */
    uint8_t per;           /* a positive variable that multiplies the divisor; or 0 */
};

#define VARIABLE_MASK(variable) (UINT64_C(1) << (variable))

/* Values saturate far above any real length. */
int64_t term_value(const struct term *term, const struct point *point);
/*
 * Steps through the products of at most `degree` variables of the mask, shortest first. Start with
 * a term of degree 0. False at the end.
 */
bool term_next(struct term *term, uint64_t variables, unsigned degree);

/* (term + offset) / divisor */
struct formula formula_of(struct term term, int64_t offset, int64_t divisor);
/* The least whole number that is no less than formula / (divisor * per), with `per` as above. */
struct formula formula_divide_up(struct formula formula, int64_t divisor, uint8_t per);
struct formula formula_constant(int64_t value);
struct formula formula_variable(size_t variable);
int64_t formula_value(const struct formula *formula, const struct point *point);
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
