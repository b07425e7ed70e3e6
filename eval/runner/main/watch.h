/*
 * Calls the program and watches it. A candidate reaches the runtime only through the functions
 * that watch.c exports in the runtime's place, and is stopped at its first problem.
 */
#ifndef GAIA_EVAL_RUNNER_MAIN_WATCH_H
#define GAIA_EVAL_RUNNER_MAIN_WATCH_H

#include "eval/runner/main/device.h"

/* Call it once, on the thread that will run jobs, before a candidate is loaded. */
void watch_install(struct device *device);

/* Makes one call without waiting for the device, and adds what happened to `result`. */
void watch_call(const struct job *job, void **arguments, struct job_result *result);
/* The same on the simulator, which also tells the time. */
void watch_simulate(const struct job *job, void **arguments, struct job_result *result);

/* Lets the next call reuse the last one's scratch blocks, spoiled, so that it allocates none. */
void watch_rewind(void);

/* Once the device is idle: checks the guard bands of what gaia_scratch gave out, and frees it. */
void watch_finish(struct job_result *result);

#endif
