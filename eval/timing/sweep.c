/*
 * Times a winner against the original across its whole contract, and finds the region in which it is
 * no slower. It first draws shapes anywhere, then about the border of the region that those suggest.
 * Last it seeks losers inside, where the gain is least, and narrows the region until it finds none.
 */
#include "eval/judgement.h"

#include "base/log.h"
#include "eval/region.h"

#include <math.h>
#include <stdlib.h>

/* The candidate's time over the original's, up to which a shape gains. */
#define GAIN 0.9
/* A greater gain counts for no more, so that the region is wide as well. */
#define MOST_WORTH 1.5
#define HARM_OF_NO_GAIN 0.2
/* Shapes that were sought out crowd together, and so say little of how wide a gain is. */
#define SOUGHT_WEIGHT 0.2

/* In seconds. Less pays for so few shapes that the region would say nothing. */
#define LEAST_BUDGET 1.0
/* The shares of the budget at which the phases end. The last runs over while it finds losers. */
#define ANYWHERE_SHARE 0.35
#define BORDER_SHARE 0.6
#define OVERRUN 1.0
#define CLEAN_SHARE 0.15

#define MOST_BYTES 0x1p31
/* Instructions, of the original at one shape. */
#define LEAST_LIMIT 8000000

enum {
    SEED = 1, /* the same shapes each time, so that the same winner gets the same region */
    LEAST_SHAPES = 8,
    SHAPES_AN_INTEGER = 100,
    MOST_MISSES = 64, /* draws in a row that give nothing new */
    RIVALS = 6,       /* of which the one with the least gain is varied */
    SUSPECTS = 16,
    BORDER_STEPS = 10,
    SHAPES_A_LESSON = 8,
};

struct sweep {
    struct judgement *judgement;
    const struct contract *contract;
    struct random *rng;
    struct region region;
    struct region_point *points;
    double *ratios; /* by point */
    size_t count, turn, corners;
    bool has_dear;
    double spent, spent_at_loss;
};

/* ---- Drawing shapes ---- */

/* Each integer is where `from` has it, moved by `share` of the way to `to` and by up to `jitter`. */
struct wish {
    struct sweep *sweep;
    const struct shape *from, *to; /* `from` is NULL for a shape anywhere */
    double share, jitter;
    variable_set least; /* in a shape anywhere, these are at the low ends of their ranges */
};

/* Mostly on a logarithmic scale, but also at the ends, evenly, and at round numbers. */
static double choose_anywhere(struct random *rng, double low, double high)
{
    double unit = random_unit(rng), from = region_scale(low), to = region_scale(high);
    double value = region_unscale(from + unit * (to - from));
    switch (random_next(rng) % 12) {
    case 0:
        return low;
    case 1:
        return high;
    case 2:
        return low + unit * (high - low);
    case 3:
        return value > 1 ? exp2(round(log2(value))) : value;
    default:
        return value;
    }
}

static double choose(void *context, int variable, double low, double high)
{
    const struct wish *wish = context;
    const struct variable *about = &wish->sweep->contract->variables[variable];
    struct random *rng = wish->sweep->rng;
    if (element_is_float(about->element) || about->domain == DOMAIN_ANY)
        return wish->sweep->judgement->evaluator->cases[0].trial.shape.values[variable].f;
    if (!wish->from)
        return wish->least & VARIABLE_BIT(variable) ? low : choose_anywhere(rng, low, high);
    double from = region_scale(wish->from->values[variable].f);
    double to = region_scale(wish->to->values[variable].f);
    return region_unscale(from + wish->share * (to - from) +
                          wish->jitter * (random_unit(rng) - random_unit(rng)));
}

static bool draw(struct wish wish, struct shape *shape)
{
    const struct contract *contract = wish.sweep->contract;
    double most = fmin(MOST_BYTES, shapes_most_bytes(wish.sweep->judgement->evaluator->spec.gpu));
    return contract_draw(contract, choose, &wish, shape) && shapes_fit(contract, shape, most);
}

