/* The stand-in runs as any simulated GPU does; only the choice of it and the verdict differ. */
#include "eval/portable.h"

#include "eval/reference_code.h"

int portable_adopt(struct evaluator *evaluator, struct error *err)
{
    struct evaluator_spec *spec = &evaluator->spec;
    if (!spec->toolchain->nvidia || settings_text(spec->settings, SETTING_RUNNER) ||
        evaluator_evidence(spec->gpu, spec->toolchain, spec->settings) != EVIDENCE_NONE)
        return 0;
    if (!spec->toolchain->portable)
        return error_set(
            err, ERROR_SYSTEM,
            "there is no %s here, so set GAIA_RUNNER; checking without one needs hipcc: %s",
            spec->gpu->name, spec->toolchain->portable_fault);
    SCOPED(buf) cubin = {0};
    int status =
        spec->kernel->symbol ? reference_code_get(spec->kernel, spec->toolchain, &cubin, err) : 0;
    evaluator->native = *spec;
    spec->toolchain = spec->toolchain->portable;
    spec->gpu = gpu_for_target(spec->toolchain->target, NULL);
    return status;
}

static void explain_compile_error(const struct evaluator *evaluator, char **text)
{
    text_replace(text,
                 xasprintf("no %s is at hand, so it must also compile in portable form, with no "
                           "inline PTX, <mma.h>, CUB or cooperative groups:\n%s",
                           evaluator->native.gpu->name, *text));
}

void portable_withdraw_times(const struct evaluator *evaluator, struct verdict *verdict)
{
    const struct gpu *stand_in = evaluator->spec.gpu, *gpu = evaluator->native.gpu;
    if (verdict->status == VERDICT_REJECTED && verdict->stage == STAGE_COMPILE &&
        verdict->resources.registers)
        explain_compile_error(evaluator, &verdict->reason);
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
