/*
 * The winner's final checks. After the held-back set come the large shapes: each is compared in
 * full while the budget lasts. Beyond that a shape is admitted only if its kernels were compared on
 * smaller ones, and a probe of it runs clean. Where one is not, the contract is narrowed.
 */
#include "eval/judgement.h"

#include "eval/correctness/survey.h"
#include "eval/data/replay.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum {
    REFERENCE_PROBE_LIMIT = 8000000,
    SURVEY_CALLS = 4096,
    LONG_SURVEY_CALLS = 1 << 18,
    MOST_ROUNDS = 64,
    RANDOM_SHAPES = 2,
    MOST_THRESHOLDS = 6,
    MOST_PINNED = 8,
    ENOUGH_TRIALS = 8,
    LEAST_RARE_COST = 1000000, /* what a rare kernel's trial may cost, even with no budget left */
    MOST_SUSPICIONS = 2,
    MOST_CORNERS = 2,
    MOST_OVERFLOWS = 2,
    CHEAP_BYTES = (1 << 26) + 4096, /* of structured data, in a probe */
    BYTES_A_BUDGET = 16,            /* likewise, for each of the budget's instructions */
    CORNER_STEPS = 3,
    PATIENT_BUDGETS = 2, /* for the original's probe at the top of a range */
};

struct admission {
    struct judgement *judgement;
    struct evaluator *evaluator;
    struct contract *contract;
    struct random *rng;
    double budget;
    struct strvec excluded; /* kernels that the contract was narrowed to keep out */
    unsigned suspicions, corners;
    unsigned overflows; /* how often the original has needed headroom */
    bool fell_short;    /* it clearly left work out at some shape, so any shortfall counts */
    bool too_long; /* the last probe ran out of instructions, so the next should be far shorter */
    uint64_t patience;  /* for the original's probes, beyond the usual limit */
    bool lacked_values; /* of a probe that could have been compared, had the original's ended */
    /* A shape is neither admitted nor proved wrong. Nothing more is tried until it is cut out. */
    bool is_in_doubt;
    struct shape doubtful;
    struct buf doubt; /* why */
};

static bool goes_on(const struct admission *admission)
{
    return judgement_goes_on(admission->judgement) && !admission->is_in_doubt;
}

/* Returns false. */
PRINTF_LIKE(3, 4)
static bool doubt(struct admission *admission, const struct trial *trial, const char *fmt, ...)
{
    SCOPED_TEXT *text = shapes_text(admission->contract, &trial->shape);
    admission->is_in_doubt = true;
    admission->doubtful = trial->shape;
    buf_release(&admission->doubt);
    buf_printf(&admission->doubt, "at %s, ", text);
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&admission->doubt, fmt, args);
    va_end(args);
    return false;
}

/* Whether the probe's values can be compared with right ones. An oracle is asked for those here. */
static bool expects_values(struct admission *admission, struct trial *trial)
{
    struct original *original = &admission->evaluator->original;
    const struct kernel *kernel = original->spec->kernel;
    bool simulated = admission->evaluator->place.simulated;
    if (!simulated && !kernel->baseline_is_empty)
        return trial->has_expected;
    /* A workgroup's results stand alone only in a single launch with no atomics. */
    if (simulated &&
        (admission->judgement->result.operations != 1 || !admission->judgement->avoids_atomics))
        return false;
    admission->lacked_values |= kernel->symbol && !trial->has_expected && !kernel->uses_atomics;
    if (kernel->symbol)
        return trial->has_expected && !kernel->uses_atomics;
    double cost = original_oracle_cost(original, trial, true);
    if (!kernel->oracle || cost > admission->budget / 2)
        return false;
    admission->budget -= cost;
    return original_expect(original, trial, JOB_PROBE, &(struct error){0}) == 0;
}

/* An unsigned index wraps without a fault, and may even put right values in the wrong place. */
static const char *wrapped_buffer(const struct trial *trial, const struct job_result *result)
{
    const struct signature *signature = trial->contract->signature;
    for (size_t i = 0;
         i < result->extent_count && i < trial->expected.extent_count && i < signature->count;
         i++) {
        const uint64_t walls[] = {UINT64_C(1) << 32,
                                  (uint64_t)trial->arguments[i].element_size << 32};
        for (size_t w = 0; w < ARRAY_SIZE(walls); w++)
            if (trial->expected.extents[i] > walls[w] && result->extents[i] > 0 &&
                result->extents[i] <= walls[w])
                return signature->parameters[i].name;
    }
    return NULL;
}

