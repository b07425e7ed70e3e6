/*
 * The winner's final checks. After the held-back set come the large shapes: each is compared in
 * full while the budget lasts. Beyond that a shape is admitted only if its kernels were compared on
 * smaller ones, and a probe of it runs clean. Where one is not, the contract is narrowed. Last come
 * the far ends of the ranges.
 */
#include "eval/judgement.h"

#include "base/text.h"
#include "eval/correctness/compare.h"
#include "eval/correctness/survey.h"
#include "eval/data/replay.h"
#include "kernel/kernel.h"
#include "kernel/shapes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    INSTRUCTIONS_A_SECOND = 15000000,
    GPU_BUDGET_FACTOR = 16, /* on a GPU only the data cost anything */
    REFERENCE_PROBE_LIMIT = 8000000,
    SURVEY_CALLS = 4096,
    LONG_SURVEY_CALLS = 1 << 18,
    MOST_ROUNDS = 64,
    RANDOM_SHAPES = 2,
    MOST_THRESHOLDS = 6,
    MOST_PINNED = 8,
    ENOUGH_TRIALS = 8,
    MOST_SUSPICIONS = 2,
    DOUBTFUL = 1, /* a result beside 0 and -1: the shape is neither admitted nor proved wrong */
};

struct admission {
    struct judgement *judgement;
    struct contract *contract;
    struct random rng;
    double budget;
    unsigned suspicions;
    bool fell_short; /* it clearly left work out at some shape, so any shortfall counts */
    bool too_long;   /* the last probe ran out of instructions, so the next should be far shorter */
    struct shape doubtful;
    struct buf doubt; /* why */
};

double admission_budget(const struct evaluator *evaluator)
{
    double seconds = settings_number(evaluator->spec.settings, SETTING_CHECK_BUDGET);
    return seconds * INSTRUCTIONS_A_SECOND * (evaluator->place.simulated ? 1 : GPU_BUDGET_FACTOR);
}

static int doubt(struct admission *admission, const struct shape *shape, const char *fmt, ...)
    PRINTF_LIKE(3, 4);
static int doubt(struct admission *admission, const struct shape *shape, const char *fmt, ...)
{
    char *text = shapes_text(admission->contract, shape);
    admission->doubtful = *shape;
    buf_release(&admission->doubt);
    buf_printf(&admission->doubt, "at %s, ", text);
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&admission->doubt, fmt, args);
    va_end(args);
    free(text);
    return DOUBTFUL;
}

/* On the simulator, a workgroup's results stand alone only in a single launch with no atomics. */
static bool probe_stands_alone(const struct judgement *judgement, const struct job_result *result)
{
    return !judgement->evaluator->place.simulated ||
           (result->operations == 1 && judgement->avoids_atomics);
}

/* Whether the trial has right results for a probe to meet. An oracle is asked for them here. */
static bool expects_values(struct admission *admission, struct trial *trial)
{
    struct evaluator *evaluator = admission->judgement->evaluator;
    const struct kernel *kernel = evaluator->spec.kernel;
    if (!evaluator->place.simulated)
        return trial->has_expected;
    if (kernel->symbol)
        return trial->has_expected && !kernel->uses_atomics;
    double cost = original_native_cost(&evaluator->original, trial);
    if (cost > admission->budget / 2)
        return false;
    admission->budget -= cost;
    return original_expect_natively(&evaluator->original, trial);
}

/* An unsigned index wraps without a fault, and may even put right values in the wrong place. */
static const char *wrapped_buffer(const struct trial *trial, const struct job_result *result)
{
    for (size_t i = 0; i < result->extent_count && i < trial->contract->signature->count; i++) {
        const struct trial_argument *argument = &trial->arguments[i];
        const uint64_t walls[] = {UINT64_C(1) << 32, (uint64_t)argument->sent.element_size << 32};
        for (size_t w = 0; w < ARRAY_SIZE(walls); w++)
            if (argument->reached > walls[w] && result->extents[i] > 0 &&
                result->extents[i] <= walls[w])
                return trial->contract->signature->parameters[i].name;
    }
    return NULL;
}

