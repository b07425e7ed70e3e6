/* Chooses the place for a GPU's jobs, and the command that starts a runner there. */
#include "eval/runner/place.h"

#include "base/install.h"
#include "base/sandbox.h"
#include "kernel/gpu.h"

int place_find(struct place *place, const struct gpu *gpu, const struct settings *settings,
               struct error *err)
{
    (void)settings;
    *place = (struct place){.gpu = gpu, .simulated = true};
    if (!gpu_is_simulated(gpu))
        return error_set(err, ERROR_UNSUPPORTED,
                         "there is no %s here, and the simulator cannot run %s code; "
                         "set GAIA_RUNNER to reach one",
                         gpu->name, gpu->target);
    strvec_take(&place->argv, install_path("lib/gaia/gaia-runner"));
    sandbox_environment(&place->env);
    return 0;
}

void place_release(struct place *place)
{
    strvec_release(&place->argv);
    strvec_release(&place->env);
}
