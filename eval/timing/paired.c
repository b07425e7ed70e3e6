/*
 * The benchmark on a real GPU. Reference and candidate take turns; each round has new data, and the
 * timed calls' own outputs are compared, so no call is timed without being checked.
 */
#include "eval/judgement.h"

#include "eval/runner/measure.h"
#include "kernel/code_object/code_object.h"

struct pair {
    struct judgement *judgement;
    struct random rng;
    struct trial trial;
    struct job_result result; /* the candidate's, in this round */
    unsigned turns;
    struct profile profile;
};

void paired_add_resources(struct profile *profile, const struct buf *code_object)
{
    struct code_object code;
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
    code_object_release(&code);
}

static void add_cuda_resources(struct profile *profile, const char *report)
{
    struct cuda_resources used = cuda_read_resources(report, profile->kernel);
    profile->resources.vgprs = used.registers;
    profile->resources.spilled_vgprs = used.spill_bytes / sizeof(uint32_t);
    profile->resources.scratch_bytes = used.stack_bytes;
    profile->resources.lds_bytes += used.shared_bytes;
}

static int take_candidate(struct pair *pair, double *seconds)
{
    struct judgement *judgement = pair->judgement;
    job_result_release(&pair->result);
    judgement->count = pair->profile.launches == 0;
    int status = judgement_run(judgement, &pair->trial, JOB_TIME, &pair->result);
    if (status == 0)
        status = judgement_accept_run(judgement, STAGE_BENCHMARK, &pair->trial, &pair->result);
    if (judgement->count)
        pair->profile = pair->result.profile;
    judgement->count = false;
    *seconds = pair->result.profile.time.seconds;
    return status;
}

static int take_reference(struct pair *pair, double *seconds)
{
    struct profile profile = {0};
    struct error err;
    if (original_retime(&pair->judgement->evaluator->original, &pair->trial, &profile, &err) < 0)
        return judgement_fail(pair->judgement, STAGE_BENCHMARK, &err);
    *seconds = profile.time.seconds;
    return 0;
}

static int take(void *context, unsigned round, bool is_candidate, double *seconds)
{
    struct pair *pair = context;
    struct judgement *judgement = pair->judgement;
    struct error err;
    bool opens_round = pair->turns++ == 2 * round;
    if (opens_round) {
        pair->trial.recipe.seed = random_next(&pair->rng);
        if (trial_fill(&pair->trial, judgement->evaluator->spec.settings, &err) < 0)
            return judgement_fail(judgement, STAGE_BENCHMARK, &err);
    }
    if ((is_candidate ? take_candidate : take_reference)(pair, seconds) < 0)
        return -1;
    if (opens_round)
        return 0;
    return judgement_accept_outputs(judgement, STAGE_BENCHMARK, &pair->trial, &pair->result, false);
}

int paired_time(struct judgement *judgement, const struct timed_case *timed, struct timing *timing)
{
    const struct trial *model = &timed->trial;
    struct pair pair = {.judgement = judgement,
                        .rng = {model->recipe.seed},
                        .trial = {model->contract, model->shape, model->recipe}};
    struct measurement measurement;
    int status = measure_pair(&measurement, take, &pair, !judgement->admitting);
    *timing = (struct timing){pair.profile, measurement.reference_seconds, measurement.speedup_low,
                              measurement.speedup_high};
    timing->profile.time.seconds = timing->profile.longest_seconds = measurement.seconds;
    paired_add_resources(&timing->profile, &judgement->code_object);
    if (judgement->resource_report)
        add_cuda_resources(&timing->profile, judgement->resource_report);
    job_result_release(&pair.result);
    trial_release(&pair.trial);
    return status;
}
