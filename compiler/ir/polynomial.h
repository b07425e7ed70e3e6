/* Integer polynomials whose variables, the atoms, are nodes that are no sum or product. */
#ifndef GAIA_COMPILER_IR_POLYNOMIAL_H
#define GAIA_COMPILER_IR_POLYNOMIAL_H

#include "compiler/ir/node.h"

enum {
    POLYNOMIAL_MAX_TERMS = 24,
    POLYNOMIAL_MAX_DEGREE = 8
};

struct term {
    int64_t factor;
    unsigned degree;
    const struct ir_node *atoms[POLYNOMIAL_MAX_DEGREE]; /* by rising id */
};

/* Terms are sorted, by falling degree first. Only `count` and `broken` need to be initialised. */
struct polynomial {
    unsigned count;
    bool broken; /* it outgrew the limits, or is unknown; this spreads to every result */
    struct term terms[POLYNOMIAL_MAX_TERMS];
};

void polynomial_of(struct polynomial *out, const struct ir_node *node);
const struct ir_node *polynomial_node(struct ir_pool *pool, const struct polynomial *p);
void polynomial_set_constant(struct polynomial *out, int64_t value);
bool polynomial_is_constant(const struct polynomial *p, int64_t *value);

/* sum += factor * a * b, where `b` may be NULL for 1. `sum` is neither of them. */
void polynomial_add(struct polynomial *sum, int64_t factor, const struct polynomial *a,
                    const struct polynomial *b);
/* Finds quotient and rest with p = quotient * divisor + rest, taking as many terms as it can. */
void polynomial_divide(const struct polynomial *p, const struct polynomial *divisor,
                       struct polynomial *quotient, struct polynomial *rest);
/* The same for one atom. */
void polynomial_split(const struct polynomial *p, const struct ir_node *atom,
                      struct polynomial *quotient, struct polynomial *rest);
bool polynomial_has(const struct polynomial *p, const struct ir_node *atom);

/* Replaces `p` by a constant that it never passes, on the upper or the lower side. */
void polynomial_bound(struct polynomial *p, bool upper);
/* Whether sign * p is sure to be 0 or more. */
bool polynomial_has_sign(const struct polynomial *p, int sign);

#endif
