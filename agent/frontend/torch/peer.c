#include "agent/frontend/torch/peer.h"

#include "agent/frontend/torch/library.h"
#include "agent/frontend/torch/torch.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/install.h"
#include "base/text.h"
#include "compiler/ir/reference.h"
#include "kernel/gpu.h"
#include "sim/control.h"
#include "sim/environment.h"

#include <math.h>
#include <stdlib.h>

static json_t *describe(const struct gpu *gpu)
{
    SCOPED_TEXT *path = install_path(SIM_LIBRARY_FOLDER "/libamdhip64.so");
    return json_pack("{so si si ss ss si si si sI sI sf sf sf sf}", "path", json_text(path),
                     "version", SIM_CONTROL_VERSION, "message_offset",
                     (int)offsetof(struct sim_report, problem.message), "name", gpu->name, "target",
                     gpu->target, "units", gpu->compute_units, "wave", gpu->wave_size, "shared",
                     gpu->lds_bytes, "memory", (json_int_t)gpu->memory_bytes, "l2",
                     (json_int_t)gpu->l2_bytes, "bandwidth", gpu->sustained_bandwidth, "launch",
                     gpu->launch_seconds, "flops16", fmax(gpu->matrix_fp16_flops, gpu->fp16_flops),
                     "flops32", fmax(gpu->matrix_fp32_flops, gpu->fp32_flops));
}

/* Each call is one operation of the text, which the baseline gives a kernel of its own. */
static double time_library(const struct frontend *frontend, const struct frontend_spec *spec,
                           const struct shape *shape, const char *text, struct error *err)
{
    struct frontend calls = {frontend->toolchain};
    char *dir = tempdir_make(err);
    SCOPED_TEXT *path = dir ? path_join(dir, "calls.so") : NULL;
    json_auto_t *reply = NULL;
    if (dir && ir_reference_load(text, "", spec->gpu, &calls.kernel, &calls.contract, err) == 0 &&
        library_write(&calls, spec->cache, calls.kernel.baseline, path, err) == 0)
        reply = torch_ask(frontend, json_pack("{ss so}", "do", "library", "path", json_text(path)),
                          shape, err);
    contract_release(&calls.contract);
    kernel_release(&calls.kernel);
    if (dir)
        tempdir_remove(dir);
    return json_get_number(reply, "seconds", NAN);
}

json_t *peer_time(const struct frontend *frontend, const struct frontend_spec *spec,
                  const struct shape *shape, struct error *err)
{
    json_auto_t *reply = torch_ask(
        frontend, json_pack("{ss so}", "do", "inductor", "gpu", describe(spec->gpu)), shape, err);
    const char *calls = json_get_text(reply, "library");
    double library = calls ? time_library(frontend, spec, shape, calls, err) : 0;
    if (!reply || isnan(library))
        return NULL;
    json_object_del(reply, "library");
    json_put_number(reply, "library_seconds", library);
    json_put_number(reply, "seconds", json_get_number(reply, "seconds", NAN) + library);
    return json_incref(reply);
}
