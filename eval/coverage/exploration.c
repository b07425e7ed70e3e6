/* Looks for trials that take the original's branches the other way, guided by their own text. */
#include "eval/coverage/coverage.h"

#include "eval/judgement.h"
#include "eval/reference_code.h"
#include "kernel/kernel.h"
#include "kernel/shapes.h"
#include "kernel/toolchain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALL_COST = 100000,
    LARGE_COST = 2000000,
    /* The marks are stores, and keep loops from being unrolled. */
    MARKED_EFFORT = 32,
    LARGEST_TILE = 1024,
};

struct explorer {
    struct coverage *coverage;
    struct evaluator *evaluator;
    const struct contract *contract;
    struct session session;
    struct random rng;
    struct witness *met_at; /* by branch: a trial in which its condition was evaluated */
    double allowance;       /* what is left for all the trials */
    bool tried_styles;
    enum way_state *sought;
    struct error *err;
};

bool coverage_is_open(const struct coverage *coverage, size_t branch, bool way)
{
    return coverage->ways[branch][way] != WAY_REACHED &&
           coverage->ways[branch][!way] == WAY_REACHED;
}

/* Runs the marked copy on a filled trial. 1 if it went a new way, 0 if not. */
static int observe(struct explorer *explorer, const struct trial *trial)
{
    struct coverage *coverage = explorer->coverage;
    size_t size = 2 * coverage->branches.count;
    uint8_t *zeros = xcalloc(size, 1);
    struct job job = original_job(&explorer->evaluator->original, trial, JOB_FULL,
                                  MARKED_EFFORT * (trial->instructions + SMALL_COST));
    struct job_result result;
    job.check = false;
    trial_to_job(trial, false, &job);
    /* trial_to_job() leaves room for one more. */
    job.arguments[job.argument_count++] = (struct job_argument){JOB_OUTPUT, size, zeros, size, 1};
    int status = session_run(&explorer->session, &job, &result, explorer->err);
    if (status == 0 && result.outcome != JOB_OK && !coverage->obstacle)
        coverage->obstacle = xasprintf("its marked copy fails: %s", result.message);
    for (size_t i = 0; status >= 0 && result.outcome == JOB_OK && i < size; i++) {
        enum way_state *state = &coverage->ways[i / 2][i % 2];
        if (result.outputs[job.argument_count - 1].data[i] && *state != WAY_REACHED) {
            *state = WAY_REACHED;
            explorer->met_at[i / 2] = (struct witness){trial->shape, trial->recipe, LARGE_COST};
            status = 1;
        }
    }
    job_result_release(&result);
    job_release(&job);
    free(zeros);
    return status;
}

/* Tries a shape, or what `within` has of it for `limit`, unless the sought way is reached already. */
static int attempt(struct explorer *explorer, const struct contract *within, struct witness witness,
                   int keep)
{
    struct coverage *coverage = explorer->coverage;
    if (*explorer->sought == WAY_REACHED || explorer->allowance <= 0 || coverage->obstacle)
        return 0;
    witness.recipe.seed = random_next(&explorer->rng);
    struct trial trial = {within, witness.shape, witness.recipe};
    int status =
        evaluator_make_trial(explorer->evaluator, &trial, witness.limit, keep, explorer->err);
    witness.shape = trial.shape;
    explorer->allowance -=
        status == 0 ? (double)trial.instructions + original_transfer_cost(&trial) : witness.limit;
    if (status == 0 && (status = observe(explorer, &trial)) > 0)
        *ARRAY_PUSH(coverage->witnesses, coverage->witness_count) = witness;
    trial_release(&trial);
    return status < 0 ? -1 : 0;
}

static int attempt_wish(struct explorer *explorer, const struct contract *within,
                        struct shape_wish wish, struct recipe recipe, double limit)
{
    struct witness witness = {.recipe = recipe, .limit = limit};
    if (!shapes_draw(within, &wish, &explorer->rng, &witness.shape))
        return 0;
    return attempt(explorer, within, witness, wish.focused ? wish.variable : -1);
}

/* Gives the scalars that the text names the values with which it compares them. */
static int attempt_pins(struct explorer *explorer, const struct clues *clues)
{
    double pins[CONTRACT_MAX_VARIABLES];
    bool any = false;
    for (size_t i = 0; i < ARRAY_SIZE(pins); i++)
        pins[i] = NAN;
    for (size_t i = 0; i < clues->pin_count; i++) {
        int variable = contract_find(explorer->contract, clues->pins[i].name);
        if (variable >= 0)
            pins[variable] = clues->pins[i].value;
        any = any || variable >= 0;
    }
    struct shape_wish wish = {SHAPE_FEW, .pins = pins};
    return any ? attempt_wish(explorer, explorer->contract, wish, (struct recipe){0}, LARGE_COST)
               : 0;
}

