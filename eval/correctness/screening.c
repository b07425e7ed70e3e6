/*
 * A GPU reports no race, stray read or restored input, cannot run its workgroups in another order,
 * and may give right results in spite of all that. nvcc gives no IR to inspect. So a candidate that
 * is admitted on a GPU also meets those checks on the simulator, in its portable form if need be.
 */
#include "eval/judgement.h"

#include "base/cleanup.h"

/* Returns false where values differ. The GPU has got such values right, so the simulator is then not
 * running the same thing, and only its faults count. */
static bool run_trials(struct judgement *twin)
{
    const struct evaluator *evaluator = twin->evaluator;
    bool agrees = true;
    for (size_t i = 0; i < evaluator->trial_count && judgement_goes_on(twin); i++) {
        if (judgement_compare(twin, &evaluator->trials[i]) || twin->result.outcome != JOB_OK ||
            twin->verdict->status != VERDICT_REJECTED)
            continue;
        agrees = false;
        twin->verdict->status = VERDICT_ACCEPTED;
        text_replace(&twin->verdict->reason, NULL);
        twin->refutation = (struct refutation){0};
        twin->may_be_fusing = false;
    }
    return agrees;
}

/* Returns why the simulator has no say, or NULL. */
static const char *screen(struct judgement *twin, struct contract *contract)
{
    struct evaluator *evaluator = twin->evaluator;
    struct random rng = {evaluator->seed - twin->submission->draw - 1};
    if (!judgement_load(twin) && twin->verdict->stage == STAGE_COMPILE)
        return "it has no portable form";
    if (!run_trials(twin) && judgement_goes_on(twin))
        return "it gives other values there";
    if (evaluator->root->spec.toolchain->nvidia)
        coverage_admit(twin, contract);
    held_back_run(twin, &rng);
    admission_reach_kernels(twin, contract, &rng);
    if (twin->verdict->status == VERDICT_FAILED)
        return twin->verdict->reason;
    if (twin->refutation.ran_out)
        return "it runs too long there";
    bool is_fusing = twin->may_be_fusing && !twin->refutation.recipe.reversed &&
                     original_fuses(&evaluator->original);
    return is_fusing ? "its products are fused otherwise there" : NULL;
}

bool screening_run(struct judgement *judgement, struct contract *contract)
{
    struct verdict *verdict = judgement->verdict;
    if (judgement->evaluator->place.simulated || !judgement_goes_on(judgement))
        return false;
    struct evaluator *evaluator = evaluator_twin(judgement->evaluator);
    SCOPED(verdict) found = {0};
    SCOPED(judgement) twin = {0};
    if (evaluator)
        judgement_begin(&twin, evaluator, judgement->submission, true, &found);
    const char *obstacle =
        evaluator ? screen(&twin, contract) : judgement->evaluator->twin_fault.message;
    if (cleanup_interrupted())
        return judgement_fail(judgement, STAGE_CORRECTNESS,
                              &(struct error){ERROR_SYSTEM, "interrupted"});
    verdict->narrowed |= found.narrowed;
    strvec_extend(&verdict->notes, &found.notes);
    if (obstacle) {
        strvec_pushf(&verdict->notes,
                     "the simulator did not finish its checks for races and stray reads: %s",
                     obstacle);
        return false;
    }
    if (found.reason)
        judgement_reject(judgement, found.stage, NULL, NULL, "on the simulator, %s", found.reason);
    verdict->coverage = json_incref(found.coverage);
    return true;
}
