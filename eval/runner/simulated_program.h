/* Makes an unmodified HIP program load the simulator in place of ROCm's runtime. */
#ifndef GAIA_EVAL_RUNNER_SIMULATED_PROGRAM_H
#define GAIA_EVAL_RUNNER_SIMULATED_PROGRAM_H

#include "base/error.h"
#include "base/strvec.h"

/* Changes `env`, a list of NAME=VALUE, for running `program`, which is a path or a name in PATH. */
int simulated_program_environment(struct strvec *env, const char *program, struct error *err);

#endif
