/*
 * A GPU reports no race, no stray read and no missing wait, and may give right results in spite of
 * them. So a candidate that is admitted on one also runs under the simulator's checks.
 */
#include "eval/judgement.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/candidate.h"
#include "kernel/gpu.h"

/* For each trial. What a longer run would have shown after this is left to the comparisons. */
#define SCREENING_LIMIT 3000000

/* Leaves the session without a program where the candidate uses what only NVIDIA's GPUs have. */
static void compile_portable(const struct evaluator_spec *spec, const char *source,
                             struct session *session)
{
    struct error err;
    char *dir = tempdir_make(&err);
    struct candidate_job job = {.toolchain = spec->toolchain->portable,
                                .kernel = spec->kernel,
                                .contract = spec->contract,
                                .source = source,
                                .dir = dir,
                                .link = true,
                                .unconfined = !session->must_confine};
    struct candidate_build build = {0};
    if (dir && candidate_compile(&job, &build, &err) == 0 && build.ok)
        file_read(build.library, SIZE_MAX / 2, &session->program, NULL);
    candidate_build_release(&build);
    tempdir_remove(dir);
}

int screening_run(struct judgement *judgement, const struct submission *submission)
{
    const struct evaluator *evaluator = judgement->evaluator;
    const struct toolchain *toolchain = evaluator->spec.toolchain;
    const struct toolchain *portable = toolchain->nvidia ? toolchain->portable : NULL;
    const struct gpu *gpu =
        portable ? gpu_for_target(portable->target, NULL) : evaluator->place.gpu;
    if (evaluator->place.simulated || !gpu_is_simulated(gpu))
        return 0;
    struct place place;
    place_simulate(&place, gpu, portable ? portable : toolchain);
    struct session session = {.place = &place, .must_confine = judgement->session.must_confine};
    if (portable)
        compile_portable(&evaluator->spec, submission->source, &session);
    else
        buf_add(&session.program, judgement->session.program.data, judgement->session.program.len);
    int status = 0;
    for (size_t i = 0; i < evaluator->trial_count && session.program.len && status == 0; i++) {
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
