/* Calls on a real GPU, and their timing. */
#ifndef GAIA_EVAL_RUNNER_MAIN_STOPWATCH_H
#define GAIA_EVAL_RUNNER_MAIN_STOPWATCH_H

#include "eval/runner/main/region.h"

/*
 * Makes the job's call and waits for it. A JOB_TIME is called again and again: once to warm up, and
 * then from cold caches, with its outputs and scratch memory as they were at first. Its time is the
 * median, and its outputs are the last call's. `regions` are by argument.
 */
void stopwatch_call(struct device *device, const struct job *job, struct region *regions,
                    void **arguments, struct job_result *result);

#endif