static bool judge_probe(struct admission *admission, struct trial *trial)
{
    struct judgement *judgement = admission->judgement;
    const struct job_result *result = &judgement->result;
    admission->too_long = result->outcome == JOB_LIMIT;
    if (result->outcome == JOB_FORBIDDEN)
        return judgement_accept_run(judgement, STAGE_CORRECTNESS, trial);
    if (result->outcome != JOB_OK)
        return doubt(admission, trial, "%s", result->message);
    for (size_t i = 0; i < result->kernels.count; i++)
        if (!strvec_contains(&judgement->compared, result->kernels.items[i]))
            return doubt(admission, trial,
                         "it launches '%s', which no shape small enough to compare in full does",
                         result->kernels.items[i]);
    if (wrapped_buffer(trial, result))
        return doubt(admission, trial, "it goes no further into '%s' than a 32-bit index would",
                     wrapped_buffer(trial, result));
    if (result->operations == 0 && trial->has_expected)
        return judgement_accept_outputs(judgement, STAGE_CORRECTNESS, trial, false);
    if (!expects_values(admission, trial))
        return true;
    bool partial = admission->evaluator->place.simulated;
    struct mismatch mismatch;
    /* Past 32 bits the overflow may as well be the original's, so a difference only sets a limit. */
    if (shapes_bytes(trial->contract, &trial->shape) > 0x1p32) {
        if (!original_accepts(&admission->evaluator->original, trial, result->outputs, partial,
                              &mismatch))
            return doubt(admission, trial, "%s", mismatch.text);
    } else if (!judgement_accept_outputs(judgement, STAGE_CORRECTNESS, trial, partial)) {
        return false;
    }
    if (compare_meets_at_end(trial, result->outputs))
        judgement_reach(judgement, &trial->shape);
    return true;
}

/*
 * A name that only sizes the tests may reach the end of an int, where the original's own `k += 64` or
 * `(low + high) / 2` overflows. Says whether the shape had any so near to that, and lowers them.
 */
static bool leave_headroom(const struct admission *admission, struct shape *shape)
{
    const struct contract *contract = admission->contract;
    int64_t most = admission->overflows == 1 ? INT32_MAX - INT32_MAX / 4 : INT32_MAX / 2;
    struct shape lower = *shape;
    for (size_t i = 0; i < contract->variable_count && admission->overflows; i++)
        if (contract->variables[i].kind == VARIABLE_FREE && lower.values[i].i <= INT32_MAX)
            lower.values[i] = value_of_int(MIN(lower.values[i].i, most));
    if (shapes_equal(contract, &lower, shape) || !shapes_settle(contract, &lower) ||
        shapes_bytes(contract, &lower) > shapes_bytes(contract, shape))
        return false;
    *shape = lower;
    return true;
}

/* A probe's time goes mostly on such data, so they follow the budget, though as far as any timed shape's. */
static bool can_afford_data(const struct evaluator *evaluator, const struct shape *shape)
{
    const struct contract *contract = evaluator->spec.contract;
    double most = fmax(CHEAP_BYTES, BYTES_A_BUDGET * evaluator->budget);
    for (size_t i = 0; i < evaluator->case_count; i++)
        most = fmax(most, trial_unpatterned_bytes(contract, &evaluator->cases[i].trial.shape));
    return !trial_is_too_large(contract, shape) && trial_unpatterned_bytes(contract, shape) <= most;
}

