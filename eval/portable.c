#include "eval/portable.h"

#include "base/cleanup.h"
#include "kernel/candidate.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"

#include <stdlib.h>

int portable_adopt(struct evaluator *evaluator, struct error *err)
{
    struct evaluator_spec *spec = &evaluator->spec;
    if (!spec->toolchain->nvidia || settings_text(spec->settings, SETTING_RUNNER) ||
        evaluator_evidence(spec->gpu, spec->toolchain, spec->settings) != EVIDENCE_NONE)
        return 0;
    if (!spec->toolchain->portable)
        return error_set(
            err, ERROR_SYSTEM,
            "there is no %s here, and checking without one needs hipcc; install it, or "
            "set GAIA_RUNNER",
            spec->gpu->name);
    struct buf cubin = {0};
    int status = spec->kernel->symbol
                     ? kernel_compile_reference(spec->kernel, spec->toolchain, &cubin, err)
                     : 0;
    buf_release(&cubin);
    evaluator->native = *spec;
    spec->toolchain = spec->toolchain->portable;
    spec->gpu = gpu_for_target(spec->toolchain->target, NULL);
    return status;
}

int portable_compile_native(struct judgement *judgement, const struct submission *submission)
{
    const struct evaluator_spec *spec = &judgement->evaluator->native;
    struct error err;
    char *dir = tempdir_make(&err);
    struct candidate_job job = {
        .toolchain = spec->toolchain,
        .kernel = spec->kernel,
        .contract = spec->contract,
        .source = submission->source,
        .dir = dir,
        .timeout = submission->compile_seconds,
        .unconfined = submission->trusted || settings_flag(spec->settings, SETTING_UNCONFINED),
    };
    struct candidate_build build = {0};
    int status = dir ? candidate_compile(&job, &build, &err) : -1;
    if (status < 0)
        judgement_fail(judgement, STAGE_COMPILE, &err);
    else if (!build.ok)
        status = judgement_reject(judgement, STAGE_COMPILE, NULL, NULL, "%s", build.diagnostics);
    else
        judgement->verdict->resources = cuda_read_resources(build.resource_report, NULL);
    candidate_build_release(&build);
    tempdir_remove(dir);
    return status;
}

static void explain_compile_error(const struct evaluator *evaluator, char **text)
{
    char *told = xasprintf("no %s is at hand, so it must also compile in portable form, with no "
                           "inline PTX, <mma.h>, CUB or cooperative groups:\n%s",
                           evaluator->native.gpu->name, *text);
    free(*text);
    *text = told;
}

void portable_withdraw_times(const struct evaluator *evaluator, struct verdict *verdict)
{
    const struct gpu *stand_in = evaluator->spec.gpu, *gpu = evaluator->native.gpu;
    if (verdict->status == VERDICT_REJECTED && verdict->stage == STAGE_COMPILE &&
        verdict->resources.registers) {
        explain_compile_error(evaluator, &verdict->reason);
        explain_compile_error(evaluator, &verdict->feedback);
    }
    if (!verdict->reason) {
        struct buf text = {0};
        buf_printf(&text,
                   "No %s is at hand. These figures are a rough guide, from the portable form on a "
                   "simulated %s.\n",
                   gpu->name, stand_in->name);
        verdict->evidence = EVIDENCE_SIMULATED;
        verdict_describe(verdict, stand_in, &text);
        verdict->guidance = text.data;
    }
    if (verdict == &evaluator->baseline)
        strvec_pushf(&verdict->notes,
                     "compiled by nvcc for %s, and its portable form checked on the wave32 "
                     "simulator (%s); it has not run on an NVIDIA GPU, so no speedup is claimed",
                     gpu->target, stand_in->target);
    verdict->evidence = EVIDENCE_NONE;
    verdict->estimate = verdict->speedup;
    verdict->speedup = verdict->roofline = verdict->seconds = verdict->reference_seconds = 0;
    verdict->faster = false;
    for (size_t i = 0; i < verdict->shape_count; i++)
        verdict->shapes[i].timed = false;
    buf_release(&verdict->object);
}
