/* Carries out one job on an open device. */
#ifndef GAIA_EVAL_RUNNER_MAIN_EXECUTE_H
#define GAIA_EVAL_RUNNER_MAIN_EXECUTE_H

#include "base/arena.h"
#include "eval/runner/main/region.h"

/* Always fills `result`, which the caller releases. */
void execute_job(struct device *device, const struct job *job, struct job_result *result);

/* A job in progress. The arrays are by argument. */
struct call {
    struct device *device;
    const struct job *job;
    struct job_result *result;
    struct region *regions;
    void **arguments; /* the address of each one's value */
};

/* packing.c: where the kernel has a map, makes `arguments` its own. Fails as call_require() does. */
int call_pack(struct call *call);
/* Makes the data of each table in the job the addresses of its targets, which `arena` then holds. */
void call_point_tables(const struct call *call, struct arena *arena);
/* Copies buffers to the device variables that they stand for, or back. Returns the runtime's status. */
int call_copy_variables(const struct call *call, bool back);

/* Returns 0 if the runtime's `status` is 0. Otherwise `what` failed, which is not the job's fault. */
int call_require(struct call *call, const char *what, int status);
/*
 * stopwatch.c: makes the call on a real GPU and waits for it. A JOB_TIME is called again and again:
 * once to warm up, and then from cold caches, with its outputs and scratch memory as they were at
 * first. Its time is the median, and its outputs are the last call's.
 */
void call_on_gpu(struct call *call);

#endif
