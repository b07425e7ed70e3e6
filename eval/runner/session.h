/* A runner process that holds one program and runs jobs with it, one at a time. */
#ifndef GAIA_EVAL_RUNNER_SESSION_H
#define GAIA_EVAL_RUNNER_SESSION_H

#include "eval/runner/job.h"
#include "eval/runner/place.h"

/* Set `place`, `program` and perhaps the three after them; zero the rest. Once used, it must not move. */
struct session {
    const struct place *place;
    struct buf program; /* owned: a candidate's shared library, or with `symbol` a code object */
    const char *symbol; /* the kernel to launch */
    bool must_confine;  /* fail where the runner's system cannot confine it */
    const char *argument_map; /* the text of the kernel's, where it has one */

    struct channel channel;
    char *scratch;       /* the temporary folder of a runner on a GPU */
    uint64_t connection; /* the number of the one to GAIA_RUNNER that knows the program, or 0 */
};

/*
 * Runs a job, starting a runner if none is running. A crash or a hang is a result; -1 means that
 * the job could not be run, which is never the program's fault. Outputs have the sizes that the
 * job asked for. `result` is always initialised and must be released.
 */
int session_run(struct session *session, const struct job *job, struct job_result *result,
                struct error *err);
/* Adds what a runner must know to open the program, which becomes the last block. */
void session_describe(const struct session *session, struct message *request);
void session_release(struct session *session);

#endif
