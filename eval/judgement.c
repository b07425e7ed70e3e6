/* Runs a candidate on one trial, and turns what goes wrong into a verdict. */
#include "eval/judgement.h"

#include "base/text.h"
#include "eval/correctness/compare.h"
#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>

/* A candidate counts as hung once it is this far past what its smaller trials led one to expect. */
enum {
    PATIENCE_BASE = 24000000,
    PATIENCE_FACTOR = 8,
};
#define ENOUGH_SAMPLES 32

int judgement_reject(struct judgement *judgement, enum verdict_stage stage,
                     const struct trial *trial, const char *gist, const char *fmt, ...)
{
    struct verdict *verdict = judgement->verdict;
    struct buf reason = {0};
    if (trial) {
        buf_puts(&reason, "at ");
        trial_describe(trial, &reason);
        buf_puts(&reason, ": ");
    }
    va_list args;
    va_start(args, fmt);
    /* A reason goes into reports and shared entries, where recorded values may not. */
    if (trial && trial->recipe.recorded)
        buf_puts(&reason, gist);
    else
        buf_vprintf(&reason, fmt, args);
    va_end(args);
    verdict->status = VERDICT_REJECTED;
    verdict->stage = stage;
    verdict->reason = buf_detach(&reason);
    if (trial && judgement->secret)
        verdict->feedback =
            xasprintf("it failed on a held-back shape inside the contract, with %s: %s",
                      trial_data_name(trial), gist);
    else
        verdict->feedback = xstrdup(verdict->reason);
    return -1;
}

int judgement_fail(struct judgement *judgement, enum verdict_stage stage, const struct error *err)
{
    struct verdict *verdict = judgement->verdict;
    verdict->status = VERDICT_FAILED;
    verdict->stage = stage;
    verdict->cause = err->kind;
    verdict->reason = xstrdup(err->message);
    verdict->feedback =
        xstrdup(judgement->secret ? "a held-back shape could not be run" : err->message);
    return -1;
}

/* A few long workgroups may all be partly filled tiles, and then tell nothing of the bytes moved. */
static double sampling_error(const struct job_result *result)
{
    const struct profile_counters *counters = &result->profile.counters;
    double share = (double)result->instructions / fmax((double)counters->instructions, 1);
    double samples = share * (double)counters->workgroups;
    if (samples < ENOUGH_SAMPLES)
        return share >= 1 ? 0.3 : 1;
    return 1.6 / sqrt(fmin(samples, 256));
}

int judgement_run(struct judgement *judgement, const struct trial *trial, enum job_mode mode,
                  struct job_result *result)
{
    uint64_t limit = mode == JOB_TIME ? TIMING_LIMIT : PATIENCE_BASE;
    double effort = judgement->effort_basis > 0 ? fmax(judgement->effort, 2) : 8;
    if (mode != JOB_PROBE)
        limit += (uint64_t)(PATIENCE_FACTOR * effort * (double)trial->instructions);
    struct job job = original_job(&judgement->evaluator->original, trial, mode, limit);
    struct error err;
    job.count = judgement->count;
    job.wary = mode == JOB_FULL &&
               (trial->recipe.style == STYLE_POSITIVE || trial->recipe.style == STYLE_CLEARED);
    trial_to_job(trial, true, &job);
    int status = session_run(&judgement->session, &job, result, &err);
    job_release(&job);
    if (status < 0)
        return judgement_fail(judgement, mode == JOB_TIME ? STAGE_BENCHMARK : STAGE_CORRECTNESS,
                              &err);
    if (mode == JOB_TIME)
        judgement->sampling_error = sampling_error(result);
    return 0;
}

int judgement_accept_run(struct judgement *judgement, enum verdict_stage stage,
                         const struct trial *trial, const struct job_result *result)
{
    const struct signature *signature = trial->contract->signature;
    if (result->outcome == JOB_OK)
        return 0;
    if (result->outcome == JOB_UNSUPPORTED) {
        struct error err;
        (void)error_set(&err, ERROR_UNSUPPORTED, "%s", result->message);
        return judgement_fail(judgement, stage, &err);
    }
    bool named = result->argument >= 0 && (size_t)result->argument < signature->count;
    return judgement_reject(judgement, result->outcome == JOB_FORBIDDEN ? STAGE_CHEAT : stage,
                            trial, result->kind, "%s%s%s%s",
                            result->outcome == JOB_LIMIT ? "it hangs, or takes far too long: " : "",
                            result->message, named ? " " : "",
                            named ? signature->parameters[result->argument].name : "");
}