/* The one with the least gain among a few that are inside the region; or NULL. */
static const struct shape *pick_inside(const struct sweep *sweep, unsigned rivals)
{
    size_t worst = SIZE_MAX;
    for (unsigned i = 0; i < MOST_MISSES && rivals && sweep->count; i++) {
        size_t point = random_next(sweep->rng) % sweep->count;
        if (!region_holds_shape(&sweep->region, &sweep->points[point].shape))
            continue;
        rivals--;
        worst = worst == SIZE_MAX || sweep->ratios[point] > sweep->ratios[worst] ? point : worst;
    }
    return worst == SIZE_MAX ? NULL : &sweep->points[worst].shape;
}

/* The last shape inside the region, on the way from `start` to one that `anywhere` gives. */
static bool walk_to_border(const struct shape *start, struct wish anywhere, struct shape *shape)
{
    struct sweep *sweep = anywhere.sweep;
    struct shape far, next;
    struct wish wish = {sweep, start, &far};
    if (!start || !draw(anywhere, &far))
        return false;
    bool is_inside = region_holds_shape(&sweep->region, &far);
    *shape = is_inside ? far : *start;
    double reached = 0;
    for (int step = 1; step <= BORDER_STEPS && !is_inside; step++) {
        wish.share = reached + ldexp(1, -step);
        if (draw(wish, &next) && region_holds_shape(&sweep->region, &next)) {
            reached = wish.share;
            *shape = next;
        }
    }
    return true;
}

static bool draw_to_border(struct sweep *sweep, struct shape *shape)
{
    return walk_to_border(pick_inside(sweep, 1), (struct wish){sweep}, shape);
}

/* A bound on a product lets one size be tiny where others are large, which few other draws meet. */
static bool draw_corner(struct sweep *sweep, struct shape *shape)
{
    const struct evaluator *evaluator = sweep->judgement->evaluator;
    if (evaluator->size_count < 2)
        return draw_to_border(sweep, shape);
    int least = evaluator->sizes[sweep->corners++ % evaluator->size_count];
    struct wish lopsided = {sweep, .least = VARIABLE_BIT(least)};
    struct shape start;
    for (unsigned miss = 0; miss < MOST_MISSES; miss++)
        if (draw(lopsided, &start) && region_holds_shape(&sweep->region, &start))
            return walk_to_border(&start, lopsided, shape);
    return false;
}

static bool draw_near(struct sweep *sweep, const struct shape *known, struct shape *shape)
{
    return known && draw((struct wish){sweep, known, known, .jitter = 1.5}, shape);
}

static bool draws_anywhere(const struct sweep *sweep, double progress)
{
    return progress < ANYWHERE_SHARE || (progress < BORDER_SHARE && sweep->turn % 3 == 0);
}

static bool draw_in_phase(struct sweep *sweep, double progress, struct shape *shape)
{
    struct shape border;
    if (draws_anywhere(sweep, progress))
        return draw((struct wish){sweep}, shape);
    if (progress < BORDER_SHARE && sweep->turn % 3 == 1)
        return draw_to_border(sweep, &border) && draw_near(sweep, &border, shape);
    switch (random_next(sweep->rng) % 3) {
    case 0:
        return draw_to_border(sweep, shape);
    case 1:
        return draw_corner(sweep, shape);
    default:
        return draw_near(sweep, pick_inside(sweep, RIVALS), shape) &&
               region_holds_shape(&sweep->region, shape);
    }
}

static bool draw_new(struct sweep *sweep, double progress, struct shape *shape)
{
    for (unsigned miss = 0; miss < MOST_MISSES; miss++) {
        bool is_new = draw_in_phase(sweep, progress, shape);
        for (size_t i = 0; i < sweep->count && is_new; i++)
            is_new = !shapes_equal(sweep->contract, shape, &sweep->points[i].shape);
        if (is_new)
            return true;
    }
    return false;
}

/* How much nearer the shape is to a lost one than to any other that was timed; 0 if none is lost. */
static double suspicion(const struct sweep *sweep, const struct shape *shape)
{
    const struct evaluator *evaluator = sweep->judgement->evaluator;
    double nearest[2] = {INFINITY, INFINITY};
    for (size_t i = 0; i < sweep->count; i++) {
        const struct region_point *point = &sweep->points[i];
        double distance = 0;
        for (size_t j = 0; j < evaluator->integer_count; j++) {
            int variable = evaluator->integers[j];
            distance = hypot(distance, region_scale(shape->values[variable].f) -
                                           region_scale(point->shape.values[variable].f));
        }
        nearest[point->is_bad] = fmin(nearest[point->is_bad], distance);
    }
    return isinf(nearest[true]) ? 0 : nearest[false] / nearest[true];
}

