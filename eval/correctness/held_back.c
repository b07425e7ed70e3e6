/*
 * The held-back set: small shapes from all over the contract, on data that no candidate has met.
 * Its seed differs from the search's, and a generator is never told which shape failed.
 */
#include "eval/judgement.h"

#include "eval/data/careful.h"
#include "kernel/kernel.h"
#include "kernel/shapes.h"

#include <math.h>

enum {
    SMALL_COST = 120000,
    MOST_HINTED = 64,
    MOST_LISTED = 16,
    LEAST_SHAPES = 8,
    CAREFUL_ROW = 67,
    MOST_ROW_SIZES = 4,
};

/* Every size meets each of these, and the numbers either side of it. */
static const double edges[] = {2, 4, 8, 16, 32, 64, 128, 256, 512, 1024};

struct series {
    struct judgement *judgement;
    const struct contract *contract;
    struct random *rng;
    size_t count;
    double limit;     /* on the cost of one trial */
    double allowance; /* what is left for all of them */
    double quoted;    /* for the next trials */
};

/* The placement and the aliases take turns, out of step with the styles. */
static int try_shape(struct series *series, const struct shape *shape, enum style style, int keep)
{
    static const enum placement placements[] = {PLACEMENT_ALIGNED, PLACEMENT_SHIFTED,
                                                PLACEMENT_ALIGNED, PLACEMENT_MIXED,
                                                PLACEMENT_ALIGNED};
    const struct contract *contract = series->contract;
    size_t turn = series->count++;
    struct trial trial = {
        contract,
        *shape,
        {style, random_next(series->rng), placements[turn % ARRAY_SIZE(placements)]}};
    trial.recipe.quoted = series->quoted;
    if (contract->alias_count && turn % 3 == 2)
        trial.recipe.alias = &contract->aliases[turn / 3 % contract->alias_count];
    if (series->allowance <= 0)
        return 0;
    struct error err;
    int status =
        evaluator_make_trial(series->judgement->evaluator, &trial, series->limit, keep, &err);
    if (status < 0)
        judgement_fail(series->judgement, STAGE_CORRECTNESS, &err);
    if (status == 0)
        status = judgement_compare(series->judgement, &trial);
    series->allowance -= judgement_cost(series->judgement, &trial);
    trial_release(&trial);
    return status < 0 ? -1 : 0;
}

/* Shapes that test an edge get plain data, on which no slip can hide. */
static int try_wish(struct series *series, struct shape_wish wish)
{
    static const enum style plain[] = {STYLE_SIGNED, STYLE_POSITIVE, STYLE_SIGNED, STYLE_NEGATIVE};
    struct shape shape;
    if (!shapes_draw(series->contract, &wish, series->rng, &shape))
        return 0;
    return try_shape(series, &shape, plain[series->count % ARRAY_SIZE(plain)],
                     wish.focused ? wish.variable : -1);
}

static int try_value(struct series *series, enum shape_kind others, int variable, double value)
{
    double low, high;
    contract_bounds(series->contract, variable, &low, &high);
    if (isfinite(value) && (value < low || value > high))
        return 0;
    return try_wish(series, (struct shape_wish){others, true, variable, value});
}

static int try_styles(struct series *series, struct shape_wish wish)
{
    struct shape shape;
    for (enum style style = 0; style < STYLE_COUNT; style++)
        if (!style_is_careful(style) && shapes_draw(series->contract, &wish, series->rng, &shape) &&
            try_shape(series, &shape, style, -1) < 0)
            return -1;
    return 0;
}

