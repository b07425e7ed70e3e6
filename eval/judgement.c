/* Runs a candidate on one trial, and turns what goes wrong into a verdict. */
#include "eval/judgement.h"

#include "eval/data/flood.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* A candidate counts as hung once it is this far past what its smaller trials led one to expect. */
enum {
    PATIENCE_BASE = 24000000,
    PATIENCE_FACTOR = 8,
};
#define ENOUGH_SAMPLES 32
/* For each of the compiler's passes. A model may write what the compiler never finishes. */
#define UNTRUSTED_COMPILE_SECONDS 90

bool judgement_goes_on(const struct judgement *judgement)
{
    return judgement->verdict->status == VERDICT_ACCEPTED;
}

static void note_refutation(struct judgement *judgement, const struct trial *trial)
{
    const struct job_result *result = &judgement->result;
    bool is_harmless = result->outcome == JOB_OK || (judgement->evaluator->place.simulated &&
                                                     !text_equal(result->kind, "timeout"));
    judgement->refutation =
        (struct refutation){.exists = true,
                            .was_held_back = judgement->secret,
                            .ran_out = result->outcome == JOB_LIMIT,
                            .may_repeat = trial->mode == JOB_FULL && is_harmless,
                            .shape = trial->shape,
                            .recipe = trial->recipe,
                            .mode = trial->mode,
                            .cost = (double)trial->instructions + original_transfer_cost(trial)};
}

bool judgement_reject(struct judgement *judgement, enum verdict_stage stage,
                      const struct trial *trial, const char *gist, const char *fmt, ...)
{
    struct verdict *verdict = judgement->verdict;
    struct buf reason = {0};
    if (!judgement_goes_on(judgement))
        return false;
    if (trial)
        trial_describe(trial, &reason);
    va_list args;
    va_start(args, fmt);
    /* A reason goes into reports and shared entries, where recorded values may not. */
    if (trial && trial_is_private(trial))
        buf_puts(&reason, gist);
    else
        buf_vprintf(&reason, fmt, args);
    va_end(args);
    verdict->status = VERDICT_REJECTED;
    verdict->stage = stage;
    verdict->reason = buf_detach(&reason);
    if (trial && !trial->recipe.recorded && stage == STAGE_CORRECTNESS &&
        !judgement->refutation.exists)
        note_refutation(judgement, trial);
    return false;
}

bool judgement_fail(struct judgement *judgement, enum verdict_stage stage, const struct error *err)
{
    if (!judgement_goes_on(judgement))
        return false;
    judgement_reject(judgement, stage, NULL, NULL, "%s", err->message);
    judgement->verdict->status = VERDICT_FAILED;
    judgement->verdict->cause = err->kind;
    return false;
}

static struct candidate_job build_job(const struct judgement *judgement,
                                      const struct toolchain *toolchain)
{
    const struct evaluator *evaluator = judgement->evaluator;
    const struct submission *submission = judgement->submission;
    double seconds = submission->compile_seconds > 0 ? submission->compile_seconds : INFINITY;
    return (struct candidate_job){
        toolchain,
        evaluator->spec.kernel,
        evaluator->spec.contract,
        submission->source,
        .link = toolchain != evaluator->native.toolchain,
        .unconfined = !judgement->session.must_confine,
        .timeout = submission->trusted ? 0 : fmin(seconds, UNTRUSTED_COMPILE_SECONDS)};
}

int judgement_build(const struct judgement *judgement, const struct toolchain *toolchain,
                    struct candidate_build *build, struct error *err)
{
    struct candidate_job job = build_job(judgement, toolchain);
    return candidate_compile(&job, build, err);
}