/* Drawing costs little beside timing, so the last phase mostly times the likeliest loser of many. */
static bool draw_next(struct sweep *sweep, double progress, struct shape *shape)
{
    if (!draw_new(sweep, progress, shape))
        return false;
    double most = progress >= BORDER_SHARE && sweep->turn % 4 ? suspicion(sweep, shape) : 0;
    struct shape other;
    for (unsigned i = 1; i < SUSPECTS && most > 0 && draw_new(sweep, progress, &other); i++) {
        double own = suspicion(sweep, &other);
        *shape = own > most ? other : *shape;
        most = fmax(most, own);
    }
    return true;
}

/* ---- The sweep ---- */

/* Returns whether the shape is lost. */
static bool add_point(struct sweep *sweep, const struct shape *shape, double ratio, double weight,
                      bool is_dear)
{
    size_t count = sweep->count;
    struct region_point point = {*shape, -HARM_OF_NO_GAIN, ratio > CONTEST_LOSS, is_dear};
    if (ratio < GAIN || (is_dear && !point.is_bad))
        point.worth = weight * fmin(-log(fmin(ratio, GAIN)), MOST_WORTH);
    sweep->has_dear |= is_dear && point.worth > 0;
    *ARRAY_PUSH(sweep->ratios, count) = ratio;
    *ARRAY_PUSH(sweep->points, sweep->count) = point;
    return point.is_bad;
}

static void add_timed_shapes(struct sweep *sweep)
{
    const struct evaluator *evaluator = sweep->judgement->evaluator;
    for (size_t i = 0; i < evaluator->case_count; i++) {
        const struct shape *shape = &evaluator->cases[i].trial.shape;
        SCOPED_TEXT *text = shapes_text(evaluator->spec.contract, shape);
        const struct verdict_shape *entry = verdict_find(sweep->judgement->verdict, text);
        if (entry && entry->timed)
            add_point(sweep, shape, entry->seconds / entry->reference_seconds, 1, true);
    }
}

/* Few sizes need few shapes, however cheap those are. */
static double most_shapes(const struct evaluator *evaluator)
{
    return SHAPES_AN_INTEGER * fmax((double)evaluator->integer_count, 1);
}

/* Returns whether it is lost. A shape at which the original cannot be timed tells nothing. */
static bool try_shape(struct sweep *sweep, const struct shape *shape, double weight)
{
    struct shape_timing timing = {*shape, INFINITY};
    const struct evaluator *evaluator = sweep->judgement->evaluator;
    double limit = fmax(LEAST_LIMIT, evaluator->budget / 16);
    double cost = contest_time(sweep->judgement, &timing, (uint64_t)limit);
    double ratio = timing.seconds / timing.reference_seconds;
    sweep->spent += fmax(cost, evaluator->budget / most_shapes(evaluator));
    SCOPED_TEXT *text = shapes_text(sweep->contract, shape);
    log_debug("at %s: %.4g us against %.4g us", text, timing.seconds * 1e6,
              timing.reference_seconds * 1e6);
    /* Where no timed shape is left in the contract, the first gain stands for one. */
    return !isnan(ratio) &&
           add_point(sweep, shape, ratio, weight, !sweep->has_dear && ratio < GAIN);
}