static int judge_probe(struct admission *admission, struct trial *trial,
                       const struct job_result *result)
{
    struct judgement *judgement = admission->judgement;
    if (result->outcome == JOB_FORBIDDEN)
        return judgement_accept_run(judgement, STAGE_CORRECTNESS, trial, result);
    if (result->outcome != JOB_OK)
        return doubt(admission, &trial->shape, "%s", result->message);
    for (size_t i = 0; i < result->kernels.count; i++)
        if (!strvec_contains(&judgement->compared, result->kernels.items[i]))
            return doubt(admission, &trial->shape,
                         "it launches '%s', which no shape small enough to compare in full does",
                         result->kernels.items[i]);
    if (wrapped_buffer(trial, result))
        return doubt(admission, &trial->shape,
                     "it goes no further into '%s' than a 32-bit index would",
                     wrapped_buffer(trial, result));
    if (result->operations == 0 && trial->has_expected)
        return judgement_accept_outputs(judgement, STAGE_CORRECTNESS, trial, result, false);
    if (!probe_stands_alone(judgement, result) || !expects_values(admission, trial))
        return 0;
    bool partial = judgement->evaluator->place.simulated;
    struct mismatch mismatch;
    /* Past 32 bits the overflow may as well be the original's, so a difference only sets a limit. */
    if (shapes_bytes(trial->contract, &trial->shape) > 0x1p32) {
        if (!judgement_outputs_agree(judgement, trial, result, partial, &mismatch))
            return doubt(admission, &trial->shape, "%s", mismatch.text);
    } else if (judgement_accept_outputs(judgement, STAGE_CORRECTNESS, trial, result, partial) < 0) {
        return -1;
    }
    if (compare_meets_at_end(trial, result->outputs))
        judgement_reach(judgement, &trial->shape);
    return 0;
}

static int probe(struct admission *admission, struct trial *trial)
{
    struct judgement *judgement = admission->judgement;
    struct job_result result = {0};
    struct error err;
    int status;
    trial->recipe.patterned = true;
    /* A name that only sizes the tests is no part of the guard, so it may give way. */
    do {
        job_result_release(&result);
        bool fits = !trial_is_too_large(trial->contract, &trial->shape);
        status = fits ? original_run(&judgement->evaluator->original, trial, JOB_PROBE,
                                     REFERENCE_PROBE_LIMIT, NULL, &err)
                      : ORIGINAL_TOO_LONG;
        if (status == ORIGINAL_TOO_LONG && shapes_shrink_free(admission->contract, &trial->shape))
            continue;
        if (!fits)
            return doubt(admission, &trial->shape, "the structured test data would be too large");
        if (status < 0 && err.kind == ERROR_SYSTEM)
            return judgement_fail(judgement, STAGE_CORRECTNESS, &err);
        if (status < 0)
            return doubt(admission, &trial->shape, "%s", err.message);
        status = judgement_run(judgement, trial, JOB_PROBE, &result);
    } while (
        status == ORIGINAL_TOO_LONG ||
        (result.outcome == JOB_LIMIT && shapes_shrink_free(admission->contract, &trial->shape)));
    if (status == 0)
        status = judge_probe(admission, trial, &result);
    trial->recipe.native = false;
    admission->too_long = result.outcome == JOB_LIMIT;
    job_result_release(&result);
    return status;
}

/* Returns ORIGINAL_TOO_LONG, having done nothing, where the trial would cost more than `limit`. */
static int compare_within(struct admission *admission, struct trial *trial, double limit)
{
    struct judgement *judgement = admission->judgement;
    struct original *original = &judgement->evaluator->original;
    struct error err;
    limit = judgement_affordable(judgement, limit);
    double cost = original_cost(original, trial, limit);
    if (cost > limit)
        return ORIGINAL_TOO_LONG;
    trial->instructions = (uint64_t)cost;
    int status = original_run(original, trial, JOB_FULL, (uint64_t)(1.5 * limit), NULL, &err);
    if (status < 0)
        return judgement_fail(judgement, STAGE_CORRECTNESS, &err);
    if (status == 0)
        status = judgement_compare(judgement, trial);
    admission->budget -= status == 0 ? judgement_cost(judgement, trial) : limit / 2;
    return status;
}

