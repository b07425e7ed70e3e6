/* Where jobs for a GPU run: on a matching local GPU, behind GAIA_RUNNER, or on the simulator. */
#ifndef GAIA_EVAL_RUNNER_PLACE_H
#define GAIA_EVAL_RUNNER_PLACE_H

#include "base/json.h"
#include "base/settings.h"
#include "base/strvec.h"

struct gpu;
struct toolchain;

struct place {
    const struct gpu *gpu; /* the product that was found, which has the target that was asked for */
    bool simulated;
    char *remote; /* GAIA_RUNNER, where the rest is the other machine's business; or NULL */

    struct strvec argv; /* starts a runner, which talks on its stdin and stdout */
    struct strvec env;
    const char *xnack; /* the HSA_XNACK that the code needs, or NULL; static */

    /* Of a local GPU. */
    int device;            /* the runtime's number for it */
    char *bus_id;          /* the same in every process, whichever devices each can see */
    char *runtime;         /* the library that GAIA_RUNTIME names, or NULL */
    const json_t *folders; /* in which the runtime finds its libraries; static */
    const char *fault;     /* why this machine's GPUs cannot be used, or NULL; static */
    char *profiler;        /* the path of rocprofv3, or NULL */
};

/*
 * An ERROR_UNSUPPORTED where nothing can run this GPU's code, or an ERROR_SYSTEM where GAIA_RUNNER
 * leads nowhere; then there is nothing to release. The ROCm of `toolchain`, which may be NULL, is
 * the first choice for a runtime. Safe from any thread.
 */
int place_find(struct place *place, const struct gpu *gpu, const struct toolchain *toolchain,
               const struct settings *settings, struct error *err);
/* The same without regard to GAIA_RUNNER or a toolchain. */
int place_find_here(struct place *place, const struct gpu *gpu, const struct settings *settings,
                    struct error *err);
/* The simulator, whatever GPU is here. */
void place_simulate(struct place *place, const struct gpu *gpu, const struct toolchain *toolchain);
void place_release(struct place *place);

/*
 * Waits until no other Gaia process or thread is using the place's GPU. Returns a value for
 * place_unlock(), or -1 after an interrupt or where the lock file cannot be opened. Says whether it
 * had to wait.
 */
int place_lock(const struct place *place, bool *waited, struct error *err);
void place_unlock(int lock);
/* The file for flock(), which exists once place_lock() has been called. The caller frees it. */
char *place_lock_path(const struct place *place);

#endif
