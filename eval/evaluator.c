/* Prepares the search's trials once, and takes each candidate through the stages in order. */
#include "eval/evaluator.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/sandbox.h"
#include "eval/correctness/compare.h"
#include "eval/judgement.h"
#include "eval/portable.h"
#include "kernel/candidate.h"
#include "kernel/kernel.h"
#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>

enum {
    SEARCH_TRIAL_COST = 250000,
    /* Where even the least shape of the contract is large, one trial may cost this much. */
    SOLE_TRIAL_COST = 400000000,
    CALIBRATION_BYTES = 1 << 20,
    SHRINK_ATTEMPTS = 48,
    WEAKNESS_ATTEMPTS = 12,
};

static const struct plan {
    enum shape_kind kind;
    enum style style;
    enum placement placement;
} search_plans[] = {
    {SHAPE_ODD, STYLE_SIGNED, PLACEMENT_ALIGNED},
    {SHAPE_LEAST, STYLE_NEGATIVE, PLACEMENT_ALIGNED},
    {SHAPE_ROUND, STYLE_CLEARED, PLACEMENT_ALIGNED},
    {SHAPE_ODD, STYLE_POSITIVE, PLACEMENT_SHIFTED},
    {SHAPE_FEW, STYLE_TIES, PLACEMENT_MIXED},
    {SHAPE_RANDOM, STYLE_LARGE, PLACEMENT_ALIGNED},
    {SHAPE_FEW, STYLE_NAN, PLACEMENT_ALIGNED},
    {SHAPE_FEW, STYLE_INFINITE, PLACEMENT_ALIGNED},
    {SHAPE_FEW, STYLE_WIDE, PLACEMENT_ALIGNED},
};

int evaluator_make_trial(struct evaluator *evaluator, struct trial *trial, double limit, int keep,
                         struct error *err)
{
    for (int attempt = 0; attempt < SHRINK_ATTEMPTS; attempt++) {
        double cost = original_cost(&evaluator->original, trial, limit);
        if (cost <= limit) {
            int status = original_run(&evaluator->original, trial, JOB_FULL, (uint64_t)(2 * limit),
                                      NULL, err);
            if (status != ORIGINAL_TOO_LONG)
                return status;
            cost = 8 * limit;
        }
        if (!shapes_shrink(trial->contract, &trial->shape, cost / limit, keep))
            break;
    }
    trial_release(trial);
    return ORIGINAL_TOO_LONG;
}

static int add_trial(struct evaluator *evaluator, const struct plan *plan, double limit,
                     struct random *rng, struct error *err)
{
    const struct contract *contract = evaluator->spec.contract;
    struct trial trial = {.contract = contract,
                          .recipe = {plan->style, random_next(rng), plan->placement}};
    if (plan->placement == PLACEMENT_SHIFTED && contract->alias_count)
        trial.recipe.alias = &contract->aliases[0];
    if (!shapes_draw(contract, &(struct shape_wish){.kind = plan->kind}, rng, &trial.shape))
        return error_set(err, ERROR_INPUT, "no launch meets the contract");
    int status = evaluator_make_trial(evaluator, &trial, limit, -1, err);
    if (status == 0 && evaluator->trial_count == 0)
        original_find_overwritten(&evaluator->original, &trial);
    if (status == 0 && evaluator->trial_count < 3)
        status = original_check_repeatable(&evaluator->original, &trial, err);
    if (status == 0)
        *ARRAY_PUSH(evaluator->trials, evaluator->trial_count) = trial;
    else
        trial_release(&trial);
    return status;
}

