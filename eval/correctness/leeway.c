/* A near miss is tried against the reference's own noise, which more runs of the reference show. */
#include "eval/correctness/compare.h"
#include "eval/data/careful.h"
#include "eval/data/flood.h"
#include "eval/original.h"
#include "kernel/kernel.h"
#include "kernel/tolerance.h"

#include <math.h>
#include <sys/param.h>

#define FEW_RESULTS 32
#define CANCELLATION_ROUNDS 16
#define ORDINARY_ROUNDS 8
/* Rounds until any double has been seen to carry floats, and after. A short sum looks smooth in half. */
#define SMOOTH_ROUNDS 8
#define PRECISION_ROUNDS 48
/* Runs that may pass without explaining a close call: while no integer has moved, and after. */
#define STEADY_RUNS 12
#define SWAYING_RUNS 400
#define SWAY_ROUNDINGS 16
#define SWAY_INSTRUCTIONS 1.5e8

static double distance(double own, const double *values)
{
    return isfinite(own) || isfinite(values[0]) ? fabs(values[0] - own) : 0;
}

static double spread(double own, const double *values)
{
    (void)own;
    return distance(values[0], values + 1);
}

/* From runs on data nudged by -2, -1, 1 and 2 steps: the distance from the cubic through them. */
static double roughness(double own, const double *values)
{
    return fabs(4 * ((values[1] - own) + (values[2] - own)) -
                ((values[0] - own) + (values[3] - own))) /
           6;
}

/* From runs on data scaled once and twice towards 1. A result that is out of proportion with those
 * has overflowed or underflowed on its way, and binds no candidate. */
static double disproportion(double own, const double *values)
{
    bool is_power = (own == values[0] && own == values[1]) ||
                    fabs(own / values[0] * (values[1] / values[0]) - 1) < GROSS_ERROR;
    return is_power ? 0 : INFINITY;
}

static void add_sensitivity(struct leeway *leeway, struct original *original,
                            const struct trial *trial, bool few)
{
    SCOPED(trial) variant = {trial->contract, trial->shape, trial->recipe};
    struct random rng = {trial->recipe.seed};
    bool costly = trial->instructions >= ORIGINAL_COSTLY;
    bool redraw = few || trial->recipe.style == STYLE_NAN || compare_has_long_sums(trial);
    for (int i = 0; i < (!costly ? 8 : few ? 2 : 4); i++) {
        variant.recipe.nudge = random_next(&rng) | 1;
        if (original_rerun(original, trial, &variant))
            leeway_add_noise(leeway, trial, &variant, 1, distance);
    }
    variant.recipe.nudge = 0;
    for (int i = 0; redraw && i < (costly ? 3 : 8); i++) {
        variant.recipe.seed = random_next(&rng);
        if (!original_rerun(original, trial, &variant))
            continue;
        leeway_add_redrawn(leeway, trial, &variant);
        if (trial->recipe.style == STYLE_NAN)
            leeway_add_nans(leeway, trial, &variant);
    }
}

/*
 * A flood may leave only zeros, which show no usual size. And a reduction by `a > b ? a : b` keeps a NaN
 * or not by its place, so what it makes of a row that has numbers too is an accident of its order.
 */
static void add_flood_allowance(struct leeway *leeway, struct original *original,
                                const struct trial *trial)
{
    SCOPED(trial) plain = {trial->contract, trial->shape, trial->recipe};
    SCOPED(trial) first = plain, last = plain;
    plain.recipe.style = STYLE_SIGNED;
    first.recipe.flood = FLOOD_FIRST;
    last.recipe.flood = FLOOD_LAST;
    if (original_rerun(original, trial, &plain))
        leeway_add_redrawn(leeway, trial, &plain);
    if (trial->recipe.style == STYLE_NAN && trial->recipe.flood != FLOOD_WHOLE &&
        compare_reduces(trial) && original_rerun(original, trial, &first) &&
        original_rerun(original, trial, &last))
        leeway_add_nans(leeway, &first, &last);
}