/* Whoever wrote the candidate needs the line of its race, so it runs again with line tables. */
static void find_line_of_race(struct judgement *judgement, const struct job *job)
{
    struct candidate_job compilation = build_job(judgement, judgement->evaluator->spec.toolchain);
    SCOPED(candidate_build) build = {0};
    SCOPED(session)
    session = {judgement->session.place, .must_confine = judgement->session.must_confine};
    SCOPED(job_result) result = {0};
    struct error err;
    compilation.with_lines = true;
    if (candidate_compile(&compilation, &build, &err) < 0)
        return;
    buf_add(&session.program, build.library.data, build.library.len);
    if (session_run(&session, job, &result, &err) == 0 && text_equal(result.kind, "race"))
        memcpy(judgement->result.message, result.message, sizeof(result.message));
}

/* A few long workgroups may all be partly filled tiles, and then tell nothing of the bytes moved. */
double judgement_sampling_error(const struct judgement *judgement)
{
    const struct profile_counters *counters = &judgement->result.profile.counters;
    double share = (double)judgement->result.instructions / fmax((double)counters->instructions, 1);
    double samples = share * (double)counters->workgroups;
    if (samples < ENOUGH_SAMPLES)
        return share >= 1 ? 0.3 : 1;
    return 1.6 / sqrt(fmin(samples, 256));
}

bool judgement_run(struct judgement *judgement, const struct trial *trial, enum job_mode mode,
                   bool count)
{
    uint64_t limit = mode == JOB_TIME ? TIMING_LIMIT : PATIENCE_BASE;
    double effort = judgement->effort_basis > 0 ? fmax(judgement->effort, 2) : 8;
    if (mode != JOB_PROBE || !judgement->evaluator->place.simulated)
        limit += (uint64_t)(PATIENCE_FACTOR * effort * (double)trial->instructions);
    limit = (uint64_t)((double)limit * judgement->patience);
    struct job job = original_job(&judgement->evaluator->original, trial, mode, limit, true);
    struct error err;
    job.count = count;
    job.wary = mode == JOB_FULL &&
               (trial->recipe.style == STYLE_POSITIVE || trial->recipe.style == STYLE_CLEARED);
    job_result_release(&judgement->result);
    if (judgement_goes_on(judgement) &&
        session_run(&judgement->session, &job, &judgement->result, &err) < 0)
        judgement_fail(judgement, mode == JOB_TIME ? STAGE_BENCHMARK : STAGE_CORRECTNESS, &err);
    if (judgement_goes_on(judgement) && !judgement->submission->trusted &&
        !judgement->refutation.exists && text_equal(judgement->result.kind, "race"))
        find_line_of_race(judgement, &job);
    return judgement_goes_on(judgement);
}

bool judgement_accept_run(struct judgement *judgement, enum verdict_stage stage,
                          const struct trial *trial)
{
    const struct job_result *result = &judgement->result;
    if (result->outcome == JOB_OK)
        return judgement_goes_on(judgement);
    struct error err;
    original_describe_fault(trial, result, &err);
    if (result->outcome == JOB_UNSUPPORTED)
        return judgement_fail(judgement, stage, &err);
    bool ran_out = result->outcome == JOB_LIMIT;
    SCOPED_TEXT *gist = ran_out ? xstrdup("it hangs, or takes far too long")
                                : xasprintf("it has a fault of the kind '%s'", result->kind);
    return judgement_reject(judgement, result->outcome == JOB_FORBIDDEN ? STAGE_CHEAT : stage,
                            trial, gist, "%s%s%s", ran_out ? gist : "", ran_out ? ": " : "",
                            err.message);
}

/*
 * Generated code is proved right only where the original has no signed overflow, which the ends of a type
 * cause in almost any sum. One that other data cause may be meant, as in a hash, and excuses nothing.
 */
static bool is_void(const struct judgement *judgement, const struct trial *trial)
{
    struct original *original = &judgement->evaluator->original;
    if (!judgement->submission->trusted ||
        (trial->recipe.style != STYLE_SENTINELS && !flood_of(&trial->recipe)) ||
        !original_overflows(original, trial))
        return false;
    SCOPED(trial) plain = {trial->contract, trial->shape, trial->recipe};
    plain.recipe.style = STYLE_SIGNED;
    return original_rerun(original, trial, &plain) && !original_overflows(original, &plain);
}

