/*
 * Both sides of a choice are safe to compute, and mostly that is the fastest way. But a loop or long
 * arithmetic that only one side needs goes behind a branch, so that a wave can skip it.
 */
#ifndef GAIA_COMPILER_CODEGEN_FORKS_H
#define GAIA_COMPILER_CODEGEN_FORKS_H

#include "compiler/codegen/emit.h"

/* Of the nodes that some roots still need. `{0}` has no branch. */
struct forks {
    struct ir_map sides; /* from a node to the one side that needs it */
    struct ir_map tests; /* from a condition to its two sides */
    struct arena memory;
};

struct forks forks_find(const struct emitter *emitter, const struct ir_list *roots);
void forks_release(struct forks *forks);
/* Whether the node is left to a branch. */
bool forks_defer(const struct forks *forks, node_ref node);
/* Whether it is a choice that branches. */
bool forks_at(const struct forks *forks, node_ref node);
/* Computes such choices. They have one condition, and need nothing from each other. */
void forks_emit(struct emitter *emitter, const struct forks *forks, const struct ir_list *choices);
/* The same stores, in which a value that has a loop to run is a choice by its store's condition. */
struct step forks_guard_stores(const struct emitter *emitter, const struct step *step);

#endif
