/* Proofs about integers. "Not proved" is always a possible answer, and "proved" is never wrong. */
#ifndef GAIA_COMPILER_IR_PROVE_H
#define GAIA_COMPILER_IR_PROVE_H

#include "compiler/ir/node.h"

/* What holds in every launch, beyond the bounds of the scalars. `{0}` knows nothing. */
struct ir_facts {
    struct ir_list conditions;
    struct ir_list stepped, steps; /* scalars, and each as a multiple of a new one plus a rest */
};

/* Adds a condition. One such as `n % 4 == 0` is understood as a step. */
void ir_facts_add(struct ir_facts *facts, struct ir_pool *pool, node_ref condition);
void ir_facts_release(struct ir_facts *facts);

/*
 * Whether `claim` holds wherever the facts and `given` do, and each index is inside its range. Both
 * are conditions, and `given` may be NULL. The claim 0 says that `given` never holds. The `low` and
 * `high` of an input bound its elements.
 */
bool ir_proves(const struct ir_facts *facts, node_ref given, node_ref claim);

#endif
