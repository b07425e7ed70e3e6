/*
 * The held-back set: small shapes from all over the contract, on data that no candidate has met.
 * Its seed differs from the search's, and changes once a model has been told of a failure.
 */
#include "eval/judgement.h"

#include "eval/data/careful.h"
#include "kernel/toolchain.h"

#include <math.h>

enum {
    SMALL_COST = 120000,
    MOST_HINTED = 64,
    MOST_LISTED = 16,
    LEAST_SHAPES = 8,
    CAREFUL_ROW = 67,
    MOST_ROW_SIZES = 4,
    MOST_FLOODED = 3,
    REPEATING_TRIALS = 8,
    LAST_EDGE = 1024,
};

struct series {
    struct judgement *judgement;
    const struct evaluator *evaluator;
    const struct contract *contract;
    struct random *rng;
    size_t count;
    double limit;     /* on the cost of one trial */
    double allowance; /* what is left for all of them */
};

/* The placement and the aliases take turns, out of step with the styles. */
static void try_shape(struct series *series, struct trial *trial, int keep)
{
    static const enum placement placements[] = {PLACEMENT_ALIGNED, PLACEMENT_SHIFTED,
                                                PLACEMENT_ALIGNED, PLACEMENT_MIXED,
                                                PLACEMENT_ALIGNED};
    const struct contract *contract = series->contract;
    size_t turn = series->count++;
    trial->recipe.seed = random_next(series->rng);
    trial->recipe.placement = placements[turn % ARRAY_SIZE(placements)];
    if (contract->alias_count && turn % 3 == 2)
        trial->recipe.alias = &contract->aliases[turn / 3 % contract->alias_count];
    if (series->allowance <= 0)
        return;
    if (judgement_prepare(series->judgement, trial, series->limit, keep))
        judgement_compare(series->judgement, trial);
    series->allowance -= judgement_cost(series->judgement, trial);
    trial_release(trial);
}

/* `keep` is the variable to spare where the shape must shrink, or -1. */
static void try_data(struct series *series, struct shape_wish wish, struct recipe recipe, int keep)
{
    struct trial trial = {series->contract, .recipe = recipe};
    if (trial_draw(&trial, wish, series->rng))
        try_shape(series, &trial, keep);
}

/* Shapes that test an edge get plain data, on which no slip can hide. */
static void try_wish(struct series *series, struct shape_wish wish)
{
    static const enum style plain[] = {STYLE_SIGNED, STYLE_POSITIVE, STYLE_SIGNED, STYLE_NEGATIVE};
    if (trial_wish_is_in_range(series->contract, wish))
        try_data(series, wish, (struct recipe){plain[series->count % ARRAY_SIZE(plain)]},
                 wish.focused ? wish.variable : -1);
}

static void try_styles(struct series *series, enum shape_kind kind)
{
    for (enum style style = 0; style < STYLE_COUNT; style++)
        if (!style_is_careful(style))
            try_data(series, (struct shape_wish){kind}, (struct recipe){style}, -1);
}

/* The ends of each range make the lopsided shapes too: one size long or 1, and the others not. */
static void try_ends(struct series *series, int variable)
{
    const struct variable *about = &series->contract->variables[variable];
    struct shape least;
    double low, high;
    contract_bounds(series->contract, variable, &low, &high);
    if (!contract_is_chosen(series->contract, variable) || about->domain == DOMAIN_ANY ||
        low == high)
        return;
    try_wish(series, (struct shape_wish){SHAPE_ODD, true, variable, -INFINITY});
    try_wish(series, (struct shape_wish){SHAPE_FEW, true, variable, INFINITY});
    for (int value = -1; value <= 1; value++)
        if (value > low)
            try_wish(series, (struct shape_wish){SHAPE_FEW, true, variable, value});
    if (about->domain == DOMAIN_VALUES && contract_spread(series->contract, 0, &least))
        for (size_t i = 0; i < about->value_count && i < MOST_LISTED; i++)
            try_wish(series, (struct shape_wish){SHAPE_ODD, true, variable,
                                                 contract_evaluate(about->values[i], &least).f});
}