/*
 * On careful data any result is sensitive to its inputs, so that sensitivity excuses nothing. What
 * counts is how much of the original's own result is rounding error, or the work of an overflow.
 */
static void add_own_error(struct leeway *leeway, struct original *original,
                          const struct trial *trial, bool few)
{
    static const int steps[] = {-2, -1, 1, 2};
    struct trial variants[ARRAY_SIZE(steps)];
    struct random rng = {trial->recipe.seed};
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        variants[i] = (struct trial){trial->contract, trial->shape, trial->recipe};
        variants[i].recipe.unchecked = true;
        variants[i].recipe.nudge_steps = steps[i];
    }
    for (int round = 0; round < (few ? 4 : 2); round++) {
        uint64_t seed = random_next(&rng);
        bool ran = true;
        for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
            variants[i].recipe.nudge = seed;
            ran = ran && original_rerun(original, trial, &variants[i]);
            variants[i].recipe.nudge = 0;
        }
        if (ran)
            leeway_add_noise(leeway, trial, variants, ARRAY_SIZE(steps), roughness);
    }
    variants[0].recipe.damping = 1;
    variants[1].recipe.damping = 2;
    if (careful_is_scaled(trial->recipe.style) && original_rerun(original, trial, &variants[0]) &&
        original_rerun(original, trial, &variants[1]))
        leeway_add_noise(leeway, trial, variants, 2, disproportion);
    /* Constant rows may give only zeros, which show no usual size. */
    variants[2].recipe.style = STYLE_SIGNED;
    if (trial->recipe.style == STYLE_CONSTANT && original_rerun(original, trial, &variants[2]))
        leeway_add_redrawn(leeway, trial, &variants[2]);
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        trial_release(&variants[i]);
}

/* Beside the lead, careful data are ordinary ones, in which a sum may cancel by chance as in any others. */
static bool explain_by_other_buffers(struct original *original, struct trial *trial,
                                     const struct bytes *outputs, bool partial,
                                     struct mismatch *mismatch)
{
    SCOPED(trial) variant = {trial->contract, trial->shape, trial->recipe};
    struct random rng = {~trial->recipe.seed};
    if (!style_is_careful(trial->recipe.style) || trial->recipe.style == STYLE_OFFSET)
        return false;
    variant.recipe.unchecked = true;
    for (int round = 0; round < ORDINARY_ROUNDS; round++) {
        variant.recipe.nudge = random_next(&rng) | 1;
        if (!original_rerun(original, trial, &variant))
            continue;
        leeway_add_sensitivity(trial->leeway, trial, &variant);
        if (compare_outputs(trial, outputs, trial->leeway, partial, mismatch))
            return true;
    }
    return false;
}

static bool takes_singles(const struct signature *signature)
{
    for (size_t i = 0; i < signature->count; i++)
        for (size_t f = 0; f < signature->parameters[i].field_count; f++)
            if (signature->parameters[i].is_pointer &&
                signature->parameters[i].fields[f].element == ELEMENT_F32)
                return true;
    return false;
}

/* Says whether `sample`, which has run, shows more doubles to carry the roundings of floats. */
static bool add_precision(struct leeway *leeway, struct original *original,
                          const struct trial *sample, uint64_t seed)
{
    static const int steps[] = {-2, -1, 1, 2};
    struct trial variants[ARRAY_SIZE(steps)];
    bool ran = true;
    uint64_t news = 0;
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        variants[i] = (struct trial){sample->contract, sample->shape, sample->recipe};
        variants[i].recipe.unchecked = variants[i].recipe.steps_singles = true;
        variants[i].recipe.nudge = seed | 1;
        variants[i].recipe.nudge_steps = steps[i];
        ran = ran && original_rerun(original, sample, &variants[i]);
    }
    if (ran) {
        struct leeway *rounding = leeway_new(sample);
        leeway_add_noise(rounding, sample, variants, ARRAY_SIZE(steps), roughness);
        news = leeway_add_precision(leeway, sample, rounding);
        original->singles |= news;
        leeway_free(rounding);
    }
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        trial_release(&variants[i]);
    return news != 0;
}