/* The ends of each range make the lopsided shapes too: one size long or 1, and the others not. */
static int try_ends(struct series *series, int variable)
{
    const struct variable *about = &series->contract->variables[variable];
    struct shape least;
    double low, high;
    contract_bounds(series->contract, variable, &low, &high);
    if (about->domain == DOMAIN_ANY || low == high)
        return 0;
    if (try_value(series, SHAPE_ODD, variable, -INFINITY) < 0 ||
        try_value(series, SHAPE_FEW, variable, INFINITY) < 0)
        return -1;
    for (int value = -1; value <= 1; value++)
        if (value > low && try_value(series, SHAPE_FEW, variable, value) < 0)
            return -1;
    if (about->domain != DOMAIN_VALUES || !contract_spread(series->contract, 0, &least))
        return 0;
    for (size_t i = 0; i < about->value_count && i < MOST_LISTED; i++)
        if (try_value(series, SHAPE_ODD, variable, contract_evaluate(about->values[i], &least).f) <
            0)
            return -1;
    return 0;
}

/* One size at a time sits at the edge. Which one turns, so that the count does not multiply. */
static int try_edges(struct series *series)
{
    int sizes[CONTRACT_MAX_VARIABLES], count = 0;
    for (int i = 0; i < (int)series->contract->variable_count; i++)
        if (shapes_is_free_integer(series->contract, i) && contract_is_size(series->contract, i))
            sizes[count++] = i;
    for (size_t e = 0; e < ARRAY_SIZE(edges) && count > 0; e++) {
        const int64_t hints[] = {(int64_t)edges[e] - 1, (int64_t)edges[e], (int64_t)edges[e] + 1};
        size_t start = random_next(series->rng) % (size_t)count;
        for (size_t side = 0; side < ARRAY_SIZE(hints); side++) {
            struct shape_wish wish = {
                SHAPE_FEW,           true,  sizes[(start + side) % (size_t)count],
                (double)hints[side], hints, ARRAY_SIZE(hints)};
            double low, high;
            contract_bounds(series->contract, wish.variable, &low, &high);
            if (wish.value >= low && wish.value <= high && try_wish(series, wish) < 0)
                return -1;
        }
    }
    return 0;
}

/* A number in either side's code marks where its behaviour may change. */
static int try_hints(struct series *series)
{
    const struct clues *clues = &series->judgement->inspection.clues;
    size_t end = series->count + MOST_HINTED;
    for (size_t n = 0; n < clues->size_count && series->count < end; n++) {
        int64_t number = clues->sizes[n];
        bool is_edge =
            number <= 1024 && ((number & (number - 1)) == 0 || (number & (number + 1)) == 0);
        for (int i = 0; i < (int)series->contract->variable_count && !is_edge; i++) {
            double low, high;
            if (!shapes_is_free_integer(series->contract, i))
                continue;
            contract_bounds(series->contract, i, &low, &high);
            for (int64_t value = number; value <= number + 1; value++) {
                struct shape_wish wish = {SHAPE_FEW,     true,         i,
                                          (double)value, clues->sizes, clues->size_count};
                if (wish.value >= low && wish.value <= high && try_wish(series, wish) < 0)
                    return -1;
            }
        }
    }
    return 0;
}

static int try_quoted(struct series *series)
{
    const struct clues *clues = &series->judgement->inspection.clues;
    struct shape shape;
    int status = 0;
    for (size_t i = 0; i < clues->value_count && status == 0; i++) {
        series->quoted = clues->values[i];
        if (shapes_draw(series->contract, &(struct shape_wish){SHAPE_ODD}, series->rng, &shape))
            status = try_shape(series, &shape, STYLE_SIGNED, -1);
    }
    series->quoted = 0;
    return status;
}

/* Round shapes take a launcher's fast path, which must meet every style of data too. */
static int try_round(struct series *series)
{
    if (series->judgement->inspection.kernels.count != 1)
        return try_styles(series, (struct shape_wish){SHAPE_ROUND});
    for (int i = 0; i < 4; i++)
        if (try_wish(series, (struct shape_wish){SHAPE_ROUND}) < 0)
            return -1;
    return 0;
}

/*
 * Over a short axis one odd value decides a result, where a long one would drown it. Over a long
 * one, the value that dwarfs the rest may lie where a candidate does not look.
 */