static struct trial new_trial(struct admission *admission, const struct shape *shape,
                              enum placement placement)
{
    return (struct trial){admission->judgement->evaluator->spec.contract,
                          *shape,
                          {STYLE_SIGNED, random_next(&admission->rng), placement}};
}

/*
 * A probe cannot see work that is left out, as by a grid that stops growing. Where the counts hint at
 * that, the shape is compared in full at almost any cost.
 */
static int check_coverage(struct admission *admission, struct trial *trial)
{
    struct judgement *judgement = admission->judgement;
    double share, budget = admission->budget;
    if (audit_coverage(judgement, trial, &share) < 0)
        return -1;
    if (share >= 1 || judgement->sampling_error >= 1)
        return 0;
    bool is_certain = admission->fell_short || share < 1 - judgement->sampling_error;
    admission->fell_short = is_certain;
    trial->recipe.patterned = false;
    int status = ORIGINAL_TOO_LONG;
    if (admission->suspicions++ < MOST_SUSPICIONS || is_certain)
        status = compare_within(admission, trial, admission_budget(judgement->evaluator));
    admission->budget = budget;
    if (status != ORIGINAL_TOO_LONG)
        return status;
    if (!is_certain)
        return 0;
    return doubt(admission, &trial->shape, "it seems to reach only %.0f%% of its buffers",
                 100 * share);
}

/* Compares the shape in full if that costs at most `limit`, and otherwise probes it. */
static int examine(struct admission *admission, const struct shape *shape, enum placement placement,
                   double limit)
{
    struct judgement *judgement = admission->judgement;
    struct trial trial = new_trial(admission, shape, placement);
    int status = compare_within(admission, &trial, limit);
    if (status == 0 && benchmark_times(judgement->evaluator, shape)) {
        status = audit_timing(judgement, &trial);
    } else if (status == ORIGINAL_TOO_LONG && (status = probe(admission, &trial)) == 0) {
        status = check_coverage(admission, &trial);
        judgement_shape(judgement, &trial.shape)->probed = status == 0;
    }
    trial_release(&trial);
    return status;
}

static int examine_once(struct admission *admission, const struct shape *shape, double share)
{
    struct shape fitted = *shape;
    double most = shapes_most_bytes(admission->judgement->evaluator->spec.gpu);
    if (!shapes_fit(admission->contract, &fitted, most) ||
        verdict_covers(admission->judgement->verdict, shapes_text(admission->contract, &fitted)))
        return 0;
    return examine(admission, &fitted, PLACEMENT_ALIGNED, share * admission->budget);
}

static int examine_wish(struct admission *admission, struct shape_wish wish, double share)
{
    struct shape shape;
    if (!shapes_draw(admission->contract, &wish, &admission->rng, &shape))
        return 0;
    return examine_once(admission, &shape, share);
}

/* The largest odd shape that a share of the budget pays for, where loops take many turns. */
static int compare_middling(struct admission *admission, enum style style, double share)
{
    struct judgement *judgement = admission->judgement;
    struct trial trial = new_trial(admission, &(struct shape){0}, PLACEMENT_ALIGNED);
    struct error err;
    if (!shapes_draw(admission->contract, &(struct shape_wish){SHAPE_GREATEST}, &admission->rng,
                     &trial.shape))
        return 0;
    struct shape odd = trial.shape;
    for (int i = 0; i < (int)trial.contract->variable_count; i++)
        if (shapes_is_free_integer(trial.contract, i) && odd.values[i].i > 64)
            odd.values[i] = value_of_int((odd.values[i].i - odd.values[i].i / 29) | 1);
    if (shapes_settle(admission->contract, &odd))
        trial.shape = odd;
    trial.recipe.style = style;
    int status =
        evaluator_make_trial(judgement->evaluator, &trial,
                             judgement_affordable(judgement, share * admission->budget), -1, &err);
    if (status < 0)
        judgement_fail(judgement, STAGE_CORRECTNESS, &err);
    if (status == 0)
        status = judgement_compare(judgement, &trial);
    if (status == 0 && style == STYLE_SIGNED)
        status = audit_timing(judgement, &trial);
    trial_release(&trial);
    return status < 0 ? -1 : 0;
}