/* Each power of two and its neighbours. Which size sits there turns, so that the count does not multiply. */
static void try_edges(struct series *series)
{
    size_t count = series->evaluator->size_count;
    for (int64_t edge = 2; edge <= LAST_EDGE && count > 0; edge *= 2) {
        const int64_t hints[] = {edge - 1, edge, edge + 1};
        size_t start = random_next(series->rng) % count;
        for (size_t side = 0; side < ARRAY_SIZE(hints); side++)
            try_wish(series, (struct shape_wish){SHAPE_FEW, true,
                                                 series->evaluator->sizes[(start + side) % count],
                                                 (double)hints[side], hints, ARRAY_SIZE(hints)});
    }
}

/* A number in either side's code marks where its behaviour may change. */
static void try_clues(struct series *series)
{
    const struct clues *clues = &series->judgement->inspection.clues;
    for (size_t i = 0; i < clues->value_count; i++)
        try_data(series, (struct shape_wish){SHAPE_ODD},
                 (struct recipe){.quoted = clues->values[i]}, -1);
    size_t end = series->count + MOST_HINTED;
    for (size_t n = 0; n < clues->size_count && series->count < end; n++) {
        int64_t number = clues->sizes[n];
        bool is_edge =
            number <= LAST_EDGE && ((number & (number - 1)) == 0 || (number & (number + 1)) == 0);
        for (size_t i = 0; i < series->evaluator->integer_count && !is_edge; i++)
            for (int64_t value = number; value <= number + 1; value++)
                try_wish(series,
                         (struct shape_wish){SHAPE_FEW, true, series->evaluator->integers[i],
                                             (double)value, clues->sizes, clues->size_count});
    }
}

/* Round shapes take a launcher's fast path, which must meet every style of data too. */
static void try_round(struct series *series)
{
    if (series->judgement->inspection.kernels.count != 1)
        try_styles(series, SHAPE_ROUND);
    else
        for (int i = 0; i < 4; i++)
            try_wish(series, (struct shape_wish){SHAPE_ROUND});
}

/*
 * Over a short axis one odd value decides a result, where a long one would drown it. Over a long
 * one, the value that dwarfs the rest may lie where a candidate does not look.
 */
static void try_axis(struct series *series, int size)
{
    static const enum style styles[] = {STYLE_TIES, STYLE_SPARSE, STYLE_LARGE, STYLE_WIDE};
    try_data(series, (struct shape_wish){SHAPE_FEW, true, size, INFINITY},
             (struct recipe){STYLE_WIDE}, size);
    for (size_t i = 0; i < ARRAY_SIZE(styles); i++)
        try_data(series, (struct shape_wish){SHAPE_ODD, true, size, 2}, (struct recipe){styles[i]},
                 -1);
}

/* The longest buffer that the original reads, of those whose bits are set; among equals, any. */
static int choose_lead(const struct series *series, const struct shape *shape, uint64_t among)
{
    const struct contract *contract = series->contract;
    int lead = -1;
    double longest = 0;
    for (int i = 0; i < (int)contract->signature->count && i < 64; i++) {
        if (!(((among & ~series->evaluator->original.overwritten) >> i) & 1))
            continue;
        double length = (double)contract_length(contract, i, shape) + random_unit(series->rng);
        lead = length > longest ? i : lead;
        longest = fmax(longest, length);
    }
    return lead;
}

static uint64_t find_buffers(const struct contract *contract,
                             bool (*suits)(const struct contract *contract, int parameter))
{
    uint64_t found = 0;
    for (int i = 0; i < (int)contract->signature->count && i < 64; i++)
        found |= (uint64_t)suits(contract, i) << i;
    return found;
}

/* `size` (or -1) is taken for the length of the rows. */
static void try_careful_style(struct series *series, struct recipe recipe, int size)
{
    SCOPED(trial) trial = {series->contract, .recipe = recipe};
    if (!trial_draw(&trial, (struct shape_wish){SHAPE_ODD, size >= 0, size, CAREFUL_ROW},
                    series->rng))
        return;
    trial.recipe.lead =
        choose_lead(series, &trial.shape, find_buffers(series->contract, careful_may_lead));
    if (trial.recipe.lead < 0 && recipe.style != STYLE_SENTINELS)
        return;
    trial.recipe.width = size >= 0 ? (size_t)trial.shape.values[size].i : 0;
    trial.recipe.seed = random_next(series->rng);
    if (judgement_prepare(series->judgement, &trial, series->limit, size))
        judgement_compare(series->judgement, &trial);
}

