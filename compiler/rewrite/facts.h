/* What a contract says about a launch, written as the C++ of a candidate. */
#ifndef GAIA_COMPILER_REWRITE_FACTS_H
#define GAIA_COMPILER_REWRITE_FACTS_H

#include "kernel/kernel.h"

struct launch_facts {
    struct buf parameters;  /* of the new kernel, with __restrict__, each followed by a comma */
    struct buf arguments;   /* from gaia_launch to it, likewise */
    struct strvec values;   /* of each parameter, for the original's body */
    struct buf assumptions; /* statements about the scalars, for the optimiser */
    /* Statements for gaia_launch that define gaia_grid, gaia_block and gaia_shared as the original
     * launch has them. An axis of grid(any) uses the knob GAIA_BLOCKS. */
    struct buf geometry;
    struct buf block; /* the original block in the new kernel: constants where it is fixed */
    bool has_any_grid;
    bool picks_geometry;   /* the contract allows several, and `geometry` is just one of them */
    unsigned most_threads; /* in a block */
    bool has_axis[3];      /* whether the launch can be more than one thread wide there */
};

/* False if a candidate could not work out the original's geometry. Release the facts either way. */
bool launch_facts_init(struct launch_facts *facts, const struct contract *contract);
void launch_facts_release(struct launch_facts *facts);

#endif