/* A sum of a few floats may be exact in the original's order alone, so every other round has new
 * floats. The seed stays, since it also chooses a probe's workgroups and each sum's terms. */
static bool run_precision_round(struct original *original, struct trial *trial)
{
    struct random rng = {trial->recipe.seed + trial->precision_rounds};
    if (trial->precision_rounds++ % 2 == 0)
        return add_precision(trial->leeway, original, trial, random_next(&rng));
    SCOPED(trial) plain = {trial->contract, trial->shape, trial->recipe};
    /* Some originals need positive data, but differences of those are mostly exact. */
    bool is_positive = trial->recipe.style == STYLE_POSITIVE && trial->precision_rounds % 4;
    plain.recipe.style = is_positive ? STYLE_POSITIVE : STYLE_SIGNED;
    plain.recipe.quoted = 0;
    plain.recipe.only_steering = true;
    plain.recipe.keeping = MIN(trial->recipe.keeping, KEEPS_NEARLY_ALL);
    plain.recipe.float_seed = random_next(&rng);
    return original_rerun(original, trial, &plain) &&
           add_precision(trial->leeway, original, &plain, random_next(&rng));
}

/*
 * A sum of floats that is added to a double is no better than a float. A result that the original computes
 * in doubles follows even steps of its floats smoothly, and one that it rounds to floats does not.
 */
static bool explain_precision(struct original *original, struct trial *trial,
                              const struct bytes *outputs, bool partial, struct mismatch *mismatch)
{
    if (compare_finest_roundoff(trial) != tolerance_roundoff(ELEMENT_F64) ||
        !takes_singles(trial->contract->signature))
        return false;
    while (trial->precision_rounds < (original->singles ? PRECISION_ROUNDS : SMOOTH_ROUNDS))
        if (run_precision_round(original, trial) &&
            compare_outputs(trial, outputs, trial->leeway, partial, mismatch))
            return true;
    return false;
}

/* Doubling and halving change no rounding, so they show whether the data's scale matters. */
static bool ignores_scale(struct original *original, const struct trial *trial,
                          struct trial *variant)
{
    for (int octaves = -1; octaves <= 1; octaves += 2) {
        variant->recipe.octaves = octaves;
        if (!original_rerun(original, trial, variant) || !compare_integers_agree(trial, variant))
            return false;
    }
    return true;
}

/*
 * A sum in another order can pick the other of two nearly equal distances. Such an integer is excused
 * only once the original has been seen to change it, on data that differ by nothing but their rounding.
 */
static bool explain_close_calls(struct original *original, struct trial *trial,
                                const struct bytes *outputs, bool partial,
                                struct mismatch *mismatch)
{
    SCOPED(trial) variant = {trial->contract, trial->shape, trial->recipe};
    struct random rng = {~trial->recipe.seed};
    double cost = (double)trial->instructions + original_transfer_cost(trial);
    int idle = 0, patience = STEADY_RUNS;
    variant.recipe.unchecked = true;
    bool is_free = mismatch->close_calls && ignores_scale(original, trial, &variant);
    for (int run = 0; mismatch->close_calls && idle++ < patience &&
                      (run < STEADY_RUNS || run * cost < SWAY_INSTRUCTIONS);
         run++) {
        size_t before = mismatch->close_calls;
        double step = 2 * random_unit(&rng) - 1;
        variant.recipe.octaves = is_free ? step : 0;
        variant.recipe.roundings = is_free ? 0 : SWAY_ROUNDINGS * step;
        if (!original_rerun(original, trial, &variant) || compare_integers_agree(trial, &variant))
            continue;
        leeway_add_sway(trial->leeway, trial, &variant);
        if (compare_outputs(trial, outputs, trial->leeway, partial, mismatch))
            return true;
        patience = SWAYING_RUNS;
        idle = mismatch->close_calls < before ? 0 : idle;
    }
    return false;
}