/* Each integer in turn at a constant of the text, and just past it. */
static int attempt_sizes(struct explorer *explorer, const struct clues *clues)
{
    const struct contract *contract = explorer->contract;
    for (size_t n = 0; n < 2 * clues->size_count; n++) {
        for (int i = 0; i < (int)contract->variable_count; i++) {
            int64_t value = clues->sizes[n / 2] + (n % 2 ? 2 : 0);
            struct shape_wish wish = {SHAPE_FEW, true, i, (double)value};
            double low, high;
            contract_bounds(contract, i, &low, &high);
            if (shapes_is_free_integer(contract, i) && wish.value >= low && wish.value <= high &&
                attempt_wish(explorer, contract, wish, (struct recipe){0}, LARGE_COST) < 0)
                return -1;
        }
    }
    return 0;
}

static int attempt_values(struct explorer *explorer, const struct clues *clues)
{
    for (size_t i = 0; i < clues->value_count; i++)
        if (attempt_wish(explorer, explorer->contract, (struct shape_wish){SHAPE_ODD},
                         (struct recipe){.quoted = clues->values[i]}, SMALL_COST) < 0)
            return -1;
    return 0;
}

/* What owes nothing to one branch's text is tried only once. */
static int attempt_styles(struct explorer *explorer)
{
    static const enum shape_kind kinds[] = {SHAPE_FEW, SHAPE_ODD, SHAPE_LEAST};
    struct clues clues = {0};
    if (explorer->tried_styles)
        return 0;
    clues_read_source(&clues, explorer->evaluator->spec.kernel->source);
    int status = attempt_values(explorer, &clues);
    clues_release(&clues);
    for (size_t k = 0; k < ARRAY_SIZE(kinds); k++)
        for (enum style style = 0; style < STYLE_COUNT && status == 0; style++)
            if (!style_is_careful(style))
                status = attempt_wish(explorer, explorer->contract, (struct shape_wish){kinds[k]},
                                      (struct recipe){style}, SMALL_COST);
    explorer->tried_styles = *explorer->sought != WAY_REACHED;
    return status;
}

/* The contract's own arithmetic of intervals, on a name that is defined as the formula. */
static enum way_state judge_formula(const struct contract *contract, const char *formula)
{
    struct contract extended;
    struct error ignored;
    double low, high = NAN;
    char *clause = xasprintf("let(gaia_way=0!=(%s))", formula);
    contract_copy(&extended, contract);
    contract_begin_override(&extended);
    if (contract_add(&extended, clause, (struct position){"branch", 1, 1}, &ignored) == 0 &&
        contract_finish(&extended, true, &ignored) == 0 &&
        extended.variable_count == contract->variable_count + 1)
        contract_bounds(&extended, (int)contract->variable_count, &low, &high);
    contract_release(&extended);
    free(clause);
    return isnan(high) ? WAY_UNKNOWN : high == 0 ? WAY_EXCLUDED : WAY_UNLIKELY;
}

/* Draws from the part of the contract where the formula holds, first near where the branch was met. */
static int seek_by_formula(struct explorer *explorer, const char *formula, struct witness near)
{
    static const enum shape_kind kinds[] = {SHAPE_FEW, SHAPE_ODD, SHAPE_RANDOM};
    struct contract part;
    struct error ignored;
    int status = 0;
    contract_copy(&part, explorer->contract);
    if (contract_narrow(&part, formula, &ignored) == 0) {
        *explorer->sought = WAY_COSTLY;
        if (shapes_settle(&part, &near.shape))
            status = attempt(explorer, &part, near, -1);
        for (size_t k = 0; k < ARRAY_SIZE(kinds) && status == 0; k++)
            status = attempt_wish(explorer, &part, (struct shape_wish){kinds[k]},
                                  (struct recipe){0}, LARGE_COST);
        if (status == 0)
            status = attempt_wish(explorer, &part, (struct shape_wish){SHAPE_LEAST},
                                  (struct recipe){.patterned = true, .unchecked = true},
                                  admission_budget(explorer->evaluator));
    }
    contract_release(&part);
    return status;
}

/* A plain comparison of order, with no constant that could be a threshold. */
static bool is_bound(const struct branch *branch, const struct clues *clues)
{
    for (size_t i = 0; i < clues->size_count; i++)
        if (clues->sizes[i] > LARGEST_TILE)
            return false;
    return branch->decider == DECIDER_POSITION && strpbrk(branch->text, "<>") &&
           !strpbrk(branch->text, "%&!") && !strstr(branch->text, "==");
}