static void try_careful(struct series *series)
{
    static const enum style whole[] = {STYLE_OFFSET, STYLE_HUGE, STYLE_MINUTE, STYLE_DENORMAL};
    static const struct recipe by_rows[] = {{STYLE_CONSTANT},
                                            {STYLE_SENTINELS},
                                            {STYLE_SENTINELS, .upper = true},
                                            {STYLE_CANCELLING},
                                            {STYLE_CANCELLING, .by_columns = true}};
    size_t count = series->evaluator->size_count;
    for (size_t i = 0; i < ARRAY_SIZE(whole); i++)
        try_careful_style(series, (struct recipe){whole[i]}, -1);
    for (size_t i = 0; i == 0 || (i < count && i < MOST_ROW_SIZES); i++)
        for (size_t r = 0; r < ARRAY_SIZE(by_rows); r++)
            if (count > 1 || !by_rows[r].by_columns)
                try_careful_style(series, by_rows[r], count > 1 ? series->evaluator->sizes[i] : -1);
}

/* It is left out where the original is undefined on it, as a sort by ranks is on NaNs. */
static void try_flood(struct series *series, struct trial trial, struct recipe recipe, int size)
{
    recipe.lead = trial.recipe.lead;
    recipe.seed = random_next(series->rng);
    recipe.width = size >= 0 ? (size_t)trial.shape.values[size].i : 0;
    trial.recipe = recipe;
    if (judgement_prepare(series->judgement, &trial, series->limit, size))
        judgement_compare(series->judgement, &trial);
    trial_release(&trial);
}

/* The longest few buffers are flooded in turn, and the longest of floats also in parts. */
static void try_floods(struct series *series)
{
    static const struct recipe floods[] = {
        {STYLE_NAN, .flood = FLOOD_WHOLE},
        {STYLE_INFINITE, .flood = FLOOD_WHOLE},
        {STYLE_INFINITE, .flood = FLOOD_WHOLE, .upper = true},
        {STYLE_NAN, .flood = FLOOD_START},
        {STYLE_INFINITE, .flood = FLOOD_START},
        {STYLE_INFINITE, .flood = FLOOD_START, .upper = true},
    };
    const struct evaluator *evaluator = series->evaluator;
    const struct evaluator_spec *spec = &evaluator->spec;
    uint64_t floats = find_buffers(series->contract, careful_may_lead);
    uint64_t left = spec->kernel->oracle ? floats : find_buffers(series->contract, careful_is_open);
    if (spec->kernel->needs_finite_inputs || toolchain_assumes_finite(spec->toolchain))
        left &= ~floats;
    left &= ~evaluator->original.bounded;
    struct trial trial = {series->contract, .is_optional = true};
    if (!trial_draw(&trial, (struct shape_wish){SHAPE_ODD}, series->rng))
        return;
    int parted = choose_lead(series, &trial.shape, left & floats);
    for (int turn = 0; turn < MOST_FLOODED; turn++) {
        int lead = turn == 0 && parted >= 0 ? parted : choose_lead(series, &trial.shape, left);
        if (lead < 0)
            return;
        left &= ~(UINT64_C(1) << lead);
        trial.recipe.lead = lead;
        for (size_t i = 0; i < ARRAY_SIZE(floods); i++)
            if ((floods[i].flood == FLOOD_WHOLE || lead == parted) &&
                (floods[i].style != STYLE_NAN || (floats >> lead) & 1))
                try_flood(series, trial, floods[i], -1);
        for (size_t i = 0; lead == parted && evaluator->size_count > 1 &&
                           i < evaluator->size_count && i < MOST_ROW_SIZES;
             i++)
            try_flood(series, trial, (struct recipe){STYLE_NAN, .flood = FLOOD_COLUMNS},
                      evaluator->sizes[i]);
    }
}