/* Runs to the share `end` of the budget, or further if need be. Returns whether it met no more losers. */
static bool explore(struct sweep *sweep, double end)
{
    double budget = sweep->judgement->evaluator->budget;
    struct shape shape;
    for (; judgement_goes_on(sweep->judgement); sweep->turn++) {
        double progress = fmin(sweep->spent / budget, (double)sweep->turn / LEAST_SHAPES);
        bool is_clean = sweep->spent - sweep->spent_at_loss >= CLEAN_SHARE * budget;
        if (progress >= end + (is_clean ? 0 : OVERRUN))
            return is_clean;
        if (!draw_next(sweep, progress, &shape))
            break;
        double weight = draws_anywhere(sweep, progress) ? 1 : SOUGHT_WEIGHT;
        bool is_refuted =
            try_shape(sweep, &shape, weight) && region_holds_shape(&sweep->region, &shape);
        sweep->spent_at_loss = is_refuted ? sweep->spent : sweep->spent_at_loss;
        if (progress < BORDER_SHARE && (is_refuted || sweep->turn % SHAPES_A_LESSON == 0))
            region_learn(&sweep->region, sweep->contract, sweep->points, sweep->count);
        else if (is_refuted)
            region_tighten(&sweep->region, sweep->contract, sweep->points, sweep->count);
    }
    return true;
}

static void find_region(struct sweep *sweep)
{
    region_learn(&sweep->region, sweep->contract, sweep->points, sweep->count);
    if ((explore(sweep, 1) && !region_is_ragged(&sweep->region)) || !sweep->has_dear)
        return;
    region_retreat(&sweep->region, sweep->contract, sweep->points, sweep->count);
    sweep->spent_at_loss = sweep->spent;
    explore(sweep, sweep->spent / sweep->judgement->evaluator->budget);
}

static json_t *describe(const struct sweep *sweep)
{
    const struct kernel *kernel = sweep->judgement->evaluator->spec.kernel;
    const char *other = kernel->baseline ? "baseline" : "original";
    size_t lost = 0, worst = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        lost += sweep->points[i].is_bad;
        worst = sweep->ratios[i] > sweep->ratios[worst] ? i : worst;
    }
    SCOPED_TEXT *condition = region_format(&sweep->region, sweep->contract);
    SCOPED_TEXT *shape = lost ? shapes_text(sweep->contract, &sweep->points[worst].shape) : NULL;
    SCOPED(buf) summary = {0};
    if (condition)
        buf_printf(&summary, "the tuned code runs where %s, and the %s elsewhere; ", condition,
                   other);
    buf_printf(&summary, "the %s was faster at %zu of %zu shapes across the contract", other, lost,
               sweep->count);
    for (int i = 0; condition && i < (int)sweep->contract->variable_count; i++)
        if (sweep->contract->variables[i].kind == VARIABLE_FREE &&
            contract_is_chosen(sweep->contract, i))
            buf_printf(&summary, "; no launch shows '%s', so a narrower range for it may help",
                       sweep->contract->variables[i].name);
    json_t *regions = json_object();
    json_put_text(regions, "tuned_where", condition);
    json_put_int(regions, "shapes", (int64_t)sweep->count);
    json_put_int(regions, "slower", (int64_t)lost);
    json_put_text(regions, "worst_shape", shape);
    json_put_number(regions, "worst_slowdown", lost ? sweep->ratios[worst] : NAN);
    json_put_text(regions, "summary", summary.data);
    return regions;
}

static bool could_be_used(const struct judgement *judgement)
{
    const struct evaluator *evaluator = judgement->evaluator;
    const struct kernel *kernel = evaluator->spec.kernel;
    /* A stand-in's times are no ground for a decision, and nor are an empty baseline's. */
    if (!judgement_goes_on(judgement) || evaluator->native.gpu || kernel->baseline_is_empty)
        return false;
    return kernel->baseline ? judgement->verdict->speedup > 1 : judgement->verdict->faster;
}

void sweep_run(struct judgement *judgement, const struct contract *contract)
{
    const struct settings *settings = judgement->evaluator->spec.settings;
    if (!could_be_used(judgement) || settings_number(settings, SETTING_CHECK_BUDGET) < LEAST_BUDGET)
        return;
    struct sweep sweep = {judgement, contract, &(struct random){SEED}};
    judgement->secret = true;
    add_timed_shapes(&sweep);
    find_region(&sweep);
    judgement->secret = false;
    if (!sweep.region.count)
        judgement_reject(judgement, STAGE_BENCHMARK, NULL, NULL,
                         "it gains in no part of the contract that could be verified");
    if (judgement_goes_on(judgement))
        judgement->verdict->regions = describe(&sweep);
    region_release(&sweep.region);
    free(sweep.points);
    free(sweep.ratios);
}
