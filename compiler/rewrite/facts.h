/* What a contract says about a launch, written as the C++ of a candidate. */
#ifndef GAIA_COMPILER_REWRITE_FACTS_H
#define GAIA_COMPILER_REWRITE_FACTS_H

#include "kernel/kernel.h"

struct launch_facts {
    struct buf parameters; /* of the new kernel, with __restrict__, each followed by a comma */
    struct buf arguments;  /* from gaia_launch to it, likewise */
    struct strvec values;  /* of each parameter, for the original's body */
    struct buf
        known; /* statements for it, which tell the optimiser of the scalars and the geometry */
    /* Statements for gaia_launch that define gaia_grid, gaia_block and gaia_shared as the original
     * launch has them. An axis of grid(any) uses the knob GAIA_BLOCKS. */
    struct buf geometry;
    unsigned block[3]; /* 0 where the contract does not fix it */
    bool has_any_grid;
    bool picks_geometry; /* the contract allows several, and `geometry` is just one of them */
    bool is_picked[CONTRACT_GEOMETRY_COUNT]; /* the sizes in which they differ */
    unsigned most_threads;                   /* in a block */
    bool has_axis[3]; /* whether the launch can be more than one thread wide there */
};

/* False if a candidate could not work out the original's geometry. Release the facts either way. */
bool launch_facts_init(struct launch_facts *facts, const struct contract *contract);
void launch_facts_release(struct launch_facts *facts);

/* Appends a variable's value, as gaia_launch and the new kernel can both read it. */
void launch_facts_add_value(const struct contract *contract, int index, struct buf *out);
/* Appends a statement for the new kernel, which says that a variable has this value. */
void launch_facts_add_setting(const struct contract *contract, int index, const char *value,
                              struct buf *out);

#endif