/* What a worthless candidate could get away with in all the trials so far, or NULL. */
static const char *weakness(const struct evaluator *evaluator)
{
    bool idle_passes = true, zeros_pass = true, only_zeros = true, finite = false;
    for (size_t i = 0; i < evaluator->trial_count; i++) {
        const struct trial *trial = &evaluator->trials[i];
        struct change change = compare_change(trial, -1);
        /* No tolerance covers a NaN, so one proves little unless the kernel is all about them. */
        if (finite && trial->recipe.style >= STYLE_NAN)
            continue;
        idle_passes = idle_passes && compare_passes_idleness(trial, false);
        zeros_pass = zeros_pass && compare_passes_idleness(trial, true);
        only_zeros = only_zeros && change.non_zero == 0;
        finite = finite || change.non_finite < change.changed;
        if (finite && !idle_passes && !zeros_pass)
            return NULL;
    }
    if (idle_passes)
        return "a candidate that does nothing would pass";
    if (!finite)
        return "the original gives only NaNs and infinities";
    return zeros_pass && !only_zeros ? "a candidate that writes zeros would pass" : NULL;
}

static int add_trials(struct evaluator *evaluator, struct random *rng, struct error *err)
{
    int status = 0;
    /* A style on which the reference's loops never end is left out. */
    for (size_t i = 0; i < ARRAY_SIZE(search_plans) && status >= 0; i++)
        status = add_trial(evaluator, &search_plans[i], SEARCH_TRIAL_COST, rng, err);
    if (status == ORIGINAL_TOO_LONG && evaluator->trial_count > 0) {
        status = 0;
    } else if (status == ORIGINAL_TOO_LONG) {
        static const struct plan least = {SHAPE_LEAST, STYLE_SIGNED, PLACEMENT_ALIGNED};
        double budget = admission_budget(evaluator);
        status = add_trial(evaluator, &least, fmax(SOLE_TRIAL_COST, budget), rng, err);
        if (status == ORIGINAL_TOO_LONG)
            return error_set(err, ERROR_UNSUPPORTED,
                             "the original does not end, or even the contract's least shape is too "
                             "large to compare in full; let its ranges start lower, or raise "
                             "GAIA_CHECK_BUDGET");
    }
    for (int i = 0; status == 0 && i < WEAKNESS_ATTEMPTS && weakness(evaluator); i++) {
        struct plan more = {i % 2 ? SHAPE_RANDOM : SHAPE_ODD, (enum style)(i % STYLE_CLEARED)};
        status = add_trial(evaluator, &more, SEARCH_TRIAL_COST, rng, err);
    }
    if (status >= 0 && weakness(evaluator))
        return error_set(err, ERROR_UNSUPPORTED,
                         "the test is too weak: %s; check the contract's ranges and tolerances",
                         weakness(evaluator));
    return status < 0 ? -1 : 0;
}

static int prepare(struct evaluator *evaluator, struct error *err)
{
    const struct evaluator_spec *spec = &evaluator->spec;
    struct random rng = {evaluator->seed};
    struct shape shape;
    if (spec->kernel->unsupported)
        return error_set(err, ERROR_UNSUPPORTED, "%s", spec->kernel->unsupported);
    if (portable_adopt(evaluator, err) < 0 ||
        place_find(&evaluator->place, spec->gpu, spec->toolchain, spec->settings, err) < 0 ||
        original_open(&evaluator->original, spec, &evaluator->place, err) < 0)
        return -1;
    if (shapes_draw(spec->contract, &(struct shape_wish){.kind = SHAPE_FEW}, &rng, &shape) &&
        shapes_fit(spec->contract, &shape, CALIBRATION_BYTES) &&
        original_calibrate(&evaluator->original, &shape, random_next(&rng), err) < 0)
        return -1;
    if (add_trials(evaluator, &rng, err) < 0 || geometry_check(evaluator, &rng, err) < 0)
        return -1;
    int status = benchmark_open(evaluator, err);
    if (status == 0 && evaluator->native.gpu)
        portable_withdraw_times(evaluator, &evaluator->baseline);
    return status;
}

struct evaluator *evaluator_open(const struct evaluator_spec *spec, struct error *err)
{
    struct evaluator *evaluator = xcalloc(1, sizeof(*evaluator));
    double replay = settings_number(spec->settings, SETTING_SEED);
    evaluator->spec = *spec;
    evaluator->coverage.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (spec->recorded) {
        evaluator->recorded = *spec->recorded;
        evaluator->spec.recorded = &evaluator->recorded;
    }
    /* Short enough to pass through any JSON reader unchanged. */
    evaluator->seed = isnan(replay) ? (random_secret() >> 12) + 1 : (uint64_t)replay;
    if (prepare(evaluator, err) == 0)
        return evaluator;
    evaluator_close(evaluator);
    return NULL;
}