/* A name that only sizes the tests is no part of the guard, so it may give way. */
static bool probe(struct admission *admission, struct trial *trial)
{
    struct judgement *judgement = admission->judgement;
    struct error err;
    trial->recipe.patterned = true;
    leave_headroom(admission, &trial->shape);
    struct recipe plain = trial->recipe;
    /* Generated indices are valid only in the few workgroups that the original runs. Other values stay
     * generated, since recorded ones may be all zeros, or the results of the launch before. */
    trial->recipe.only_steering = true;
    if (admission->evaluator->original.bounded)
        original_prefer_recorded(&admission->evaluator->original, trial);
    bool fits = can_afford_data(admission->evaluator, &trial->shape);
    int status = fits ? original_run(&admission->evaluator->original, trial, JOB_PROBE,
                                     REFERENCE_PROBE_LIMIT + admission->patience, &err)
                      : ORIGINAL_TOO_LONG;
    if (status == ORIGINAL_TOO_LONG && shapes_shrink_free(admission->contract, &trial->shape))
        return probe(admission, trial);
    if (!fits)
        return doubt(admission, trial, "the structured test data would be too large");
    if (status < 0 && err.kind == ERROR_INPUT && admission->overflows < MOST_OVERFLOWS) {
        admission->overflows++;
        trial->recipe = plain;
        if (leave_headroom(admission, &trial->shape))
            return probe(admission, trial);
    }
    admission->overflows = status < 0 ? 0 : admission->overflows;
    if (status < 0)
        return err.kind == ERROR_SYSTEM ? judgement_fail(judgement, STAGE_CORRECTNESS, &err)
                                        : doubt(admission, trial, "%s", err.message);
    if (!judgement_run(judgement, trial, JOB_PROBE, false))
        return false;
    if (judgement->result.outcome == JOB_LIMIT &&
        shapes_shrink_free(admission->contract, &trial->shape))
        return probe(admission, trial);
    return judge_probe(admission, trial);
}

/* False, with nothing compared, where the trial would cost more than `limit`. */
static bool compare_within(struct admission *admission, struct trial *trial, double limit)
{
    struct judgement *judgement = admission->judgement;
    struct original *original = &admission->evaluator->original;
    struct error err;
    limit = judgement_affordable(judgement, limit);
    double cost = original_cost(original, trial, limit);
    if (cost > limit)
        return false;
    trial->instructions = (uint64_t)cost;
    int status = original_run(original, trial, JOB_FULL, (uint64_t)(1.5 * limit), &err);
    if (status < 0)
        judgement_fail(judgement, STAGE_CORRECTNESS, &err);
    if (status == 0)
        judgement_compare(judgement, trial);
    admission->budget -= status == 0 ? judgement_cost(judgement, trial) : limit / 2;
    return status != ORIGINAL_TOO_LONG;
}

static struct trial new_trial(struct admission *admission, const struct shape *shape,
                              enum style style, enum placement placement)
{
    return (struct trial){admission->evaluator->spec.contract, *shape,
                          .recipe = {style, random_next(admission->rng), placement}};
}

/*
 * A probe cannot see work that is left out, as by a grid that stops growing. Where the counts hint at
 * that, the shape is compared in full at almost any cost.
 */
static void check_coverage(struct admission *admission, struct trial *trial)
{
    trial->recipe.native = false;
    double share = audit_coverage(admission->judgement, trial), budget = admission->budget;
    if (share >= 1)
        return;
    admission->fell_short |= share < 1 - judgement_sampling_error(admission->judgement);
    trial->recipe.patterned = false;
    if ((admission->suspicions++ < MOST_SUSPICIONS || admission->fell_short) &&
        !compare_within(admission, trial, admission->evaluator->budget) && admission->fell_short)
        doubt(admission, trial, "it seems to reach only %.0f%% of its buffers", 100 * share);
    admission->budget = budget;
}

/*
 * A probe's indexes may be invalid in workgroups that the original did not run. A contract of one size
 * cannot be narrowed, but has been afforded in full before, and that settles it.
 */
static void settle_in_full(struct admission *admission, const struct shape *shape,
                           enum placement placement)
{
    const struct trial *known = admission->evaluator->trials;
    SCOPED(trial) trial = new_trial(admission, shape, STYLE_SIGNED, placement);
    double cost = (double)known->instructions + original_transfer_cost(known);
    if (judgement_prepare(admission->judgement, &trial, fmax(8 * cost, LEAST_RARE_COST), -1) &&
        judgement_compare(admission->judgement, &trial)) {
        admission->is_in_doubt = false;
        buf_release(&admission->doubt);
    }
}

/* Compares the shape in full if that costs at most `limit`, and otherwise probes it. */
static void examine(struct admission *admission, const struct shape *shape,
                    enum placement placement, double limit)
{
    SCOPED(trial) trial = new_trial(admission, shape, STYLE_SIGNED, placement);
    if (compare_within(admission, &trial, limit)) {
        if (benchmark_times(admission->evaluator, shape))
            audit_timing(admission->judgement, &trial);
    } else if (probe(admission, &trial)) {
        check_coverage(admission, &trial);
        judgement_shape(admission->judgement, &trial.shape)->probed = goes_on(admission);
    } else if (admission->is_in_doubt && !admission->evaluator->integer_count) {
        settle_in_full(admission, shape, placement);
    }
}