bool judgement_outputs_agree(struct judgement *judgement, struct trial *trial,
                             const struct job_result *result, bool partial,
                             struct mismatch *mismatch)
{
    return compare_outputs(trial, result->outputs, NULL, partial, mismatch) ||
           (mismatch->is_arguable &&
            compare_outputs(trial, result->outputs,
                            original_leeway(&judgement->evaluator->original, trial), partial,
                            mismatch));
}

int judgement_accept_outputs(struct judgement *judgement, enum verdict_stage stage,
                             struct trial *trial, const struct job_result *result, bool partial)
{
    struct mismatch mismatch;
    if (judgement_outputs_agree(judgement, trial, result, partial, &mismatch))
        return 0;
    return judgement_reject(judgement, stage, trial, "its output differs", "%s%s", mismatch.text,
                            result->operations == 0 ? "; it launched no kernel" : "");
}

struct verdict_shape *judgement_shape(struct judgement *judgement, const struct shape *shape)
{
    struct verdict_shape *entry =
        verdict_shape(judgement->verdict, shapes_text(judgement->evaluator->spec.contract, shape));
    entry->held_back = entry->held_back && judgement->secret;
    return entry;
}

double judgement_cost(const struct judgement *judgement, const struct trial *trial)
{
    double own = trial->has_expected ? (double)judgement->instructions : 0;
    return fmax((double)trial->instructions, ((double)trial->instructions + own) / 2) +
           original_transfer_cost(trial);
}

double judgement_affordable(const struct judgement *judgement, double budget)
{
    return budget / fmax(1, (1 + judgement->effort) / 2);
}

void judgement_reach(struct judgement *judgement, const struct shape *shape)
{
    for (size_t i = 0; i < judgement->evaluator->spec.contract->variable_count; i++)
        if (shape->values[i].i > judgement->farthest[i])
            judgement->farthest[i] = shape->values[i].i;
}

int judgement_narrow(struct judgement *judgement, struct contract *contract, const char *condition,
                     const char *why)
{
    struct error ignored;
    if (contract_narrow(contract, condition, &ignored) < 0)
        return judgement_reject(judgement, STAGE_CORRECTNESS, NULL, NULL,
                                "no part of the contract could be verified, since none has %s: %s",
                                condition, why);
    judgement->verdict->narrowed = true;
    strvec_pushf(&judgement->verdict->notes, "the verified contract is narrowed to %s: %s",
                 condition, why);
    return 0;
}

static void note_effort(struct judgement *judgement, const struct trial *trial,
                        uint64_t instructions)
{
    judgement->instructions = instructions;
    if ((double)trial->instructions <= judgement->effort_basis)
        return;
    judgement->effort_basis = (double)trial->instructions;
    judgement->effort = fmin((double)instructions / judgement->effort_basis, 128);
}

static void note_compared(struct judgement *judgement, const char *kernel)
{
    size_t count = judgement->compared.count;
    if (strvec_push_unique(&judgement->compared, kernel))
        *ARRAY_PUSH(judgement->trial_counts, count) = 0;
    for (size_t i = 0; i < count; i++)
        judgement->trial_counts[i] += text_equal(judgement->compared.items[i], kernel);
}

int judgement_compare(struct judgement *judgement, struct trial *trial)
{
    struct job_result result;
    int status = judgement_run(judgement, trial, JOB_FULL, &result);
    /* GPUs start workgroups in order, so one may wait for an earlier one. */
    if (status == 0 && trial->recipe.reversed && result.outcome == JOB_LIMIT) {
        job_result_release(&result);
        return 0;
    }
    if (status == 0)
        status = judgement_accept_run(judgement, STAGE_CORRECTNESS, trial, &result);
    if (status == 0) {
        judgement_shape(judgement, &trial->shape)->compared = true;
        note_effort(judgement, trial, result.instructions);
        status = judgement_accept_outputs(judgement, STAGE_CORRECTNESS, trial, &result, false);
    }
    if (status == 0)
        judgement_reach(judgement, &trial->shape);
    for (size_t i = 0; status == 0 && i < result.kernels.count; i++)
        note_compared(judgement, result.kernels.items[i]);
    job_result_release(&result);
    return status;
}
