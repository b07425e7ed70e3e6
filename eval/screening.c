/*
 * A GPU reports no race, no stray read and no missing wait, and may give right results in spite of
 * them. So a candidate that is admitted on one also runs under the simulator's checks.
 */
#include "eval/judgement.h"

#include "kernel/gpu.h"

/* For each trial. What a longer run would have shown after this is left to the comparisons. */
#define SCREENING_LIMIT 3000000

int screening_run(struct judgement *judgement)
{
    const struct evaluator *evaluator = judgement->evaluator;
    if (evaluator->place.simulated || !gpu_is_simulated(evaluator->place.gpu))
        return 0;
    struct place place;
    place_simulate(&place, evaluator->place.gpu);
    struct session session = {.place = &place, .must_confine = judgement->session.must_confine};
    buf_add(&session.program, judgement->session.program.data, judgement->session.program.len);
    int status = 0;
    for (size_t i = 0; i < evaluator->trial_count && status == 0; i++) {
        const struct trial *trial = &evaluator->trials[i];
        struct job job = original_job(&evaluator->original, trial, JOB_FULL, SCREENING_LIMIT);
        struct job_result result;
        struct error err;
        trial_to_job(trial, true, &job);
        if (session_run(&session, &job, &result, &err) == 0 && result.outcome == JOB_FAULT)
            status = judgement_accept_run(judgement, STAGE_CORRECTNESS, trial, &result);
        job_result_release(&result);
        job_release(&job);
    }
    session_release(&session);
    place_release(&place);
    return status;
}
