/*
 * Lifting: from a HIP kernel and its contract to the IR, which says what the kernel computes and
 * nothing about threads. The result holds for every launch of the contract, with any geometry that it
 * allows, if the kernel is well defined there: free of races, of signed overflow, of stray reads and
 * of endless loops.
 */
#ifndef GAIA_COMPILER_LIFT_LIFT_H
#define GAIA_COMPILER_LIFT_LIFT_H

#include "kernel/gpu.h"
#include "kernel/kernel.h"

/*
 * Returns the IR's text, whose parameters are the kernel's and then the let names. A kernel that
 * does not lift gives NULL and an ERROR_UNSUPPORTED that says why, as "file:line: ...". Caller frees.
 */
char *lift_kernel(const struct kernel *kernel, const struct contract *contract,
                  const struct gpu *gpu, struct error *err);
/* The same, and adds to `*effort` a count of its work, of which 1 is about a second. */
char *lift_with_effort(const struct kernel *kernel, const struct contract *contract,
                       const struct gpu *gpu, double *effort, struct error *err);

/* Gives a HIP kernel that lifts its `ir_text`, and its `work` where the data does not decide that.
 * Any other gets its `why_opaque`. */
void lift_attach(struct kernel *kernel, const struct contract *contract, const struct gpu *gpu);
/* Undoes that. */
void lift_detach(struct kernel *kernel);

#endif