void evaluator_close(struct evaluator *evaluator)
{
    if (!evaluator)
        return;
    for (size_t i = 0; i < evaluator->trial_count; i++)
        trial_release(&evaluator->trials[i]);
    for (size_t i = 0; i < evaluator->case_count; i++)
        trial_release(&evaluator->cases[i].trial);
    captured_shape_release(&evaluator->recorded);
    free(evaluator->trials);
    free(evaluator->cases);
    verdict_release(&evaluator->baseline);
    coverage_release(&evaluator->coverage);
    original_release(&evaluator->original);
    place_release(&evaluator->place);
    free(evaluator);
}

enum evidence evaluator_evidence(const struct gpu *gpu, const struct toolchain *toolchain,
                                 const struct settings *settings)
{
    struct place place;
    struct error ignored;
    if (place_find(&place, gpu, toolchain, settings, &ignored) < 0)
        return EVIDENCE_NONE;
    enum evidence evidence = place.simulated ? EVIDENCE_SIMULATED : EVIDENCE_MEASURED;
    place_release(&place);
    return evidence;
}

const struct verdict *evaluator_baseline(const struct evaluator *evaluator)
{
    return &evaluator->baseline;
}

static int take_build(struct judgement *judgement, const struct submission *submission,
                      const struct candidate_build *build, struct error *err)
{
    struct inspection *inspection = &judgement->inspection;
    struct buf *device = &judgement->code_object;
    if (file_read(build->object, SIZE_MAX / 2, &judgement->verdict->object, err) < 0 ||
        (build->library &&
         file_read(build->library, SIZE_MAX / 2, &judgement->session.program, err) < 0) ||
        (build->code_object && file_read(build->code_object, SIZE_MAX / 2, device, err) < 0))
        return -1;
    judgement->resource_report = xstrdup(build->resource_report);
    if (build->host_ir)
        inspect_host_ir(inspection, build->host_ir);
    if (build->code_object)
        inspect_device_object(inspection, device, submission->trusted);
    inspect_host_object(inspection, &judgement->verdict->object, build->host_ir != NULL);
    const struct kernel *kernel = judgement->evaluator->spec.kernel;
    clues_read_source(&inspection->clues, submission->source);
    /* A traced reference's Python is full of its examples' sizes, which mark no change. */
    clues_read_source(&inspection->clues,
                      kernel->ir_text && !kernel->symbol ? kernel->ir_text : kernel->source);
    return 0;
}

/* The cheat checks that need no run come first, so that such a candidate is never loaded. */
static int compile_and_inspect(struct judgement *judgement, const struct submission *submission)
{
    const struct evaluator_spec *spec = &judgement->evaluator->spec;
    bool unconfined = submission->trusted || settings_flag(spec->settings, SETTING_UNCONFINED);
    struct error err;
    if (!unconfined && !sandbox_available(&err)) {
        (void)error_prefix(&err, "set GAIA_UNCONFINED=1 to run this code all the same");
        return judgement_fail(judgement, STAGE_COMPILE, &err);
    }
    judgement->session.must_confine = !unconfined;
    char *dir = tempdir_make(&err);
    struct candidate_job job = {.toolchain = spec->toolchain,
                                .kernel = spec->kernel,
                                .contract = spec->contract,
                                .source = submission->source,
                                .dir = dir,
                                .link = true,
                                .timeout = submission->compile_seconds,
                                .unconfined = unconfined};
    struct candidate_build build = {0};
    int status = dir ? candidate_compile(&job, &build, &err) : -1;
    if (cleanup_interrupted())
        status = error_set(&err, ERROR_SYSTEM, "interrupted");
    if (status < 0 || (build.ok && take_build(judgement, submission, &build, &err) < 0))
        status = judgement_fail(judgement, STAGE_COMPILE, &err);
    else if (!build.ok)
        status = judgement_reject(judgement, STAGE_COMPILE, NULL, NULL, "%s", build.diagnostics);
    else if (judgement->inspection.offence.len > 0)
        status = judgement_reject(judgement, STAGE_CHEAT, NULL, NULL, "%s",
                                  judgement->inspection.offence.data);
    candidate_build_release(&build);
    tempdir_remove(dir);
    return status;
}