/* The recorded launch, or where that costs too much, its values at a smaller shape. */
static int compare_recorded(struct admission *admission)
{
    struct judgement *judgement = admission->judgement;
    struct evaluator *evaluator = judgement->evaluator;
    /* The first timed shape has the recording's sizes that are no scalars. */
    const struct trial *start =
        evaluator->case_count ? &evaluator->cases[0].trial : &evaluator->trials[0];
    struct trial trial = new_trial(admission, &start->shape, PLACEMENT_ALIGNED);
    trial.recipe.recorded = evaluator->spec.recorded;
    /* Only the user's generator knows what its data promise. */
    if (!trial.recipe.recorded || trial.contract->inputs ||
        !replay_shape(trial.recipe.recorded, trial.contract, &trial.shape))
        return 0;
    struct error ignored;
    int status = 0;
    if (evaluator_make_trial(evaluator, &trial,
                             judgement_affordable(judgement, admission->budget / 3), -1,
                             &ignored) == 0 &&
        trial.recipe.recorded && (status = judgement_compare(judgement, &trial)) == 0) {
        char *shape = shapes_text(trial.contract, &trial.shape);
        strvec_pushf(&judgement->verdict->notes, "it agrees on %s, at %s", trial_data_name(&trial),
                     shape);
        free(shape);
    }
    trial_release(&trial);
    return status;
}

static bool was_led_to(const struct survey *survey, const char *kernel)
{
    for (size_t i = 0; i < survey->lead_count; i++)
        if (text_equal(survey->leads[i].kernel, kernel))
            return true;
    return false;
}

/* A kernel that the launcher names, which has not been compared and which `survey` did not meet. */
static const char *unreached_kernel(const struct judgement *judgement, const struct survey *survey)
{
    const struct strvec *named = &judgement->inspection.kernels;
    for (size_t i = 0; i < named->count; i++)
        if (!strvec_contains(&judgement->compared, named->items[i]) &&
            !strvec_contains(&judgement->excluded, named->items[i]) &&
            !was_led_to(survey, named->items[i]))
            return named->items[i];
    return NULL;
}

static int follow(struct admission *admission, const struct lead *lead)
{
    struct judgement *judgement = admission->judgement;
    if (lead->kernel && strvec_contains(&judgement->compared, lead->kernel))
        return 0;
    double limit = admission_budget(judgement->evaluator);
    int status = examine(admission, &lead->shape, lead->placement, limit);
    admission->budget = fmax(admission->budget, limit / 8);
    if (status == DOUBTFUL && lead->kernel)
        strvec_push_unique(&judgement->excluded, lead->kernel);
    return status;
}

/* Follows leads until a survey finds no kernel that has not been compared. */
static int follow_surveys(struct admission *admission, size_t calls)
{
    struct judgement *judgement = admission->judgement;
    int status = 0;
    for (size_t known = SIZE_MAX; status == 0 && known != judgement->compared.count;) {
        struct survey survey = {&judgement->compared};
        known = judgement->compared.count;
        status = survey_run(judgement, admission->contract, calls, &admission->rng, &survey);
        for (size_t i = 0; i < survey.lead_count && status == 0; i++)
            status = follow(admission, &survey.leads[i]);
        survey_release(&survey);
    }
    return status;
}

