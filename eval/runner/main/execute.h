/* Carries out one job on an open device. */
#ifndef GAIA_EVAL_RUNNER_MAIN_EXECUTE_H
#define GAIA_EVAL_RUNNER_MAIN_EXECUTE_H

#include "eval/runner/job.h"
#include "eval/runner/main/device.h"

/* Always fills `result`, which the caller releases. */
void execute_job(struct device *device, const struct job *job, struct job_result *result);

#endif