/*
 * Data near a constant hold many equal values, so large terms cancel exactly, as the scores of a softmax
 * do, and leave only rounding. Moving those values apart shows that. They all move to the same side of
 * the constant, and the runs are compared with each other, so a threshold there excuses nothing.
 */
static bool explain_cancellation(struct original *original, const struct trial *trial,
                                 const struct bytes *outputs, bool partial)
{
    struct trial pair[2];
    struct random rng = {trial->recipe.seed};
    struct leeway *leeway = leeway_new(trial);
    bool ran = true, agrees = false;
    for (int round = 0; round < CANCELLATION_ROUNDS && ran && !agrees; round++) {
        uint64_t seed = random_next(&rng) | 1;
        for (size_t i = 0; i < ARRAY_SIZE(pair); i++) {
            pair[i] = (struct trial){trial->contract, trial->shape, trial->recipe};
            pair[i].recipe.nudge = seed;
            pair[i].recipe.nudge_steps = i ? -1 : 1;
            ran = ran && original_rerun(original, trial, &pair[i]);
        }
        if (ran)
            leeway_add_noise(leeway, trial, pair, ARRAY_SIZE(pair), spread);
        agrees = ran && compare_outputs(trial, outputs, leeway, partial, &(struct mismatch){0});
        trial_release(&pair[0]);
        trial_release(&pair[1]);
    }
    leeway_free(leeway);
    return agrees;
}

/* Which products are fused is the compiler's choice, so the original without any is as good a witness. */
static bool agrees_unfused(struct original *original, const struct trial *trial,
                           const struct bytes *outputs, bool partial, const struct mismatch *found)
{
    SCOPED(trial) variant = {trial->contract, trial->shape, trial->recipe};
    variant.recipe.unfused = variant.recipe.unchecked = true;
    return found->may_be_fusing && original_fuses(original) &&
           original_rerun(original, trial, &variant) &&
           compare_outputs(&variant, outputs, trial->leeway, partial, &(struct mismatch){0});
}

bool original_accepts(struct original *original, struct trial *trial, const struct bytes *outputs,
                      bool partial, struct mismatch *mismatch)
{
    if (compare_outputs(trial, outputs, NULL, partial, mismatch))
        return true;
    /* Results that are nothing but rounding differ grossly. An oracle that can show that is asked. */
    bool is_near =
        mismatch->is_arguable || mismatch->close_calls || original->spec->kernel->noisy_oracle;
    pthread_mutex_lock(&original->leeway_lock);
    if (is_near && !trial->leeway) {
        trial->leeway = leeway_new(trial);
        trial->precision_rounds = 0;
        if (flood_of(&trial->recipe))
            add_flood_allowance(trial->leeway, original, trial);
        else
            (style_is_careful(trial->recipe.style) ? add_own_error : add_sensitivity)(
                trial->leeway, original, trial, compare_change(trial, -1).changed < FEW_RESULTS);
    }
    bool accepts =
        (is_near && (compare_outputs(trial, outputs, trial->leeway, partial, mismatch) ||
                     explain_precision(original, trial, outputs, partial, mismatch) ||
                     explain_by_other_buffers(original, trial, outputs, partial, mismatch))) ||
        agrees_unfused(original, trial, outputs, partial, mismatch) ||
        explain_close_calls(original, trial, outputs, partial, mismatch) ||
        (trial->recipe.quoted != 0 && explain_cancellation(original, trial, outputs, partial));
    pthread_mutex_unlock(&original->leeway_lock);
    return accepts;
}
