/*
 * A GPU reports no race, no stray read and no missing wait, and may give right results in spite of
 * them. So a candidate that is admitted on one also runs under the simulator's checks.
 */
#include "eval/judgement.h"

/* For each trial. What a longer run would have shown after this is left to the comparisons. */
#define SCREENING_LIMIT 3000000

void screening_run(struct judgement *judgement)
{
    const struct evaluator *evaluator = judgement->evaluator;
    const struct toolchain *toolchain = evaluator->spec.toolchain;
    const struct toolchain *portable = toolchain->nvidia ? toolchain->portable : NULL;
    const struct gpu *gpu =
        portable ? gpu_for_target(portable->target, NULL) : evaluator->place.gpu;
    if (evaluator->place.simulated || !gpu_is_simulated(gpu) || !judgement_goes_on(judgement))
        return;
    SCOPED(place) place = {0};
    SCOPED(candidate_build) build = {0};
    struct error err;
    place_simulate(&place, gpu, portable ? portable : toolchain);
    /* There is no portable form where the candidate uses what only NVIDIA's GPUs have. */
    if (portable)
        judgement_build(judgement, portable, &build, &err);
    const struct buf *program = portable ? &build.library : &judgement->session.program;
    SCOPED(session) session = {&place, .must_confine = judgement->session.must_confine};
    buf_add(&session.program, buf_str(program), program->len);
    for (size_t i = 0; i < evaluator->trial_count && program->len && judgement_goes_on(judgement);
         i++) {
        const struct trial *trial = &evaluator->trials[i];
        struct job job = original_job(&evaluator->original, trial, JOB_FULL, SCREENING_LIMIT, true);
        job_result_release(&judgement->result);
        if (session_run(&session, &job, &judgement->result, &err) == 0 &&
            judgement->result.outcome == JOB_FAULT)
            judgement_accept_run(judgement, STAGE_CORRECTNESS, trial);
    }
}
