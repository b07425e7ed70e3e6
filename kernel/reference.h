/* What `--reference FILE --kernel NAME --contract TEXT` mean for a HIP or CUDA file. */
#ifndef GAIA_KERNEL_REFERENCE_H
#define GAIA_KERNEL_REFERENCE_H

#include "kernel/kernel.h"

/*
 * Loads one kernel and its finished contract. `name` may be NULL where the file has one marked
 * kernel, or one kernel. The contract is the nearest gaia.contracts' entry, overridden by the mark,
 * overridden by `clauses` (may be NULL). A kernel that Gaia cannot handle is no failure, but has
 * kernel->unsupported set and an empty contract. Release both whether or not this fails.
 */
int reference_load(const char *path, const char *name, const char *clauses,
                   const struct toolchain *toolchain, struct kernel *kernel,
                   struct contract *contract, struct error *err);

#endif