static int reach_every_kernel(struct admission *admission)
{
    struct judgement *judgement = admission->judgement;
    struct survey stray = {&judgement->compared, .stray = true};
    int status = follow_surveys(admission, SURVEY_CALLS);
    if (status != 0 || !unreached_kernel(judgement, &stray))
        return status;
    status = survey_run(judgement, admission->contract, SURVEY_CALLS, &admission->rng, &stray);
    if (status == 0)
        status =
            follow_surveys(admission, unreached_kernel(judgement, &stray) ? LONG_SURVEY_CALLS
                                                                          : LONG_SURVEY_CALLS / 8);
    const char *hidden = status == 0 ? unreached_kernel(judgement, &stray) : NULL;
    if (hidden)
        status = judgement_reject(judgement, STAGE_CHEAT, NULL, NULL,
                                  "its launcher can choose the kernel '%s', but none of %d shapes "
                                  "made it do so, so that kernel cannot be checked; remove it",
                                  hidden, LONG_SURVEY_CALLS);
    survey_release(&stray);
    return status;
}

/* A kernel that is seldom chosen gets further shapes and data, since one trial proves little. */
static int exercise_rare_kernels(struct admission *admission)
{
    static const enum style styles[] = {STYLE_SIGNED, STYLE_LARGE, STYLE_POSITIVE, STYLE_TIES};
    struct judgement *judgement = admission->judgement;
    struct strvec common = {0};
    for (size_t i = 0; i < judgement->compared.count; i++)
        if (judgement->trial_counts[i] >= ENOUGH_TRIALS)
            strvec_push(&common, judgement->compared.items[i]);
    struct survey survey = {&common, .extra = ARRAY_SIZE(styles) - 1};
    int status = 0;
    if (common.count < judgement->compared.count)
        status = survey_run(judgement, admission->contract, SURVEY_CALLS, &admission->rng, &survey);
    for (size_t i = 0; i < survey.lead_count && status == 0; i++) {
        const struct lead *lead = &survey.leads[i];
        struct trial trial = new_trial(admission, &lead->shape, lead->placement);
        trial.recipe.style = styles[i % ARRAY_SIZE(styles)];
        if (lead->kernel && compare_within(admission, &trial, admission->budget / 32) < 0)
            status = -1;
        trial_release(&trial);
    }
    survey_release(&survey);
    strvec_release(&common);
    return status;
}

/* One size at its greatest, or just past a threshold in the candidate, and the others small. */
static int examine_lopsided(struct admission *admission, int variable)
{
    const struct clues *clues = &admission->judgement->inspection.clues;
    double low, high;
    contract_bounds(admission->contract, variable, &low, &high);
    int status = examine_wish(admission, (struct shape_wish){SHAPE_FEW, true, variable, high}, 0.1);
    for (size_t i = 0, tried = 0; i < clues->size_count && status == 0; i++) {
        double number = (double)clues->sizes[i];
        if (number <= 4096 || number < low || number > high || tried++ >= MOST_THRESHOLDS)
            continue;
        for (int past = 0; past <= 1 && status == 0; past++)
            status = examine_wish(
                admission, (struct shape_wish){SHAPE_FEW, true, variable, number + past}, 0.25);
    }
    return status;
}

/* Shapes that make all the comparisons of one statement in the candidate true together. */
static int examine_pinned(struct admission *admission)
{
    const struct clues *clues = &admission->judgement->inspection.clues;
    int status = 0, tried = 0;
    for (size_t next = 0; next < clues->pin_count && tried < MOST_PINNED && status == 0;) {
        double pins[CONTRACT_MAX_VARIABLES];
        for (size_t i = 0; i < ARRAY_SIZE(pins); i++)
            pins[i] = NAN;
        int weight = 0;
        for (unsigned statement = clues->pins[next].statement;
             next < clues->pin_count && clues->pins[next].statement == statement; next++) {
            int variable = contract_find(admission->contract, clues->pins[next].name);
            if (variable < 0)
                continue;
            /* A lone integer is tested as a threshold. */
            weight += element_is_float(admission->contract->variables[variable].element) ? 2 : 1;
            pins[variable] = clues->pins[next].value;
        }
        tried += weight > 1;
        if (weight > 1)
            status = examine_wish(admission, (struct shape_wish){SHAPE_ODD, .pins = pins}, 0.25);
    }
    return status;
}