static void examine_once(struct admission *admission, struct shape shape, double share)
{
    double most = shapes_most_bytes(admission->evaluator->spec.gpu);
    if (goes_on(admission) && shapes_fit(admission->contract, &shape, most) &&
        !judgement_covers(admission->judgement, &shape))
        examine(admission, &shape, PLACEMENT_ALIGNED, share * admission->budget);
}

static void examine_wish(struct admission *admission, struct shape_wish wish, double share)
{
    struct shape shape;
    if (goes_on(admission) && shapes_draw(admission->contract, &wish, admission->rng, &shape))
        examine_once(admission, shape, share);
}

/* The largest odd shape that a share of the budget pays for, where loops take many turns. */
static void compare_middling(struct admission *admission, enum style style, double share)
{
    struct judgement *judgement = admission->judgement;
    SCOPED(trial) trial = new_trial(admission, &(struct shape){0}, style, PLACEMENT_ALIGNED);
    if (!shapes_draw(admission->contract, &(struct shape_wish){SHAPE_GREATEST}, admission->rng,
                     &trial.shape))
        return;
    struct shape odd = trial.shape;
    for (int i = 0; i < (int)trial.contract->variable_count; i++)
        if (shapes_is_free_integer(trial.contract, i) && odd.values[i].i > 64)
            odd.values[i] = value_of_int((odd.values[i].i - odd.values[i].i / 29) | 1);
    if (shapes_settle(admission->contract, &odd))
        trial.shape = odd;
    double limit = judgement_affordable(judgement, share * admission->budget);
    if (judgement_prepare(judgement, &trial, limit, -1) && judgement_compare(judgement, &trial) &&
        style == STYLE_SIGNED)
        audit_timing(judgement, &trial);
}

/* The recorded launch, or where that costs too much, its values at a smaller shape. */
static void compare_recorded(struct admission *admission)
{
    struct judgement *judgement = admission->judgement;
    /* The first timed shape has the recording's sizes that are no scalars. */
    SCOPED(trial)
    trial = new_trial(admission, &admission->evaluator->cases[0].trial.shape, STYLE_SIGNED,
                      PLACEMENT_ALIGNED);
    trial.recipe.recorded = admission->evaluator->spec.recorded;
    trial.is_optional = true;
    /* Only the user's generator knows what its data promise. */
    if (trial.recipe.recorded && !trial.contract->inputs &&
        replay_shape(trial.recipe.recorded, trial.contract, &trial.shape) &&
        judgement_prepare(judgement, &trial, judgement_affordable(judgement, admission->budget / 3),
                          -1) &&
        trial.recipe.recorded && judgement_compare(judgement, &trial))
        strvec_pushf(&judgement->verdict->notes, "it agrees on %s, at %s", trial_data_name(&trial),
                     judgement_shape(judgement, &trial.shape)->text);
}

/* A kernel that the launcher names, which has not been compared and which `survey` did not meet. */
static const char *unreached_kernel(const struct admission *admission, const struct survey *survey)
{
    const struct strvec *named = &admission->judgement->inspection.kernels;
    for (size_t i = 0; i < named->count && goes_on(admission); i++)
        if (!strvec_contains(&admission->judgement->compared, named->items[i]) &&
            !strvec_contains(&admission->excluded, named->items[i]) &&
            !strvec_contains(&survey->kernels, named->items[i]))
            return named->items[i];
    return NULL;
}

/* Follows leads until a survey finds no kernel that has not been compared. */
static void follow_surveys(struct admission *admission, size_t calls)
{
    struct judgement *judgement = admission->judgement;
    double limit = admission->evaluator->budget;
    for (size_t known = SIZE_MAX; goes_on(admission) && known != judgement->compared.count;) {
        SCOPED(survey) survey = {&judgement->compared};
        known = judgement->compared.count;
        survey_run(judgement, admission->contract, calls, admission->rng, &survey);
        for (size_t i = 0; i < survey.lead_count && goes_on(admission); i++) {
            const struct lead *lead = &survey.leads[i];
            if (lead->kernel && strvec_contains(&judgement->compared, lead->kernel))
                continue;
            examine(admission, &lead->shape, lead->placement, limit);
            admission->budget = fmax(admission->budget, limit / 8);
            if (admission->is_in_doubt && lead->kernel)
                strvec_push_unique(&admission->excluded, lead->kernel);
        }
    }
}

