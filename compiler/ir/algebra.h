/*
 * Rewriting of expressions. Integer arithmetic is kept in one normal form, a polynomial, in which
 * the ranges of indices and scalars remove the divisions and comparisons that views leave behind.
 * Set the scalars' bounds first. Every function here takes and returns nodes in that form, except
 * that ir_simplify() takes any.
 */
#ifndef GAIA_COMPILER_IR_ALGEBRA_H
#define GAIA_COMPILER_IR_ALGEBRA_H

#include "compiler/ir/node.h"
#include "kernel/algebra/polynomial.h"

const struct ir_node *ir_simplify(const struct ir_node *node);
/* For a node whose operands are in normal form. */
const struct ir_node *ir_normalise(const struct ir_node *node);
/* ir_binary(), with the result in normal form. */
const struct ir_node *ir_apply(enum ir_op op, const struct ir_node *a, const struct ir_node *b);
/* `node + constant`. */
const struct ir_node *ir_shift(const struct ir_node *node, int64_t constant);

/* Gets a node whose operands have been rewritten, and returns it or its replacement. */
typedef const struct ir_node *(*ir_rewriter)(void *context, const struct ir_node *node);
/* `done` remembers results, and may start with replacements of its own. `rewriter` may be NULL. */
const struct ir_node *ir_rewrite(const struct ir_node *node, struct ir_map *done,
                                 ir_rewriter rewriter, void *context);
/* Replaces each index in `from` by the expression in `to`. */
const struct ir_node *ir_substitute(const struct ir_node *node, const struct ir_node *const *from,
                                    const struct ir_node *const *to, size_t count);

/* Whether b - a is sure to be `gap` or more. */
bool ir_is_below(const struct ir_node *a, const struct ir_node *b, int64_t gap);
/* Whether an integer is sure to be 0 or more. */
bool ir_is_natural(const struct ir_node *node);
/* A number that an integer never exceeds, or INFINITY. */
double ir_upper_bound(const struct ir_node *node);
/* Splits off the constant term of an integer, and returns the rest. */
const struct ir_node *ir_split_constant(const struct ir_node *node, int64_t *constant);
/* How much an integer grows with each step of `index`, or NULL if that is not always the same. */
const struct ir_node *ir_stride(const struct ir_node *node, const struct ir_node *index);

/* The atoms of these polynomials are the ids of nodes that are no sum or product. */
void polynomial_of(struct polynomial *out, const struct ir_node *node);
const struct ir_node *polynomial_node(struct ir_pool *pool, const struct polynomial *p);
/* Whether sign * p is sure to be 0 or more. */
bool polynomial_has_sign(const struct ir_pool *pool, const struct polynomial *p, int sign);

#endif