bool judgement_accept_outputs(struct judgement *judgement, enum verdict_stage stage,
                              struct trial *trial, bool partial)
{
    const struct job_result *result = &judgement->result;
    struct mismatch mismatch;
    if (original_accepts(&judgement->evaluator->original, trial, result->outputs, partial,
                         &mismatch) ||
        is_void(judgement, trial))
        return true;
    judgement->may_be_fusing |= judgement_goes_on(judgement) && mismatch.may_be_fusing;
    return judgement_reject(judgement, stage, trial, "its output differs", "%s%s", mismatch.text,
                            result->operations == 0 ? "; it launched no kernel" : "");
}

bool judgement_prepare(struct judgement *judgement, struct trial *trial, double limit, int keep)
{
    struct error err;
    if (!judgement_goes_on(judgement))
        return false;
    int status = original_run_within(&judgement->evaluator->original, trial, limit, keep, &err);
    if (status < 0 && (!trial->is_optional || err.kind == ERROR_SYSTEM))
        judgement_fail(judgement, STAGE_CORRECTNESS, &err);
    return status == 0;
}

struct verdict_shape *judgement_shape(struct judgement *judgement, const struct shape *shape)
{
    struct verdict_shape *entry =
        verdict_shape(judgement->verdict, shapes_text(judgement->evaluator->spec.contract, shape));
    entry->held_back = entry->held_back && judgement->secret;
    return entry;
}

bool judgement_covers(const struct judgement *judgement, const struct shape *shape)
{
    SCOPED_TEXT *text = shapes_text(judgement->evaluator->spec.contract, shape);
    const struct verdict_shape *entry = verdict_find(judgement->verdict, text);
    return entry && (entry->compared || entry->probed);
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
        judgement->farthest[i] = MAX(judgement->farthest[i], shape->values[i].i);
}

void judgement_narrow(struct judgement *judgement, struct contract *contract, const char *condition,
                      const char *why)
{
    if (contract_narrow(contract, condition, &(struct error){0}) < 0)
        judgement_reject(judgement, STAGE_CORRECTNESS, NULL, NULL,
                         "no part of the contract could be verified, since none has %s: %s",
                         condition, why);
    if (!judgement_goes_on(judgement))
        return;
    judgement->verdict->narrowed = true;
    strvec_pushf(&judgement->verdict->notes, "the verified contract is narrowed to %s: %s",
                 condition, why);
}

bool judgement_compare(struct judgement *judgement, struct trial *trial)
{
    struct job_result *result = &judgement->result;
    if (!judgement_run(judgement, trial, JOB_FULL, false))
        return false;
    /* GPUs start workgroups in order, so one may wait for an earlier one. */
    if (trial->recipe.reversed && result->outcome == JOB_LIMIT)
        return true;
    if (!judgement_accept_run(judgement, STAGE_CORRECTNESS, trial))
        return false;
    judgement_shape(judgement, &trial->shape)->compared = true;
    judgement->instructions = result->instructions;
    if ((double)trial->instructions > judgement->effort_basis) {
        judgement->effort_basis = (double)trial->instructions;
        judgement->effort = fmin((double)result->instructions / judgement->effort_basis, 128);
    }
    if (!judgement_accept_outputs(judgement, STAGE_CORRECTNESS, trial, false))
        return false;
    judgement_reach(judgement, &trial->shape);
    for (size_t i = 0; i < result->kernels.count; i++) {
        const char *kernel = result->kernels.items[i];
        strvec_push_unique(&judgement->compared, kernel);
        json_put_int(judgement->trial_counts, kernel,
                     json_get_int(judgement->trial_counts, kernel, 0) + 1);
    }
    job_result_release(result);
    return true;
}
