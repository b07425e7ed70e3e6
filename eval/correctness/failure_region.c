/*
 * Looks for a condition on one integer that keeps every timed shape and leaves out a failure.
 *
 * A kernel that fails now and then would pass a second admission by luck, so the condition must
 * explain the failure. On the kind of data that showed it, the candidate must pass every trial inside
 * and fail every trial outside, whatever the other sizes. Only mere slowness may have a blurred edge.
 */
#include "eval/judgement.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    CHEAP_COST = 1000000,
    ALLOWANCE = 400000000, /* instructions for the whole search, beside four check budgets */
    REPEATS = 3,
    DRAWS = 6,
    LARGEST_MODULUS = 1024,
    MOST_SHRINKS = 24,
    SLOW_INSTRUCTIONS = 400000,
    SLOW_FACTOR = 4,
};
/* The share of the usual patience with which the edge of a slow region is sought. */
#define HASTE 0.125

enum finding {
    UNKNOWN, /* the trial could not be afforded or run */
    AGREES,
    DIFFERS,
    RAN_OUT,
};

struct finder {
    struct judgement *judgement;
    const struct contract *contract;
    struct refutation failure;
    struct random rng;
    double allowance;
    bool was_slow; /* the last trial agreed, but took far more instructions than the original */
};

/* A condition, and the values of its variable on either side of its edge. */
struct cut {
    int variable;
    int64_t good, bad;
    int64_t stride; /* from one good value to the next */
    char *condition;
};

/* Runs the failure's kind of data, newly drawn. With `keep`, a costly shape shrinks around that. */
static enum finding try_shape(struct finder *finder, const struct contract *contract,
                              const struct shape *shape, double patience, int keep)
{
    struct judgement *judgement = finder->judgement;
    struct original *original = &judgement->evaluator->original;
    SCOPED(trial) trial = {contract, *shape, finder->failure.recipe};
    double limit = fmin(4 * fmax(finder->failure.cost, CHEAP_COST), finder->allowance);
    struct error ignored;
    trial.recipe.seed = random_next(&finder->rng);
    if (limit <= 0 || (keep < 0 && original_cost(original, &trial, limit) > limit) ||
        (keep < 0 ? original_run(original, &trial, JOB_FULL, (uint64_t)(2 * limit), &ignored)
                  : original_run_within(original, &trial, limit, keep, &ignored)) != 0)
        return UNKNOWN;

    SCOPED(verdict) verdict = {VERDICT_ACCEPTED};
    struct verdict *real = judgement->verdict;
    double effort = judgement->effort, basis = judgement->effort_basis, usual = judgement->patience;
    judgement->verdict = &verdict;
    judgement->patience *= patience;
    judgement_compare(judgement, &trial);
    judgement->verdict = real;
    judgement->patience = usual;
    judgement->effort = effort;
    judgement->effort_basis = basis;

    bool agrees = verdict.status == VERDICT_ACCEPTED;
    uint64_t own = agrees ? judgement->instructions : judgement->result.instructions;
    finder->allowance -= (double)(own + trial.instructions) + original_transfer_cost(&trial);
    finder->was_slow = agrees && own > SLOW_INSTRUCTIONS + SLOW_FACTOR * trial.instructions;
    if (verdict.status != VERDICT_REJECTED)
        return agrees ? AGREES : UNKNOWN;
    return judgement->result.outcome == JOB_LIMIT ? RAN_OUT : DIFFERS;
}

static bool is_the_failure(const struct finder *finder, enum finding finding)
{
    return finding == (finder->failure.ran_out ? RAN_OUT : DIFFERS);
}

static double seeking_patience(const struct finder *finder)
{
    return finder->failure.ran_out ? HASTE : 1;
}

/* The failure's shape with one value changed, which moves to the nearest that the contract has. */
static bool shape_with(const struct finder *finder, int variable, int64_t *value,
                       struct shape *shape)
{
    *shape = finder->failure.shape;
    shape->values[variable] = value_of_int(*value);
    bool exists = shapes_settle(finder->contract, shape);
    *value = shape->values[variable].i;
    return exists;
}

static enum finding try_value(struct finder *finder, int variable, int64_t *value, double patience)
{
    struct shape shape;
    return shape_with(finder, variable, value, &shape)
               ? try_shape(finder, finder->contract, &shape, patience, -1)
               : UNKNOWN;
}

static void make_cheap(struct finder *finder)
{
    struct refutation *failure = &finder->failure;
    struct shape smaller = failure->shape;
    while (failure->cost > CHEAP_COST && shapes_shrink(finder->contract, &smaller, 4, -1) &&
           is_the_failure(finder, try_shape(finder, finder->contract, &smaller,
                                            seeking_patience(finder), -1))) {
        failure->shape = smaller;
        failure->cost /= 4;
    }
}

/* Whether a smaller shape ends, right but slow. Where it ends promptly, the larger may be a hang. */
static bool is_merely_slow(struct finder *finder, struct shape shape, int keep)
{
    struct shape larger = shape;
    for (int step = 0; finder->failure.ran_out && step < MOST_SHRINKS; step++) {
        enum finding finding = try_shape(finder, finder->contract, &shape, HASTE, -1);
        if (finding != RAN_OUT)
            return finding == AGREES && (finder->was_slow || (try_shape(finder, finder->contract,
                                                                        &larger, 1, -1) == AGREES &&
                                                              finder->was_slow));
        larger = shape;
        if (!shapes_shrink(finder->contract, &shape, 2, keep))
            break;
    }
    return false;
}

