/* The work behind gaia-cc's miss: from a marked source to the plan for its object. */
#ifndef GAIA_CLI_PREPARE_JOB_H
#define GAIA_CLI_PREPARE_JOB_H

#include "wrapper/job.h"

/*
 * Appends the plan, and keeps it in the direct index where it will hold next time. Prints what goes
 * wrong, and returns an exit status: anything but 0 fails the build.
 */
int prepare_job(const struct job *job, struct settings *settings, struct buf *answer);

#endif
