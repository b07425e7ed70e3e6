/* Integer polynomials. Their variables, the atoms, are numbered by the caller. */
#ifndef GAIA_KERNEL_ALGEBRA_POLYNOMIAL_H
#define GAIA_KERNEL_ALGEBRA_POLYNOMIAL_H

#include <stdbool.h>
#include <stdint.h>

enum {
    POLYNOMIAL_MAX_TERMS = 24,
    POLYNOMIAL_MAX_DEGREE = 8
};

struct term {
    int64_t factor;
    unsigned degree;
    unsigned atoms[POLYNOMIAL_MAX_DEGREE]; /* in rising order */
};

/* Terms are sorted, by falling degree first. Only `count` and `broken` need to be initialised. */
struct polynomial {
    unsigned count;
    bool broken; /* it outgrew the limits, or is unknown; this spreads to every result */
    struct term terms[POLYNOMIAL_MAX_TERMS];
};

void polynomial_set_constant(struct polynomial *out, int64_t value);
bool polynomial_is_constant(const struct polynomial *p, int64_t *value);
bool polynomial_has(const struct polynomial *p, unsigned atom);

void polynomial_add_term(struct polynomial *p, const struct term *term);
void polynomial_add_constant(struct polynomial *sum, int64_t value);
/* sum += factor * a * b, where `b` may be NULL for 1. `sum` is neither of them. */
void polynomial_add(struct polynomial *sum, int64_t factor, const struct polynomial *a,
                    const struct polynomial *b);
/* Finds quotient and rest with p = quotient * divisor + rest, taking as many terms as it can. */
void polynomial_divide(const struct polynomial *p, const struct polynomial *divisor,
                       struct polynomial *quotient, struct polynomial *rest);
/* The same for one atom. */
void polynomial_split(const struct polynomial *p, unsigned atom, struct polynomial *quotient,
                      struct polynomial *rest);

#endif
