/*
 * A candidate is not told the original's geometry, so wherever a contract leaves that open, the
 * result must not depend on it. The guard cannot check this, so the original is put to the test.
 */
#include "eval/judgement.h"

#include <math.h>

enum {
    /* Enough for the work to outgrow one workgroup, which it seldom does in the other trials. */
    TRIAL_COST = 2000000,
    TRIAL_BYTES = 1 << 22,
    MANY_GROUPS = 61,
};

/* Whether it could know the grid's size, without which no workgroup takes over a missing one's work. */
static bool may_read_grid_size(const struct kernel *kernel)
{
    return TEXT_MATCHES(kernel->source, "*gridDim*", "*grid_dim*", "*grid_size*", "*num_groups*",
                        "*global_size*", "*this_grid*");
}

/* Sets one number of the geometry. False if that would change anything that a candidate sees. */
static bool move_axis(const struct contract *contract, struct shape *shape, int axis, double value)
{
    struct shape other = *shape;
    other.values[axis] = value_of_int((int64_t)value);
    if (!shapes_settle(contract, &other) || other.values[axis].i == shape->values[axis].i ||
        shapes_bytes(contract, &other) != shapes_bytes(contract, shape))
        return false;
    for (size_t i = CONTRACT_GEOMETRY_COUNT; i < contract->variable_count; i++)
        if (other.values[i].f != shape->values[i].f)
            return false;
    *shape = other;
    return true;
}

/* Runs the shape, or the largest part of it that is cheap, with the axis at its least and above. */
static int try_axis(struct original *original, int axis, struct shape_wish wish, struct random *rng,
                    struct error *err)
{
    const struct contract *contract = original->spec->contract;
    SCOPED(trial) trial = {contract, .recipe = {.seed = random_next(rng)}};
    double low, high;
    contract_bounds(contract, axis, &low, &high);
    high = axis <= CONTRACT_GRID_Z ? fmin(high, low + MANY_GROUPS - 1) : high;
    if (!trial_draw(&trial, wish, rng))
        return 0;
    /* In small steps, since one large step overshoots where the bytes grow as a square. */
    shapes_fit(contract, &trial.shape, TRIAL_BYTES);
    move_axis(contract, &trial.shape, axis, high);
    struct shape least = trial.shape;
    if (!move_axis(contract, &least, axis, low))
        return 0;
    int status =
        original_run_within(original, &trial, TRIAL_COST, wish.focused ? wish.variable : -1, err);
    struct trial moved = {contract, trial.shape, trial.recipe};
    struct mismatch mismatch;
    if (status != 0 || !move_axis(contract, &moved.shape, axis, low) ||
        original_agrees(original, &trial, &moved, &mismatch))
        return status < 0 ? -1 : 0;
    SCOPED_TEXT *shape = shapes_text(contract, &trial.shape);
    return error_set(
        err, ERROR_INPUT,
        "the original itself breaks the contract: %s, but at %s, with %s=%.0f instead, %s",
        contract->variables[axis].domain == DOMAIN_ANY
            ? "grid(any) says that the grid does not matter"
            : "a geometry that no let(...) names must not matter",
        shape, contract->variables[axis].name, moved.shape.values[axis].f, mismatch.text);
}

int geometry_check_axis(struct original *original, int axis, struct random *rng, struct error *err)
{
    const struct contract *contract = original->spec->contract;
    int status = try_axis(original, axis, (struct shape_wish){SHAPE_GREATEST}, rng, err);
    for (int i = 0; i < (int)contract->variable_count && status == 0; i++)
        if (shapes_is_free_integer(contract, i) && contract_is_size(contract, i))
            status = try_axis(original, axis, (struct shape_wish){SHAPE_FEW, true, i, INFINITY},
                              rng, err);
    return status;
}

int geometry_check(struct evaluator *evaluator, struct random *rng, struct error *err)
{
    const struct contract *contract = evaluator->spec.contract;
    const struct kernel *kernel = evaluator->spec.kernel;
    for (int axis = 0; axis < CONTRACT_GEOMETRY_COUNT && kernel->symbol; axis++) {
        if (!contract_is_chosen(contract, axis))
            continue;
        if (contract->variables[axis].domain == DOMAIN_ANY &&
            kernel->signature.reads_grid_axis[axis] && !may_read_grid_size(kernel))
            return error_set(
                err, ERROR_INPUT,
                "the original itself breaks the contract: grid(any) says that the grid "
                "does not matter, but it reads blockIdx and never gridDim; state the "
                "grid, as in grid((n+255)/256), or record it again");
        if (geometry_check_axis(&evaluator->original, axis, rng, err) < 0)
            return -1;
    }
    return 0;
}
