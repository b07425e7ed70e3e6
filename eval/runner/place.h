/* Where jobs for a GPU run: on a matching local GPU, behind GAIA_RUNNER, or on the simulator. */
#ifndef GAIA_EVAL_RUNNER_PLACE_H
#define GAIA_EVAL_RUNNER_PLACE_H

#include "base/settings.h"
#include "base/strvec.h"

struct gpu;

struct place {
    const struct gpu *gpu;
    bool simulated;
    bool remote;        /* so a runner that falls silent may only be a lost connection */
    struct strvec argv; /* starts a runner, which talks on its stdin and stdout */
    struct strvec env;
};

/* An ERROR_UNSUPPORTED where nothing can run this GPU's code, and then nothing to release. */
int place_find(struct place *place, const struct gpu *gpu, const struct settings *settings,
               struct error *err);
void place_release(struct place *place);

#endif
