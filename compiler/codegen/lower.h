/* Rewrites that bring one step closer to machine code. They keep its meaning, but for rounding. */
#ifndef GAIA_COMPILER_CODEGEN_LOWER_H
#define GAIA_COMPILER_CODEGEN_LOWER_H

#include "compiler/codegen/step.h"

enum {
    LOWER_SCATTERED = 1 << 20 /* the stride of a load that data lead */
};

/* Applies the table of rules in lower.c. Afterwards every load has one subscript, its offset. */
void lower_step(struct step *step);

/* One ulp is harmless, except where a rounding or a comparison of the step can see it. */
bool lower_has_discontinuity(const struct step *step);
/* Whether `node` is the reduction of `body` over the range of `index`. */
bool lower_reduces_to(node_ref node, enum ir_op op, node_ref index, node_ref body);
/* Whether it is exp(x - top), where `top` is the maximum of x over `index`. If that maximum starts
 * from a number, `floor` gets it. */
bool lower_is_softmax(node_ref weight, node_ref index, node_ref *floor);
/* Appends the factors of a product; a divisor comes as 1/x. A strict kernel's stay grouped as they
 * are, but for the total of a softmax. */
void lower_factors(node_ref node, struct ir_list *factors);
/* The product of the factors that depend on `index`, or of those that do not. */
node_ref lower_product(const struct ir_list *factors, node_ref index, bool dependent);
/* An ir_rewriter, whose context is the codegen, that takes constant factors out of a sum. */
node_ref lower_hoist_factors(void *context, node_ref node);
/* In logistic.c: an ir_rewriter for a / (1 + exp(x)) and a * (1 + tanh(x)). */
node_ref lower_use_logistic(void *unused, node_ref node);
/* What each of `indices` is at the position `flat` of their row-major order. */
void lower_unflatten(node_ref flat, const node_ref *indices, size_t count, node_ref *out);
/* One index that runs over a pair. `parts` gets what each of the two then is. */
node_ref lower_merge(const node_ref *pair, node_ref *parts);
/* Replaces an index of the step by two, of which the second runs up to a divisor of its range. */
void lower_split(struct step *step, unsigned position, node_ref divisor);
/* Replaces indices of the step by one that runs over them all, and returns that; it is not listed. */
node_ref lower_join(struct step *step, const node_ref *indices, size_t count);
/* Whether it clamps `index` to a size, or compares indices with one, as at an image's border. */
bool lower_is_border(node_ref node, node_ref index);
/* How many elements a lowered load moves with each step of `index`, at the planning shape. */
double lower_stride(node_ref load, node_ref index);

#endif