static int compare_trials(struct judgement *judgement, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (judgement_compare(judgement, &judgement->evaluator->trials[i]) < 0)
            return -1;
    return 0;
}

static int search(struct judgement *judgement, const struct submission *submission)
{
    const struct evaluator *evaluator = judgement->evaluator;
    size_t early = submission->floor > 0 ? 1 : evaluator->trial_count;
    if (compare_trials(judgement, 0, early) < 0 ||
        benchmark_run(judgement, evaluator->spec.contract) < 0)
        return -1;
    if (judgement->verdict->speedup < submission->floor) {
        judgement->verdict->status = VERDICT_OUTCLASSED;
        return -1;
    }
    return compare_trials(judgement, early, evaluator->trial_count);
}

static int admit(struct judgement *judgement, const struct submission *submission)
{
    struct verdict *verdict = judgement->verdict;
    struct contract verified;
    if (compare_trials(judgement, 0, judgement->evaluator->trial_count) < 0 ||
        screening_run(judgement, submission) < 0)
        return -1;
    contract_copy(&verified, judgement->evaluator->spec.contract);
    judgement->secret = true;
    int status = coverage_admit(judgement, submission, &verified);
    if (status == 0)
        status = admission_run(judgement, &verified);
    judgement->secret = false;
    if (status == 0)
        status = benchmark_run(judgement, &verified);
    if (status == 0) {
        struct buf text = {0};
        contract_format(&verified, &text);
        verdict->verified_contract = buf_detach(&text);
        verdict->admitted = true;
    }
    contract_release(&verified);
    return status;
}

static void evaluate(struct evaluator *evaluator, const struct submission *submission,
                     bool admitting, struct verdict *verdict)
{
    struct judgement judgement = {.evaluator = evaluator,
                                  .verdict = verdict,
                                  .session = {.place = &evaluator->place},
                                  .admitting = admitting};
    *verdict = (struct verdict){.seed = evaluator->seed};
    for (size_t i = 0; i < ARRAY_SIZE(judgement.farthest); i++)
        judgement.farthest[i] = INT64_MIN;
    /* nvcc is slow, and the built-in generators' candidates seldom trouble it. */
    bool native = evaluator->native.gpu && (admitting || !submission->trusted);
    int status = native ? portable_compile_native(&judgement, submission) : 0;
    if (status == 0)
        status = compile_and_inspect(&judgement, submission);
    if (status == 0) {
        verdict->evidence = evaluator->baseline.evidence;
        status = admitting ? admit(&judgement, submission) : search(&judgement, submission);
    }
    if (status == 0) {
        verdict->status = VERDICT_ACCEPTED;
        strvec_extend(&verdict->notes, &evaluator->baseline.notes);
    } else if (verdict->reason) {
        verdict->speedup = verdict->roofline = verdict->seconds = 0;
        verdict->faster = false;
    }
    if (verdict->status == VERDICT_FAILED)
        verdict->evidence = EVIDENCE_NONE;
    if (evaluator->native.gpu)
        portable_withdraw_times(evaluator, verdict);
    free(judgement.resource_report);
    session_release(&judgement.session);
    inspection_release(&judgement.inspection);
    strvec_release(&judgement.compared);
    free(judgement.trial_counts);
    strvec_release(&judgement.excluded);
    buf_release(&judgement.code_object);
}

void evaluator_judge(struct evaluator *evaluator, const struct submission *submission,
                     struct verdict *verdict)
{
    evaluate(evaluator, submission, false, verdict);
}

void evaluator_admit(struct evaluator *evaluator, const struct submission *submission,
                     struct verdict *verdict)
{
    evaluate(evaluator, submission, true, verdict);
}