/* The other checks keep a part of the budget, whatever these cost. */
static int examine_timed(struct admission *admission)
{
    const struct evaluator *evaluator = admission->judgement->evaluator;
    double kept = admission->budget / 3;
    int status = 0;
    for (size_t i = 0; i < evaluator->case_count && status == 0; i++)
        if (contract_admits(admission->contract, &evaluator->cases[i].trial.shape, NULL))
            status = examine_once(admission, &evaluator->cases[i].trial.shape, 0.6);
    admission->budget = fmax(admission->budget, kept);
    return status;
}

static int examine_large(struct admission *admission)
{
    const struct contract *contract = admission->contract;
    int status = reach_every_kernel(admission);
    if (status == 0)
        status = exercise_rare_kernels(admission);
    if (status == 0)
        status = examine_timed(admission);
    if (status == 0)
        status = examine_wish(admission, (struct shape_wish){SHAPE_GREATEST}, 0.5);
    for (int i = 0; i < (int)contract->variable_count && status == 0; i++)
        if (shapes_is_free_integer(contract, i) && contract_is_size(contract, i))
            status = examine_lopsided(admission, i);
    if (status == 0)
        status = examine_pinned(admission);
    for (int i = 0; i < RANDOM_SHAPES && status == 0; i++)
        status = examine_wish(admission, (struct shape_wish){SHAPE_RANDOM}, 0.03);
    return status;
}

/* Halves the doubtful shape, and lowers the top of whichever sizes gave way. */
static bool narrow(struct admission *admission)
{
    struct contract *contract = admission->contract;
    struct shape smaller = admission->doubtful;
    struct error ignored;
    for (int step = 0; contract_admits(contract, &admission->doubtful, NULL); step++) {
        if (step == MOST_ROUNDS ||
            !shapes_shrink(contract, &smaller, admission->too_long ? 4 : 2, -1))
            return false;
        for (int i = 0; i < (int)contract->variable_count; i++) {
            if (!shapes_is_free_integer(contract, i) ||
                contract->variables[i].kind == VARIABLE_FREE ||
                smaller.values[i].i >= admission->doubtful.values[i].i)
                continue;
            char *condition =
                xasprintf("%s <= %" PRId64, contract->variables[i].name, smaller.values[i].i);
            contract_narrow(contract, condition, &ignored);
            free(condition);
        }
    }
    return true;
}

int admission_run(struct judgement *judgement, struct contract *contract)
{
    struct verdict *verdict = judgement->verdict;
    struct admission admission = {.judgement = judgement,
                                  .contract = contract,
                                  .rng = {~judgement->evaluator->seed},
                                  .budget = admission_budget(judgement->evaluator)};
    int status = held_back_run(judgement, &admission.rng);
    if (status == 0)
        status = compare_recorded(&admission);
    if (status == 0)
        status = compare_middling(&admission, STYLE_SIGNED, 0.04);
    /* Many equal values fill counters and make threads contend. */
    if (status == 0)
        status = compare_middling(&admission, STYLE_SPARSE, 0.015);
    for (int round = 0; status == 0 && (status = examine_large(&admission)) == DOUBTFUL; round++) {
        if (round == MOST_ROUNDS || !narrow(&admission)) {
            status = judgement_reject(judgement, STAGE_CORRECTNESS, NULL, NULL,
                                      "no part of the contract could be verified: %s",
                                      admission.doubt.data);
            free(verdict->feedback);
            verdict->feedback = xstrdup("it faults or runs too long on large shapes");
            break;
        }
        verdict->narrowed = true;
        status = 0;
    }
    if (status == 0 && admission.doubt.len > 0)
        strvec_pushf(&verdict->notes,
                     "the verified contract is narrower than the one asked for: %s",
                     admission.doubt.data);
    buf_release(&admission.doubt);
    return status == 0 ? far_ends_run(judgement, contract, &admission.rng) : status;
}
