/*
 * The benchmark on a real GPU. Reference and candidate take turns; each round has new data, and the
 * timed calls' own outputs are compared, so no call is timed without being checked.
 */
#include "eval/judgement.h"

#include "eval/timing/measure.h"
#include "kernel/code_object/code_object.h"

#include <math.h>

#define FAR_APART 1.15

struct pair {
    struct judgement *judgement;
    struct random rng;
    struct trial trial;
    unsigned turns;
    struct profile *profile; /* the candidate's, from its first call */
};

void paired_add_resources(struct profile *profile, const struct buf *code_object)
{
    SCOPED(code_object) code = {0};
    if (code_object->len == 0 ||
        code_object_parse(&code, code_object->data, code_object->len, NULL) < 0)
        return;
    const struct code_kernel *kernel = code_object_kernel(&code, profile->kernel);
    if (kernel) {
        struct profile_resources *resources = &profile->resources;
        resources->vgprs = kernel->vgprs;
        resources->sgprs = kernel->sgprs;
        resources->spilled_vgprs = kernel->vgpr_spills;
        resources->spilled_sgprs = kernel->sgpr_spills;
        resources->scratch_bytes = kernel->scratch_bytes;
        resources->lds_bytes += kernel->lds_bytes;
    }
}

static int take(void *context, unsigned round, bool is_candidate, double *seconds)
{
    struct pair *pair = context;
    struct judgement *judgement = pair->judgement;
    struct trial *trial = &pair->trial;
    struct error err;
    bool opens_round = pair->turns++ == 2 * round, counts = pair->profile->launches == 0;
    if (opens_round)
        trial->recipe.seed = random_next(&pair->rng);
    if ((opens_round && trial_fill(trial, judgement->evaluator->spec.settings, &err) < 0) ||
        (!is_candidate &&
         original_expect(&judgement->evaluator->original, trial, JOB_TIME, &err) < 0))
        judgement_fail(judgement, STAGE_BENCHMARK, &err);
    if (is_candidate && judgement_run(judgement, trial, JOB_TIME, counts) &&
        judgement_accept_run(judgement, STAGE_BENCHMARK, trial) && counts)
        *pair->profile = judgement->result.profile;
    *seconds = (is_candidate ? &judgement->result : &trial->expected)->profile.time.seconds;
    if (!opens_round && judgement_goes_on(judgement))
        judgement_accept_outputs(judgement, STAGE_BENCHMARK, trial, false);
    return judgement_goes_on(judgement) ? 0 : -1;
}

/* In a search, a candidate that is far from the original needs no rounds. Returns whether it is. */
static bool time_alone(struct judgement *judgement, struct trial *model, struct profile *profile)
{
    if (judgement->admitting || !judgement_run(judgement, model, JOB_TIME, true) ||
        !judgement_accept_run(judgement, STAGE_BENCHMARK, model) ||
        !judgement_accept_outputs(judgement, STAGE_BENCHMARK, model, false))
        return !judgement_goes_on(judgement);
    *profile = judgement->result.profile;
    return fabs(log(profile->time.seconds / model->expected.profile.time.seconds)) > log(FAR_APART);
}

static void time_in_rounds(struct judgement *judgement, const struct trial *model,
                           struct verdict_shape *entry)
{
    struct profile *profile = &entry->profile;
    struct pair pair = {judgement,
                        {model->recipe.seed},
                        {model->contract, model->shape, model->recipe},
                        .profile = profile};
    struct measurement measurement;
    measure_pair(&measurement, take, &pair, !judgement->admitting);
    trial_release(&pair.trial);
    entry->reference_seconds = measurement.reference_seconds;
    entry->speedup_low = measurement.speedup_low;
    entry->speedup_high = measurement.speedup_high;
    profile->time.seconds = profile->longest_seconds = measurement.seconds;
}

void paired_time(struct judgement *judgement, struct trial *model, struct verdict_shape *entry)
{
    struct profile *profile = &entry->profile;
    if (!time_alone(judgement, model, profile))
        time_in_rounds(judgement, model, entry);
    paired_add_resources(profile, &judgement->build.code_object);
    if (!judgement->build.resource_report)
        return;
    struct cuda_resources used =
        cuda_read_resources(judgement->build.resource_report, profile->kernel);
    profile->resources.vgprs = used.registers;
    profile->resources.spilled_vgprs = used.spill_bytes / sizeof(uint32_t);
    profile->resources.scratch_bytes = used.stack_bytes;
    profile->resources.lds_bytes += used.shared_bytes;
}