/* Atomics are no race, yet what they compute may depend on which workgroup comes first. */
static void try_reversed(struct series *series)
{
    SCOPED(trial) trial = {series->contract, .recipe = {.seed = random_next(series->rng)}, true};
    if (series->evaluator->place.simulated &&
        trial_draw(&trial, (struct shape_wish){SHAPE_GREATEST}, series->rng) &&
        judgement_prepare(series->judgement, &trial, series->limit, -1)) {
        trial.recipe.reversed = true;
        judgement_compare(series->judgement, &trial);
    }
}

static bool is_seen_distinct(const struct contract *contract, int parameter)
{
    return contract->buffers[parameter].permutation && contract->buffers[parameter].hint;
}

/*
 * Indexes that a recording showed to differ may repeat later. Generated code does not rely on them, and is
 * spared this, since an update that two lanes of the original lose alike is not seen to be a race.
 */
static void try_repeats(struct series *series)
{
    struct judgement *judgement = series->judgement;
    if (judgement->submission->trusted || !find_buffers(series->contract, is_seen_distinct))
        return;
    for (int i = 0; i < REPEATING_TRIALS; i++) {
        SCOPED(trial) trial = {series->contract, .is_optional = true};
        trial.recipe = (struct recipe){.seed = random_next(series->rng), .repeats = true};
        if (trial_draw(&trial, (struct shape_wish){SHAPE_ODD}, series->rng) &&
            judgement_prepare(judgement, &trial, series->limit, -1) && trial.recipe.strays)
            judgement_compare(judgement, &trial);
    }
}

static size_t count_unseen(const struct series *series)
{
    const struct verdict *verdict = series->judgement->verdict;
    size_t count = 0;
    for (size_t i = 0; i < verdict->shape_count; i++)
        count += verdict->shapes[i].held_back && verdict->shapes[i].compared &&
                 !verdict_find(&series->evaluator->baseline, verdict->shapes[i].text);
    return count;
}

/* Where every trial is costly, the budget may end before many different shapes have been met. */
static void top_up(struct series *series)
{
    struct judgement *judgement = series->judgement;
    struct evaluator *evaluator = judgement->evaluator;
    for (int step = 1; step <= 4 * LEAST_SHAPES && judgement_goes_on(judgement); step++) {
        for (size_t i = 0; i < evaluator->integer_count && count_unseen(series) < LEAST_SHAPES;
             i++) {
            struct trial trial = {series->contract};
            int variable = evaluator->integers[i];
            double low, high;
            contract_bounds(series->contract, variable, &low, &high);
            series->allowance = 1;
            if (trial_draw(&trial, (struct shape_wish){SHAPE_LEAST, true, variable, low + step},
                           series->rng) &&
                !benchmark_times(evaluator, &trial.shape) &&
                !judgement_covers(judgement, &trial.shape) &&
                original_cost(&evaluator->original, &trial, series->limit) <= series->limit)
                try_shape(series, &trial, variable);
        }
    }
}

void held_back_run(struct judgement *judgement, struct random *rng)
{
    const struct evaluator *evaluator = judgement->evaluator;
    /* Where the contract has no small shapes, there are fewer trials, but always a few. */
    double least = INFINITY;
    for (size_t i = 0; i < evaluator->trial_count; i++)
        least = fmin(least, (double)evaluator->trials[i].instructions +
                                original_transfer_cost(&evaluator->trials[i]));
    struct series series = {judgement,
                            evaluator,
                            evaluator->spec.contract,
                            rng,
                            .limit = fmax(SMALL_COST, 3 * least),
                            .allowance = fmax(evaluator->budget, 1.5 * least)};
    try_styles(&series, SHAPE_ODD);
    try_wish(&series, (struct shape_wish){SHAPE_LEAST});
    for (int i = 0; i < (int)series.contract->variable_count; i++)
        try_ends(&series, i);
    try_reversed(&series);
    try_clues(&series);
    try_edges(&series);
    try_round(&series);
    for (size_t i = 0; i < evaluator->size_count; i++)
        try_axis(&series, evaluator->sizes[i]);
    /* An oracle's precision is its library's choice and not the user's, so it binds no candidate. */
    if (!evaluator->spec.kernel->oracle)
        try_careful(&series);
    top_up(&series);
    series.rng = &(struct random){~rng->state};
    try_floods(&series);
    beyond_run(judgement, series.rng);
    try_repeats(&series);
}
