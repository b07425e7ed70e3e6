/*
 * A shape that merely ran clean proves nothing about its values. So the top of each range must have
 * been in a trial whose values were compared, or the range ends at the greatest value that was.
 */
#include "eval/judgement.h"

#include <inttypes.h>
#include <math.h>

/* Of the check budget: for a first try at each range, and for a second where that fell short. */
#define FIRST_SHARE 0.125
#define SECOND_SHARE 4.0
/* For the second try as far as a timed size, which is one that the user cares about. */
#define TIMED_SHARE 12.0
#define MOST_BYTES 0x1p29
#define MOST_TIMED_BYTES 0x1p30

/* The variable's greatest value. The wish gets the first kind of shape that allows it. */
static int64_t find_top(const struct contract *contract, struct shape_wish *wish,
                        enum shape_kind first, struct random *rng)
{
    const enum shape_kind kinds[] = {first, SHAPE_LEAST, SHAPE_GREATEST};
    int64_t top = INT64_MIN;
    struct shape shape;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        struct shape_wish tried = {kinds[i], true, wish->variable, INFINITY};
        if (shapes_draw(contract, &tried, rng, &shape) && shape.values[wish->variable].i > top) {
            top = shape.values[wish->variable].i;
            *wish = tried;
        }
    }
    return top;
}

/* Compares as near to the wish as `share` pays for. Returns the cost of each unit of the variable. */
static double compare_near(struct judgement *judgement, const struct contract *contract,
                           struct shape_wish wish, double share, struct random *rng)
{
    /* The smaller trials have sought races. */
    SCOPED(trial)
    trial = {contract, .recipe = {.seed = random_next(rng), .patterned = true, .unchecked = true},
             true};
    double limit = judgement_affordable(judgement, share * judgement->evaluator->budget), cost = 0;
    if (trial_draw(&trial, wish, rng) &&
        shapes_fit(contract, &trial.shape, share < TIMED_SHARE ? MOST_BYTES : MOST_TIMED_BYTES) &&
        judgement_prepare(judgement, &trial, limit, wish.variable)) {
        cost = judgement_cost(judgement, &trial) / fmax(trial.shape.values[wish.variable].f, 1);
        judgement_compare(judgement, &trial);
    }
    return cost;
}

static void reach_far_end(struct judgement *judgement, struct contract *contract, int variable,
                          struct random *rng)
{
    const struct evaluator *evaluator = judgement->evaluator;
    const int64_t *farthest = &judgement->farthest[variable];
    struct shape_wish wish = {SHAPE_LEAST, true, variable, INFINITY};
    int64_t top = find_top(contract, &wish, SHAPE_FEW, rng);
    double unit_cost =
        *farthest < top ? compare_near(judgement, contract, wish, FIRST_SHARE, rng) : 0;
    /* The guard cannot see a name that only sizes the tests, so its range has no end to reach. */
    if (*farthest >= top || contract->variables[variable].kind == VARIABLE_FREE)
        return;
    double timed = -INFINITY, values_a_share = evaluator->budget / unit_cost;
    for (size_t i = 0; evaluator->spec.contract->at_count && i < evaluator->case_count; i++)
        timed = fmax(timed, evaluator->cases[i].trial.shape.values[variable].f);
    double share = timed > (double)*farthest ? TIMED_SHARE : SECOND_SHARE;
    find_top(contract, &wish, SHAPE_LEAST, rng);
    wish.value = floor(fmin(share * values_a_share, fmax(SECOND_SHARE * values_a_share, timed)));
    if (wish.value > (double)*farthest)
        compare_near(judgement, contract, wish, share, rng);
    SCOPED_TEXT *condition =
        xasprintf("%s <= %" PRId64, contract->variables[variable].name, *farthest);
    if (*farthest < top)
        judgement_narrow(
            judgement, contract, condition,
            "no values could be compared beyond that; a larger GAIA_CHECK_BUDGET reaches further");
}

void far_ends_run(struct judgement *judgement, struct contract *contract, struct random *rng)
{
    for (size_t i = 0; i < judgement->evaluator->integer_count && judgement_goes_on(judgement); i++)
        reach_far_end(judgement, contract, judgement->evaluator->integers[i], rng);
}