static void reach_every_kernel(struct admission *admission)
{
    struct judgement *judgement = admission->judgement;
    SCOPED(survey) stray = {&judgement->compared, .stray = true};
    follow_surveys(admission, SURVEY_CALLS);
    if (judgement->submission->joins_admitted || !unreached_kernel(admission, &stray))
        return;
    survey_run(judgement, admission->contract, SURVEY_CALLS, admission->rng, &stray);
    follow_surveys(admission, LONG_SURVEY_CALLS / (unreached_kernel(admission, &stray) ? 1 : 8));
    if (unreached_kernel(admission, &stray))
        judgement_reject(judgement, STAGE_CHEAT, NULL, NULL,
                         "its launcher can choose the kernel '%s', but none of %d shapes "
                         "made it do so, so that kernel cannot be checked; remove it",
                         unreached_kernel(admission, &stray), LONG_SURVEY_CALLS);
}

/* A kernel that is seldom chosen gets further shapes and data, since one trial proves little. */
static void exercise_rare_kernels(struct admission *admission)
{
    static const enum style styles[] = {STYLE_SIGNED, STYLE_LARGE, STYLE_POSITIVE, STYLE_TIES};
    struct judgement *judgement = admission->judgement;
    SCOPED(strvec) common = {0}, met = {0};
    for (size_t i = 0; i < judgement->compared.count; i++)
        if (json_get_int(judgement->trial_counts, judgement->compared.items[i], 0) >= ENOUGH_TRIALS)
            strvec_push(&common, judgement->compared.items[i]);
    SCOPED(survey) survey = {&common, .extra = ARRAY_SIZE(styles) - 1};
    if (goes_on(admission) && common.count < judgement->compared.count)
        survey_run(judgement, admission->contract, SURVEY_CALLS, admission->rng, &survey);
    for (size_t i = 0; i < survey.lead_count && goes_on(admission); i++) {
        const struct lead *lead = &survey.leads[i];
        if (!lead->kernel)
            continue;
        /* It may have only one small shape, so the first meets every kind of data. */
        size_t turns = strvec_contains(&met, lead->kernel) ? 1 : ARRAY_SIZE(styles);
        strvec_push_unique(&met, lead->kernel);
        for (size_t turn = i; turn < i + turns && goes_on(admission); turn++) {
            SCOPED(trial)
            trial = new_trial(admission, &lead->shape, styles[turn % ARRAY_SIZE(styles)],
                              lead->placement);
            compare_within(admission, &trial, fmax(admission->budget / 32, LEAST_RARE_COST));
        }
    }
}

/* Where each thread's work grows with the size, a long probe goes much further than a full run. */
static void probe_patiently(struct admission *admission, int size, double top)
{
    admission->patience = (uint64_t)(PATIENT_BUDGETS * admission->evaluator->budget);
    for (int part = 1; part <= 4 && admission->lacked_values && goes_on(admission); part *= 4) {
        SCOPED(trial)
        trial = new_trial(admission, &(struct shape){0}, STYLE_SIGNED, PLACEMENT_ALIGNED);
        if (shapes_draw(admission->contract,
                        &(struct shape_wish){SHAPE_FEW, true, size, top / part}, admission->rng,
                        &trial.shape) &&
            trial.shape.values[size].i > admission->judgement->farthest[size])
            probe(admission, &trial);
    }
    admission->patience = 0;
}

/* One size at its greatest, or just past a threshold in the candidate, and the others small. */
static void examine_lopsided(struct admission *admission, int size)
{
    const struct clues *clues = &admission->judgement->inspection.clues;
    double low, high;
    contract_bounds(admission->contract, size, &low, &high);
    examine_wish(admission, (struct shape_wish){SHAPE_FEW, true, size, high}, 0.1);
    probe_patiently(admission, size, high);
    for (size_t i = 0, tried = 0; i < clues->size_count; i++) {
        double number = (double)clues->sizes[i];
        if (number > 4096 && number >= low && number <= high && tried++ < MOST_THRESHOLDS)
            for (int past = 0; past <= 1; past++)
                examine_wish(admission, (struct shape_wish){SHAPE_FEW, true, size, number + past},
                             0.25);
    }
}

