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

node_ref ir_simplify(node_ref node);
/* For a node whose operands are in normal form. */
node_ref ir_normalise(node_ref node);
/* ir_binary(), with the result in normal form. */
node_ref ir_apply(enum ir_op op, node_ref a, node_ref b);
/* `node + constant`. */
node_ref ir_shift(node_ref node, int64_t constant);

/* Gets a node whose operands have been rewritten, and returns it or its replacement. */
typedef node_ref (*ir_rewriter)(void *context, node_ref node);
/* `done` remembers results, and may start with replacements of its own. `rewriter` may be NULL. */
node_ref ir_rewrite(node_ref node, struct ir_map *done, ir_rewriter rewriter, void *context);
/* Replaces each index in `from` by the expression in `to`. */
node_ref ir_substitute(node_ref node, const node_ref *from, const node_ref *to, size_t count);

/* Whether b - a is sure to be `gap` or more. */
bool ir_is_below(node_ref a, node_ref b, int64_t gap);
/* Whether an integer is sure to be 0 or more. */
bool ir_is_natural(node_ref node);
/* A number that an integer never exceeds, or INFINITY. */
double ir_upper_bound(node_ref node);
/* Splits off the constant term of an integer, and returns the rest. */
node_ref ir_split_constant(node_ref node, int64_t *constant);
/* How much an integer grows with each step of `index`, or NULL if that is not always the same. */
node_ref ir_stride(node_ref node, node_ref index);

/* The atoms of these polynomials are the ids of nodes that are no sum or product. */
void polynomial_of(struct polynomial *out, node_ref node);
node_ref polynomial_node(struct ir_pool *pool, const struct polynomial *p);
/* Whether sign * p is sure to be 0 or more. */
bool polynomial_has_sign(const struct ir_pool *pool, const struct polynomial *p, int sign);

#endif
