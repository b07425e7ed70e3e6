/*
 * Lifting: from a HIP kernel and its contract to the IR, which says what the kernel computes and
 * nothing about threads. The result is a conjecture. It takes the kernel to be free of races, and
 * compares sizes by sampling the contract, so only a candidate that passes the evaluator proves it.
 */
#ifndef GAIA_AGENT_LIFT_LIFT_H
#define GAIA_AGENT_LIFT_LIFT_H

#include "kernel/gpu.h"
#include "kernel/kernel.h"

/*
 * Returns the IR's text, whose parameters are the kernel's and then the let names. A kernel that
 * does not lift gives NULL and an ERROR_UNSUPPORTED that says why. Caller frees.
 */
char *lift_kernel(const struct kernel *kernel, const struct contract *contract, unsigned wave_size,
                  struct error *err);

/* Gives a HIP kernel that lifts its `ir_text`, and its `work` where the data does not decide that. */
void lift_attach(struct kernel *kernel, const struct contract *contract, const struct gpu *gpu);

#endif