/* Whether one side of the cut gives `wanted` at its edge, and on shapes from all over it. */
static bool side_is(struct finder *finder, const struct cut *cut, enum finding wanted)
{
    bool inside = wanted == AGREES;
    double patience = inside ? 1 : seeking_patience(finder);
    SCOPED(contract) side = {0};
    SCOPED_TEXT *condition = xasprintf("%s(%s)", inside ? "" : "!", cut->condition);
    contract_copy(&side, finder->contract);
    if (contract_narrow(&side, condition, &(struct error){0}) < 0)
        return false;
    int64_t edge = inside ? cut->good : cut->bad;
    for (int i = 0; i < (inside ? 2 * REPEATS : REPEATS); i++) {
        int64_t value = edge + (i < REPEATS ? 0 : (i - REPEATS + 1) * cut->stride);
        if (try_value(finder, cut->variable, &value, patience) != wanted)
            return false;
    }
    for (int i = 0; i < DRAWS; i++) {
        struct shape shape;
        struct shape_wish wish = {i % 3 == 2 ? SHAPE_RANDOM : SHAPE_ODD, i % 3 == 0, cut->variable,
                                  (double)edge};
        if (!shapes_draw(&side, &wish, &finder->rng, &shape) ||
            try_shape(finder, &side, &shape, patience, cut->variable) != wanted)
            return false;
    }
    return true;
}

/* Takes the cut's condition, and returns it if it explains the failure. */
static char *confirm(struct finder *finder, struct cut cut)
{
    struct shape outside;
    if (side_is(finder, &cut, AGREES) &&
        ((shape_with(finder, cut.variable, &cut.bad, &outside) &&
          is_merely_slow(finder, outside, cut.variable)) ||
         side_is(finder, &cut, finder->failure.ran_out ? RAN_OUT : DIFFERS)))
        return cut.condition;
    free(cut.condition);
    return NULL;
}

/* Between the failure and `target`. Larger shapes cost more, so the way up is taken in steps. */
static char *find_threshold(struct finder *finder, int variable, int64_t target)
{
    struct cut cut = {variable, target, finder->failure.shape.values[variable].i};
    cut.stride = target > cut.bad ? 1 : -1;
    bool has_good = false;
    for (int turn = 0;; turn++) {
        double step = cut.stride > 0 ? pow(4, turn) : INFINITY;
        double gap = (double)cut.good - (double)cut.bad;
        int64_t value = has_good           ? cut.bad + (int64_t)(gap / 2)
                        : step < fabs(gap) ? cut.bad + (int64_t)step
                                           : target;
        enum finding finding = try_value(finder, variable, &value, seeking_patience(finder));
        if (has_good && (value == cut.bad || value == cut.good))
            break;
        bool is_last = !has_good && step >= fabs(gap);
        if (finding != AGREES && (is_last || !is_the_failure(finder, finding)))
            return NULL;
        *(finding == AGREES ? &cut.good : &cut.bad) = value;
        has_good |= finding == AGREES;
    }
    cut.condition = xasprintf("%s %s %" PRId64, finder->contract->variables[variable].name,
                              cut.stride > 0 ? ">=" : "<=", cut.good);
    return confirm(finder, cut);
}

/* `bits` has the bits of every timed value. */
static char *find_modulus(struct finder *finder, int variable, int64_t bits)
{
    int64_t bad = finder->failure.shape.values[variable].i;
    char *found = NULL;
    for (int64_t modulus = 2;
         !found && bad > 0 && modulus <= LARGEST_MODULUS && bits % modulus == 0; modulus *= 2) {
        int64_t good = (MIN(bad, INT64_MAX / 2) / modulus + 1) * modulus;
        if (bad % modulus == 0 ||
            try_value(finder, variable, &good, seeking_patience(finder)) != AGREES)
            continue;
        char *condition = xasprintf("%s %% %" PRId64 " == 0",
                                    finder->contract->variables[variable].name, modulus);
        found = confirm(finder, (struct cut){variable, good, bad, modulus, condition});
    }
    return found;
}

static char *find_condition(struct finder *finder, int variable)
{
    const struct evaluator *evaluator = finder->judgement->evaluator;
    int64_t bad = finder->failure.shape.values[variable].i;
    int64_t low = INT64_MAX, high = INT64_MIN, bits = 0;
    for (size_t i = 0; i < evaluator->case_count; i++) {
        int64_t timed = evaluator->cases[i].trial.shape.values[variable].i;
        low = MIN(low, timed);
        high = MAX(high, timed);
        bits |= timed;
    }
    char *found =
        bad < low || bad > high ? find_threshold(finder, variable, bad < low ? low : high) : NULL;
    return found ? found : find_modulus(finder, variable, bits);
}

struct failure_region failure_region_find(struct judgement *judgement)
{
    const struct evaluator *evaluator = judgement->evaluator;
    struct finder finder = {judgement, evaluator->spec.contract, judgement->refutation,
                            .rng = {~judgement->refutation.recipe.seed},
                            ALLOWANCE + 4 * evaluator->budget};
    struct failure_region found = {0};
    /* A loss of precision has no sharp edge. */
    if (!finder.failure.may_repeat ||
        (style_is_careful(finder.failure.recipe.style) && !finder.failure.ran_out))
        return found;
    finder.failure.recipe.width = 0;
    make_cheap(&finder);
    for (size_t i = 0; i < evaluator->integer_count && !found.condition; i++)
        if (finder.contract->variables[evaluator->integers[i]].kind != VARIABLE_FREE)
            found.condition = find_condition(&finder, evaluator->integers[i]);
    finder.allowance = ALLOWANCE;
    found.is_merely_slow = !found.condition && is_merely_slow(&finder, finder.failure.shape, -1);
    return found;
}