static int try_axes(struct series *series)
{
    static const struct {
        double length;
        enum style style;
    } plans[] = {{INFINITY, STYLE_WIDE},
                 {2, STYLE_TIES},
                 {2, STYLE_SPARSE},
                 {2, STYLE_LARGE},
                 {2, STYLE_WIDE}};
    struct shape shape;
    for (int i = 0; i < (int)series->contract->variable_count; i++) {
        if (!shapes_is_free_integer(series->contract, i) || !contract_is_size(series->contract, i))
            continue;
        for (size_t p = 0; p < ARRAY_SIZE(plans); p++) {
            bool is_long = isinf(plans[p].length);
            struct shape_wish wish = {is_long ? SHAPE_FEW : SHAPE_ODD, true, i, plans[p].length};
            if (shapes_draw(series->contract, &wish, series->rng, &shape) &&
                try_shape(series, &shape, plans[p].style, is_long ? i : -1) < 0)
                return -1;
        }
    }
    return 0;
}

/* The longest buffer of floats that the original reads; among equals, any. */
static int choose_lead(const struct series *series, const struct shape *shape)
{
    const struct contract *contract = series->contract;
    uint64_t overwritten = series->judgement->evaluator->original.overwritten;
    int lead = -1;
    double longest = 0;
    for (int i = 0; i < (int)contract->signature->count && i < 64; i++) {
        if (!careful_may_lead(contract, i) || ((overwritten >> i) & 1))
            continue;
        double length = (double)contract_length(contract, i, shape) + random_unit(series->rng);
        lead = length > longest ? i : lead;
        longest = fmax(longest, length);
    }
    return lead;
}

/* `variable` (or -1) is taken for the length of the rows. */
static int try_careful_style(struct series *series, struct recipe recipe, int variable)
{
    struct judgement *judgement = series->judgement;
    struct trial trial = {series->contract, .recipe = recipe};
    struct shape_wish wish = {SHAPE_ODD, variable >= 0, variable, CAREFUL_ROW};
    struct error err;
    if (!shapes_draw(series->contract, &wish, series->rng, &trial.shape))
        return 0;
    trial.recipe.lead = choose_lead(series, &trial.shape);
    if (trial.recipe.lead < 0 && recipe.style != STYLE_SENTINELS)
        return 0;
    trial.recipe.width = variable >= 0 ? (size_t)trial.shape.values[variable].i : 0;
    trial.recipe.seed = random_next(series->rng);
    int status = evaluator_make_trial(judgement->evaluator, &trial, series->limit, variable, &err);
    if (status < 0)
        judgement_fail(judgement, STAGE_CORRECTNESS, &err);
    if (status == 0)
        status = judgement_compare(judgement, &trial);
    trial_release(&trial);
    return status < 0 ? -1 : 0;
}

/* An oracle's precision is its library's choice and not the user's, so it binds no candidate. */
static int try_careful(struct series *series)
{
    static const enum style whole[] = {STYLE_OFFSET, STYLE_HUGE, STYLE_MINUTE, STYLE_DENORMAL};
    static const struct recipe by_rows[] = {{STYLE_CONSTANT},
                                            {STYLE_SENTINELS},
                                            {STYLE_SENTINELS, .upper = true},
                                            {STYLE_CANCELLING},
                                            {STYLE_CANCELLING, .by_columns = true}};
    const struct contract *contract = series->contract;
    int sizes[CONTRACT_MAX_VARIABLES + 1], count = 0;
    if (series->judgement->evaluator->spec.kernel->oracle)
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(whole); i++)
        if (try_careful_style(series, (struct recipe){whole[i]}, -1) < 0)
            return -1;
    for (int i = 0; i < (int)contract->variable_count; i++)
        if (shapes_is_free_integer(contract, i) && contract_is_size(contract, i))
            sizes[count++] = i;
    if (count < 2)
        sizes[0] = -1;
    for (int i = 0; i == 0 || (i < count && i < MOST_ROW_SIZES); i++)
        for (size_t r = 0; r < ARRAY_SIZE(by_rows); r++)
            if ((count > 1 || !by_rows[r].by_columns) &&
                try_careful_style(series, by_rows[r], sizes[i]) < 0)
                return -1;
    return 0;
}

