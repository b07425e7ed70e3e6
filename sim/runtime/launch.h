/* A kernel launch, from the program's request to its report. */
#ifndef GAIA_SIM_RUNTIME_LAUNCH_H
#define GAIA_SIM_RUNTIME_LAUNCH_H

#include "sim/runtime/program.h"

/* The keys of a launch's `extra` list. */
enum {
    EXTRA_BUFFER = 1,
    EXTRA_SIZE = 2,
    EXTRA_END = 3
};

struct launch {
    const void *stub; /* or a hipFunction_t */
    struct hip_dim3 grid, block;
    struct hip_dim3 grid_threads; /* zero unless the grid was given in threads */
    size_t lds_bytes;
    bool cooperative;
    uint8_t *args; /* the explicit arguments, laid out for the kernel; owned */
    size_t arg_bytes;
};

/*
 * Checks that the launch is legal, and copies its arguments from `params`, which has a pointer to
 * each, or from the list `extra`. On failure the launch owns nothing.
 */
enum hip_error launch_prepare(struct launch *launch, void **params, void **extra);

/* Runs a prepared launch to its end. */
enum hip_error launch_run(const struct launch *launch, const void *stream);

#endif
