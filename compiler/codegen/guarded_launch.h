/* The gaia_launch() of an output, which returns an error outside the verified contract. */
#ifndef GAIA_COMPILER_CODEGEN_GUARDED_LAUNCH_H
#define GAIA_COMPILER_CODEGEN_GUARDED_LAUNCH_H

#include "kernel/contract.h"

/*
 * Renames the gaia_launch() that `source` defines, and appends one that checks and then calls it.
 * That also defines gaia_refusal(), which takes the geometry, the scalars and room for the sizes.
 */
void guarded_launch_add(const struct contract *contract, struct buf *source);

#endif
