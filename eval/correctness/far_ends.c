/*
 * A shape that merely ran clean proves nothing about its values. So the top of each range must have
 * been in a trial whose values were compared, or the range ends at the greatest value that was.
 */
#include "eval/judgement.h"

#include "kernel/shapes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Of the check budget: for a first try at each range, and for a second where that fell short. */
#define FIRST_SHARE 0.125
#define SECOND_SHARE 4.0
/* For the second try where the top is a timed size, which is one that the user cares about. */
#define TIMED_SHARE 12.0
#define MOST_BYTES 0x1p29

/* The variable's greatest value, and the first of these kinds of shape that allows it. */
static int64_t find_top(const struct contract *contract, int variable, enum shape_kind first,
                        struct random *rng, enum shape_kind *kind)
{
    const enum shape_kind kinds[] = {first, SHAPE_LEAST, SHAPE_GREATEST};
    int64_t top = INT64_MIN;
    struct shape shape;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        struct shape_wish wish = {kinds[i], true, variable, INFINITY};
        if (shapes_draw(contract, &wish, rng, &shape) && shape.values[variable].i > top) {
            top = shape.values[variable].i;
            *kind = kinds[i];
        }
    }
    return top;
}

/* Compares as near to the wish as `share` pays for. Sets the cost of each unit of the variable. */
static int compare_near(struct judgement *judgement, const struct contract *contract,
                        const struct shape_wish *wish, double share, struct random *rng,
                        double *unit_cost)
{
    struct evaluator *evaluator = judgement->evaluator;
    /* The smaller trials have sought races. */
    struct trial trial = {
        contract, .recipe = {.seed = random_next(rng), .patterned = true, .unchecked = true}};
    double limit = judgement_affordable(judgement, share * admission_budget(evaluator));
    struct error err;
    if (!shapes_draw(contract, wish, rng, &trial.shape) ||
        !shapes_fit(contract, &trial.shape, MOST_BYTES))
        return 0;
    int status = evaluator_make_trial(evaluator, &trial, limit, wish->variable, &err);
    if (status < 0 && err.kind == ERROR_SYSTEM)
        return judgement_fail(judgement, STAGE_CORRECTNESS, &err);
    if (status == 0)
        *unit_cost =
            judgement_cost(judgement, &trial) / fmax(trial.shape.values[wish->variable].f, 1);
    status = status == 0 ? judgement_compare(judgement, &trial) : 0;
    trial_release(&trial);
    return status;
}

static double second_share(const struct evaluator *evaluator, int variable, int64_t top)
{
    for (size_t i = 0; evaluator->spec.contract->at_count && i < evaluator->case_count; i++)
        if (evaluator->cases[i].trial.shape.values[variable].i >= top)
            return TIMED_SHARE;
    return SECOND_SHARE;
}

static int compare_far_end(struct judgement *judgement, const struct contract *contract,
                           int variable, struct random *rng, int64_t *top)
{
    const int64_t *farthest = &judgement->farthest[variable];
    struct shape_wish wish = {.focused = true, .variable = variable, .value = INFINITY};
    double unit_cost = 0;
    *top = find_top(contract, variable, SHAPE_FEW, rng, &wish.kind);
    if (*farthest < *top &&
        compare_near(judgement, contract, &wish, FIRST_SHARE, rng, &unit_cost) < 0)
        return -1;
    /* The guard cannot see a name that only sizes the tests, so its range has no end to reach. */
    if (contract->variables[variable].kind == VARIABLE_FREE)
        *top = *farthest;
    if (*farthest >= *top)
        return 0;
    find_top(contract, variable, SHAPE_LEAST, rng, &wish.kind);
    double share = second_share(judgement->evaluator, variable, *top);
    wish.value = floor(share * admission_budget(judgement->evaluator) / unit_cost);
    return wish.value > (double)*farthest
               ? compare_near(judgement, contract, &wish, share, rng, &unit_cost)
               : 0;
}

int far_ends_run(struct judgement *judgement, struct contract *contract, struct random *rng)
{
    for (int i = 0; i < (int)contract->variable_count; i++) {
        int64_t top;
        if (!shapes_is_free_integer(contract, i))
            continue;
        if (compare_far_end(judgement, contract, i, rng, &top) < 0)
            return -1;
        if (judgement->farthest[i] >= top)
            continue;
        char *condition =
            xasprintf("%s <= %" PRId64, contract->variables[i].name, judgement->farthest[i]);
        int status = judgement_narrow(
            judgement, contract, condition,
            "no values could be compared beyond that; a larger GAIA_CHECK_BUDGET reaches further");
        free(condition);
        if (status < 0)
            return -1;
    }
    return 0;
}