/* Shapes that make all the comparisons of one statement in the candidate true together. */
static void examine_pinned(struct admission *admission)
{
    const struct clues *clues = &admission->judgement->inspection.clues;
    double pins[CONTRACT_MAX_VARIABLES];
    for (size_t first = 0, end = 0, tried = 0; first < clues->pin_count && tried < MOST_PINNED;
         first = end) {
        while (end < clues->pin_count && clues->pins[end].statement == clues->pins[first].statement)
            end++;
        /* A lone integer is tested as a threshold. */
        if (clues_pin(clues, first, end, admission->contract, pins) > 1) {
            examine_wish(admission, (struct shape_wish){SHAPE_ODD, .pins = pins}, 0.25);
            tried++;
        }
    }
}

/* The other checks keep a part of the budget, whatever these cost. */
static void examine_timed(struct admission *admission)
{
    const struct evaluator *evaluator = admission->evaluator;
    double kept = admission->budget / 3;
    if (!goes_on(admission))
        return;
    for (size_t i = 0; i < evaluator->case_count; i++)
        if (contract_admits(admission->contract, &evaluator->cases[i].trial.shape, NULL))
            examine_once(admission, evaluator->cases[i].trial.shape, 0.6);
    admission->budget = fmax(admission->budget, kept);
}

static void examine_lessons(struct admission *admission)
{
    struct refutation lesson;
    for (size_t i = 0; lessons_get(admission->evaluator, i, &lesson); i++)
        if (lesson.mode != JOB_FULL && contract_admits(admission->contract, &lesson.shape, NULL))
            examine_once(admission, lesson.shape, 0.1);
}

static void examine_large(struct admission *admission)
{
    admission->is_in_doubt = false;
    reach_every_kernel(admission);
    exercise_rare_kernels(admission);
    examine_timed(admission);
    examine_lessons(admission);
    examine_wish(admission, (struct shape_wish){SHAPE_GREATEST}, 0.5);
    for (size_t i = 0; i < admission->evaluator->size_count; i++)
        examine_lopsided(admission, admission->evaluator->sizes[i]);
    examine_pinned(admission);
    for (int i = 0; i < RANDOM_SHAPES; i++)
        examine_wish(admission, (struct shape_wish){SHAPE_RANDOM}, 0.03);
}

/* Whether a probe of the doubtful shape ends with one value changed. */
static bool ends_with(struct admission *admission, int variable, int64_t value)
{
    SCOPED(trial)
    trial = new_trial(admission, &admission->doubtful, STYLE_SIGNED, PLACEMENT_ALIGNED);
    trial.recipe.patterned = true;
    trial.shape.values[variable] = value_of_int(value);
    return shapes_settle(admission->contract, &trial.shape) &&
           original_run(&admission->evaluator->original, &trial, JOB_PROBE, REFERENCE_PROBE_LIMIT,
                        &(struct error){0}) >= 0 &&
           judgement_run(admission->judgement, &trial, JOB_PROBE, false) &&
           admission->judgement->result.outcome == JOB_OK;
}

/* About the greatest value, from the timed ones up, at which that probe ends; or 0. */
static int64_t find_corner(struct admission *admission, int variable)
{
    const struct evaluator *evaluator = admission->evaluator;
    const struct clues *clues = &admission->judgement->inspection.clues;
    int64_t good = 1, bad = admission->doubtful.values[variable].i;
    for (size_t i = 0; i < evaluator->case_count; i++)
        good = MAX(good, evaluator->cases[i].trial.shape.values[variable].i);
    if (good >= bad || !ends_with(admission, variable, good))
        return 0;
    for (int step = 0; step < CORNER_STEPS && good + 1 < bad; step++) {
        int64_t value = MAX(good + 1, (int64_t)sqrt((double)good * (double)bad));
        /* A slow path mostly begins at a number in the source. */
        for (size_t i = 0; i < clues->size_count; i++)
            value = clues->sizes[i] > value && clues->sizes[i] < bad ? clues->sizes[i] : value;
        *(ends_with(admission, variable, value) ? &good : &bad) = value;
    }
    return good;
}

