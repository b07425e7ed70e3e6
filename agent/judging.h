/* The work of `gaia eval`: a user's own candidates, judged against any kind of reference. */
#ifndef GAIA_AGENT_JUDGING_H
#define GAIA_AGENT_JUDGING_H

#include "agent/frontend/frontend.h"
#include "eval/evaluator.h"

struct judging {
    /* From the caller. The last three texts may be NULL. */
    const char *reference, *gpu_name, *report, *kernel_name, *clauses;
    struct strvec paths; /* at least one */
    bool quick;
    struct settings settings; /* only the flags */

    struct strvec sources;
    const struct gpu *gpu;
    struct frontend frontend;
    struct verdict *verdicts; /* one for each path, even after a failure */
};

int judging_run(struct judging *judging, struct error *err);
/* The first failure or rejection, or else the fastest. */
const struct verdict *judging_outcome(const struct judging *judging);
int judging_write_report(const struct judging *judging, struct error *err);
void judging_release(struct judging *judging);

#endif
