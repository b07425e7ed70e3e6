/* Folds, and reductions that are scans, joined into one loop that a thread walks in order. */
#ifndef GAIA_COMPILER_CODEGEN_CHAIN_H
#define GAIA_COMPILER_CODEGEN_CHAIN_H

#include "compiler/codegen/emit.h"

struct chain {
    node_ref index;
    struct ir_list states, first, next; /* each state is an IR_STATE of the index */
    struct ir_list loops, results;      /* what has been added, and the state that each gives */
    node_ref goes_on;                   /* once it fails, no state changes again */
    bool reads_ahead;                   /* it makes a step after the last result */
    struct step step;                   /* the stores of each step, if it makes any */
};

struct chain chain_make(node_ref index);
void chain_release(struct chain *chain);
/* Adds a fold or a reduction whose range starts with the chain's, and returns its state. */
node_ref chain_add(struct chain *chain, node_ref loop);
/*
 * Makes a chain along one of the step's indices, in which each loop that ends at that index is a
 * state, and takes the step's stores. False if there is no such loop, or the order would show.
 */
bool chain_along(struct chain *chain, const struct step *step);
/* Whether a value is 0 or 1 as long as the state is. */
bool chain_is_flag(node_ref node, node_ref state);
/* The next values, and what the stores evaluate. */
struct ir_list chain_roots(const struct chain *chain);

/* Declares a variable for each state, and returns their names. */
const char **chain_declare(struct emitter *emitter, const struct chain *chain);
/* Makes a step at each position, in a scope that ends with this. */
void chain_advance(struct emitter *emitter, const struct chain *chain, const char *const *names,
                   const node_ref *positions, unsigned count);
/* Says that the variables now hold the results. */
void chain_finish(struct emitter *emitter, const struct chain *chain, const char *const *names);

/* In emit_loops.c: all of that, by one thread alone. */
void emit_chain(struct emitter *emitter, const struct chain *chain);

#endif