/* Atomics are no race, yet what they compute may depend on which workgroup comes first. */
static int try_reversed(struct series *series)
{
    struct judgement *judgement = series->judgement;
    struct trial trial = {series->contract, .recipe = {.seed = random_next(series->rng)}};
    struct error ignored;
    int status = 0;
    if (judgement->evaluator->place.simulated &&
        shapes_draw(series->contract, &(struct shape_wish){SHAPE_GREATEST}, series->rng,
                    &trial.shape) &&
        evaluator_make_trial(judgement->evaluator, &trial, series->limit, -1, &ignored) == 0) {
        trial.recipe.reversed = true;
        status = judgement_compare(judgement, &trial);
    }
    trial_release(&trial);
    return status;
}

static size_t count_unseen(const struct judgement *judgement)
{
    const struct evaluator *evaluator = judgement->evaluator;
    const struct verdict *verdict = judgement->verdict;
    struct strvec timed = {0};
    size_t count = 0;
    for (size_t i = 0; i < evaluator->case_count; i++)
        strvec_take(&timed,
                    shapes_text(evaluator->spec.contract, &evaluator->cases[i].trial.shape));
    for (const struct verdict_shape *shape = verdict->shapes;
         shape < verdict->shapes + verdict->shape_count; shape++)
        count += shape->held_back && shape->compared && !strvec_contains(&timed, shape->text);
    strvec_release(&timed);
    return count;
}

/* Where every trial is costly, the budget may end before many different shapes have been met. */
static int top_up(struct series *series)
{
    struct judgement *judgement = series->judgement;
    struct evaluator *evaluator = judgement->evaluator;
    const struct contract *contract = series->contract;
    for (int step = 1; step <= 4 * LEAST_SHAPES; step++) {
        for (int i = 0; i < (int)contract->variable_count; i++) {
            struct trial trial = {contract};
            double low, high;
            if (count_unseen(judgement) >= LEAST_SHAPES)
                return 0;
            if (!shapes_is_free_integer(contract, i))
                continue;
            contract_bounds(contract, i, &low, &high);
            struct shape_wish wish = {SHAPE_LEAST, true, i, low + step};
            if (!shapes_draw(contract, &wish, series->rng, &trial.shape) ||
                benchmark_times(evaluator, &trial.shape) ||
                verdict_covers(judgement->verdict, shapes_text(contract, &trial.shape)) ||
                original_cost(&evaluator->original, &trial, series->limit) > series->limit)
                continue;
            series->allowance = 1;
            if (try_shape(series, &trial.shape, STYLE_SIGNED, i) < 0)
                return -1;
        }
    }
    return 0;
}

int held_back_run(struct judgement *judgement, struct random *rng)
{
    const struct evaluator *evaluator = judgement->evaluator;
    const struct contract *contract = evaluator->spec.contract;
    const struct trial *first = &evaluator->trials[0];
    /* Where the contract has no small shapes, there are fewer trials, but always a few. */
    double least = (double)first->instructions + original_transfer_cost(first);
    for (size_t i = 1; i < evaluator->trial_count; i++)
        least = fmin(least, (double)evaluator->trials[i].instructions +
                                original_transfer_cost(&evaluator->trials[i]));
    struct series series = {judgement,
                            contract,
                            rng,
                            0,
                            fmax(SMALL_COST, 3 * least),
                            fmax(admission_budget(evaluator), 1.5 * least)};

    if (try_styles(&series, (struct shape_wish){SHAPE_ODD}) < 0 ||
        try_wish(&series, (struct shape_wish){SHAPE_LEAST}) < 0)
        return -1;
    for (int i = 0; i < (int)contract->variable_count; i++)
        if (contract_is_chosen(contract, i) && try_ends(&series, i) < 0)
            return -1;
    if (try_reversed(&series) < 0 || try_quoted(&series) < 0 || try_hints(&series) < 0 ||
        try_edges(&series) < 0 || try_round(&series) < 0 || try_axes(&series) < 0 ||
        try_careful(&series) < 0)
        return -1;
    return top_up(&series);
}