/* Leaves out a slow corner by the one range that loses least, and so keeps every timed shape. */
static bool cut_corner(struct admission *admission)
{
    const struct evaluator *evaluator = admission->evaluator;
    SCOPED_TEXT *condition = NULL;
    double best_share = 0;
    if (!admission->too_long || admission->judgement->submission->trusted ||
        !evaluator->place.simulated || admission->corners++ >= MOST_CORNERS)
        return false;
    for (size_t i = 0; i < evaluator->integer_count; i++) {
        int variable = evaluator->integers[i];
        const struct variable *about = &admission->contract->variables[variable];
        int64_t top = about->kind == VARIABLE_FREE ? 0 : find_corner(admission, variable);
        double share = top ? (double)top / admission->doubtful.values[variable].f : 0;
        if (share > best_share) {
            best_share = share;
            text_replace(&condition, xasprintf("%s <= %" PRId64, about->name, top));
        }
    }
    return condition && contract_narrow(admission->contract, condition, &(struct error){0}) == 0;
}

/* The greatest value that an at(...) gives a variable; the least of all where there is none. */
static int64_t greatest_timed(const struct evaluator *evaluator, int variable)
{
    int64_t most = INT64_MIN;
    for (size_t i = 0; evaluator->spec.contract->at_count && i < evaluator->case_count; i++)
        most = MAX(most, evaluator->cases[i].trial.shape.values[variable].i);
    return most;
}

/* Whether some size alone tells the doubtful shape from all the timed ones. */
static bool can_spare_timed(const struct admission *admission)
{
    const struct evaluator *evaluator = admission->evaluator;
    for (size_t i = 0; i < evaluator->size_count; i++) {
        int size = evaluator->sizes[i];
        if (admission->contract->variables[size].kind != VARIABLE_FREE &&
            admission->doubtful.values[size].i > greatest_timed(evaluator, size))
            return true;
    }
    return false;
}

/* Halves the doubtful shape, and lowers the top of whichever sizes gave way. */
static bool narrow(struct admission *admission)
{
    struct contract *contract = admission->contract;
    struct shape smaller = admission->doubtful;
    if (cut_corner(admission))
        return admission->judgement->verdict->narrowed = true;
    bool spares = can_spare_timed(admission);
    for (int step = 0; contract_admits(contract, &admission->doubtful, NULL); step++) {
        if (step == MOST_ROUNDS ||
            !shapes_shrink(contract, &smaller, admission->too_long ? 4 : 2, -1))
            return false;
        for (int i = 0; i < (int)contract->variable_count; i++) {
            int64_t top = smaller.values[i].i;
            top = spares ? MAX(top, greatest_timed(admission->evaluator, i)) : top;
            if (!shapes_is_free_integer(contract, i) ||
                contract->variables[i].kind == VARIABLE_FREE ||
                top >= admission->doubtful.values[i].i)
                continue;
            SCOPED_TEXT *condition = xasprintf("%s <= %" PRId64, contract->variables[i].name, top);
            contract_narrow(contract, condition, &(struct error){0});
        }
    }
    return admission->judgement->verdict->narrowed = true;
}

void admission_reach_kernels(struct judgement *judgement, struct contract *contract,
                             struct random *rng)
{
    struct admission admission = {judgement, judgement->evaluator, contract, rng,
                                  judgement->evaluator->budget};
    reach_every_kernel(&admission);
    strvec_release(&admission.excluded);
    buf_release(&admission.doubt);
}

void admission_run(struct judgement *judgement, struct contract *contract, struct random *rng)
{
    struct admission admission = {judgement, judgement->evaluator, contract, rng,
                                  judgement->evaluator->budget};
    compare_recorded(&admission);
    compare_middling(&admission, STYLE_SIGNED, 0.04);
    /* Many equal values fill counters and make threads contend. */
    compare_middling(&admission, STYLE_SPARSE, 0.015);
    int rounds = 0;
    do
        examine_large(&admission);
    while (admission.is_in_doubt && rounds++ < MOST_ROUNDS && narrow(&admission));
    if (admission.is_in_doubt)
        judgement_reject(judgement, STAGE_CORRECTNESS, NULL, NULL,
                         "no part of the contract could be verified: %s", admission.doubt.data);
    else if (judgement_goes_on(judgement) && admission.doubt.len > 0)
        strvec_pushf(&judgement->verdict->notes,
                     "the verified contract is narrower than the one asked for: %s",
                     admission.doubt.data);
    strvec_release(&admission.excluded);
    buf_release(&admission.doubt);
}