static int seek(struct explorer *explorer, size_t index, bool way)
{
    const struct branch *branch = &explorer->coverage->branches.items[index];
    const char *formula = branch->formulas[way];
    enum way_state *state = explorer->sought = &explorer->coverage->ways[index][way];
    struct clues clues = {0};
    clues_read_source(&clues, formula ? formula : branch->text);
    *state = formula                    ? judge_formula(explorer->contract, formula)
             : is_bound(branch, &clues) ? WAY_BOUND
                                        : WAY_UNKNOWN;
    int status =
        *state == WAY_UNLIKELY ? seek_by_formula(explorer, formula, explorer->met_at[index]) : 0;
    if (status == 0 && *state != WAY_EXCLUDED)
        status = attempt_pins(explorer, &clues);
    if (status == 0 && *state == WAY_UNKNOWN && branch->decider == DECIDER_DATA)
        status = attempt_values(explorer, &clues);
    if (status == 0 && *state >= WAY_BOUND)
        status = attempt_sizes(explorer, &clues);
    if (status == 0 && *state >= WAY_BOUND)
        status = attempt_wish(explorer, explorer->contract, (struct shape_wish){SHAPE_GREATEST},
                              (struct recipe){0}, LARGE_COST / 4.0);
    if (status == 0 && *state == WAY_UNKNOWN)
        status = attempt_styles(explorer);
    clues_release(&clues);
    return status;
}

/* The first open way that has not been sought, as 2 * branch + way; or -1. */
static ptrdiff_t next_way(const struct coverage *coverage)
{
    for (size_t i = 0; i < 2 * coverage->branches.count; i++)
        if (coverage_is_open(coverage, i / 2, i % 2) &&
            coverage->ways[i / 2][i % 2] == WAY_UNSOUGHT)
            return (ptrdiff_t)i;
    return -1;
}

static int explore(struct explorer *explorer)
{
    const struct evaluator *evaluator = explorer->evaluator;
    struct coverage *coverage = explorer->coverage;
    int status = 0;
    for (size_t i = 0; i < evaluator->trial_count && status >= 0 && !coverage->obstacle; i++)
        status = i < 2 || next_way(coverage) >= 0 ? observe(explorer, &evaluator->trials[i]) : 0;
    for (ptrdiff_t way; status >= 0 && !coverage->obstacle && (way = next_way(coverage)) >= 0;)
        status = seek(explorer, (size_t)way / 2, way % 2);
    return status < 0 ? -1 : 0;
}

static int measure(struct coverage *coverage, struct evaluator *evaluator, struct error *err)
{
    const struct evaluator_spec *spec = &evaluator->spec;
    branches_find(&coverage->branches, spec->kernel);
    size_t count = coverage->branches.count;
    coverage->ways = xcalloc(count + 1, sizeof(*coverage->ways));
    if (count == 0)
        return 0;
    if (spec->toolchain->nvidia) {
        coverage->obstacle = xstrdup("that is not done with nvcc");
        return 0;
    }
    struct explorer explorer = {coverage,
                                evaluator,
                                spec->contract,
                                {.place = &evaluator->place, .symbol = BRANCHES_SYMBOL},
                                {evaluator->seed ^ UINT32_MAX},
                                xcalloc(count, sizeof(struct witness)),
                                fmax(admission_budget(evaluator), 8 * LARGE_COST),
                                .err = err};
    int status = reference_code_of_text(coverage->branches.source, spec->toolchain,
                                        &explorer.session.program, err);
    if (status == 0) {
        status = explore(&explorer);
    } else if (err->kind == ERROR_UNSUPPORTED) {
        coverage->obstacle = xasprintf("its marked copy does not compile: %.*s",
                                       (int)strcspn(err->message, "\n"), err->message);
        status = 0;
    }
    session_release(&explorer.session);
    free(explorer.met_at);
    return status;
}

int coverage_measure(struct coverage *coverage, struct evaluator *evaluator, struct error *err)
{
    pthread_mutex_lock(&coverage->lock);
    int status = coverage->is_measured ? 0 : measure(coverage, evaluator, err);
    if (status < 0)
        coverage_release(coverage);
    coverage->is_measured = status == 0;
    pthread_mutex_unlock(&coverage->lock);
    return status;
}

void coverage_release(struct coverage *coverage)
{
    branches_release(&coverage->branches);
    free(coverage->obstacle);
    free(coverage->ways);
    free(coverage->witnesses);
    coverage->obstacle = NULL;
    coverage->ways = NULL;
    coverage->witnesses = NULL;
    coverage->witness_count = 0;
}
