/* A greedy search among the moves of fuse.h. It ends by a count of its work, never by the clock. */
#include "compiler/codegen/plan.h"

#include "base/log.h"
#include "compiler/codegen/fuse.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_NODES = 1500000,
    MAX_SWEEPS = 4,
    MAX_REGION_ENDS = 4,
    MAX_REGION_STEPS = 16,
    MERGE_REACH = 12
};

struct search {
    struct codegen *codegen;
    struct steps steps;
    double cost;
};

static struct steps copy_steps(const struct steps *steps)
{
    struct steps copy = {0};
    for (size_t i = 0; i < steps->count; i++)
        steps_insert(&copy, i, &steps->items[i]);
    return copy;
}

static double largest_length(const struct codegen *codegen, const struct ir_tensor *tensor)
{
    return ir_estimate(ir_length(codegen->pool, tensor), codegen->largest);
}

/* A temporary far larger than the kernel's own data costs memory, and more so on larger shapes. */
static double bloat_penalty(const struct codegen *codegen, const struct step *step)
{
    enum {
        LARGE = 2,
        VAST = 64
    };
    double data = 0, longest = 0;
    for (size_t i = 0; i < codegen->ir->parameter_count; i++)
        data += largest_length(codegen, codegen->ir->tensors[i]);
    for (unsigned i = 0; i < step->store_count; i++)
        longest = fmax(longest, largest_length(codegen, step->stores[i].target->tensor));
    return longest > VAST * data ? 8 : longest > LARGE * data ? 2 : 1;
}

static double cost_of(struct codegen *codegen, const struct steps *steps)
{
    double cost = 0;
    for (size_t i = 0; i < steps->count && isfinite(cost); i++) {
        const struct launch *launch = schedule(codegen, &steps->items[i]);
        cost += launch ? launch->seconds * bloat_penalty(codegen, &steps->items[i]) : INFINITY;
    }
    return cost;
}

/* Takes a copy of `trial` if it is better. */
static bool consider(struct search *search, const struct steps *trial)
{
    double cost = cost_of(search->codegen, trial);
    if (!(cost < search->cost))
        return false;
    free(search->steps.items);
    search->steps = copy_steps(trial);
    search->cost = cost;
    return true;
}

/* In the baseline, only a temporary that is named as a part of one operation may go. */
static bool may_inline(const struct codegen *codegen, const struct step *step)
{
    const struct ir_tensor *tensor = fuse_temporary(step);
    return tensor && (!codegen->baseline || tensor->name[0] == '_');
}

static bool is_view(const struct ir_node *value)
{
    for (unsigned i = 0; value->op == IR_LOAD && i < value->count; i++)
        if (value->args[i]->loads)
            return false;
    return value->op == IR_LOAD || (!value->loads && !value->reduces && value->weight < 8);
}

/* Whether inlining cannot add work: nothing is computed, or each element is used once at most. */
static bool is_free_to_inline(struct codegen *codegen, const struct steps *steps, size_t at)
{
    const struct step *step = &steps->items[at];
    const struct ir_tensor *tensor = fuse_temporary(step);
    if (!tensor || is_view(step->stores[0].value))
        return tensor;
    size_t uses = 0;
    bool once = may_inline(codegen, step) && !step->stores[0].value->reduces;
    for (size_t i = at + 1; i < steps->count; i++) {
        struct ir_list nodes = step_nodes(&steps->items[i]);
        for (size_t j = 0; j < nodes.count; j++) {
            const struct ir_node *node = nodes.items[j];
            if (node->op != IR_LOAD || node->tensor != tensor)
                continue;
            uses++;
            once &= ir_estimate_count(node, codegen->scalars, INFINITY) <=
                    codegen_length(codegen, tensor);
            for (unsigned k = 0; k < steps->items[i].index_count; k++)
                once &= ir_depends(node, steps->items[i].indices[k]) ||
                        ir_is_integer(steps->items[i].indices[k]->args[1], 1);
        }
        free(nodes.items);
    }
    return uses == 0 || (uses == 1 && once);
}

static void inline_what_is_free(struct codegen *codegen, struct steps *steps)
{
    for (size_t at = 0; at < steps->count;) {
        struct steps trial = {0};
        if (!codegen->baseline && !is_view(steps->items[at].stores[0].value))
            fuse_shrink(codegen, steps, at);
        bool done = is_free_to_inline(codegen, steps, at);
        if (done) {
            trial = copy_steps(steps);
            done = fuse_inline(codegen, &trial, at);
        }
        for (size_t i = at; done && i < trial.count; i++)
            done = fuse_temporary(&trial.items[i]) || !step_has_hazard(codegen, &trial.items[i]);
        free(done ? steps->items : trial.items);
        if (done)
            *steps = trial;
        at += !done;
    }
}

/*
 * Inlines a temporary, then its users, and so on. One at a time, those moves would each lose, but
 * where they have all run into one step, a schedule may need none of the temporaries.
 */
static bool try_region(struct search *search, size_t at)
{
    struct codegen *codegen = search->codegen;
    struct steps original = copy_steps(&search->steps), trial = copy_steps(&original);
    bool gained = false;
    for (size_t gone = 1, ends = 0; gone <= MAX_REGION_STEPS && ends < MAX_REGION_ENDS; gone++) {
        if (!may_inline(codegen, &trial.items[at]) || !fuse_inline(codegen, &trial, at))
            break;
        size_t changed = 0;
        for (size_t i = trial.count; i-- > 0;) {
            bool known = false;
            for (size_t j = i; j <= i + gone && !known; j++)
                known = step_equal(&trial.items[i], &original.items[j]);
            at = known ? at : i;
            changed += !known;
        }
        ends += changed == 1;
        if (gone == 1 || changed == 1)
            gained |= consider(search, &trial);
        if (!changed || (gained && gone == 1))
            break;
    }
    free(original.items);
    free(trial.items);
    return gained;
}

/* These go first, since a small temporary that is inlined into one could tie it down. */
static bool try_bloated_region(struct search *search, size_t at)
{
    return bloat_penalty(search->codegen, &search->steps.items[at]) > 1 && try_region(search, at);
}

/* These gain most for their effort, so they come before that can run out. */
static bool try_epilogue(struct search *search, size_t at)
{
    const struct ir_tensor *tensor = fuse_temporary(&search->steps.items[at]);
    size_t users = 0;
    bool plain = may_inline(search->codegen, &search->steps.items[at]);
    for (size_t i = at + 1; plain && i < search->steps.count; i++) {
        const struct step *step = &search->steps.items[i];
        if (step_reads(step, tensor))
            plain =
                !users++ && !step->stores[0].value->reduces && step->index_count == tensor->rank;
    }
    struct steps trial = copy_steps(&search->steps);
    bool gained = plain && fuse_inline(search->codegen, &trial, at) && consider(search, &trial);
    free(trial.items);
    return gained;
}

static bool try_reassociating(struct search *search, size_t at)
{
    struct steps trial = copy_steps(&search->steps);
    bool gained = fuse_reassociate(search->codegen, &trial, at) && consider(search, &trial);
    free(trial.items);
    return gained;
}

static bool try_merging(struct search *search, size_t at)
{
    bool gained = false;
    for (size_t other = at + 1; !gained && other < search->steps.count && other <= at + MERGE_REACH;
         other++) {
        struct steps trial = copy_steps(&search->steps);
        gained = fuse_merge(search->codegen, &trial, at, other) && consider(search, &trial);
        free(trial.items);
    }
    return gained;
}

bool plan_is_exhausted(const struct codegen *codegen)
{
    return codegen->pool->node_count > MAX_NODES;
}

static void sweep(struct search *search, bool (*try_move)(struct search *search, size_t at))
{
    bool gained = true;
    for (int round = 0; gained && round < MAX_SWEEPS; round++) {
        gained = false;
        for (size_t at = 0; at < search->steps.count && !plan_is_exhausted(search->codegen);) {
            bool moved = try_move(search, at);
            gained |= moved;
            at += !moved;
        }
    }
}

static void improve(struct search *search)
{
    inline_what_is_free(search->codegen, &search->steps);
    search->cost = cost_of(search->codegen, &search->steps);
    if (!search->codegen->baseline)
        sweep(search, try_reassociating);
    sweep(search, try_epilogue);
    sweep(search, try_bloated_region);
    sweep(search, try_region);
    if (!search->codegen->baseline)
        sweep(search, try_merging);
}

int plan_make(struct codegen *codegen, struct plan *plan, struct error *err)
{
    struct search given = {codegen};
    *plan = (struct plan){0};
    int status = steps_from_ir(codegen, &given.steps, err);
    struct search outlined = {codegen, copy_steps(&given.steps)};
    if (status == 0)
        improve(&given);
    if (status == 0 && (!codegen->baseline || !isfinite(given.cost)) &&
        fuse_outline(codegen, &outlined.steps)) {
        improve(&outlined);
        consider(&given, &outlined.steps);
    }
    if (status == 0 && !isfinite(given.cost))
        status = error_set(err, ERROR_UNSUPPORTED,
                           "a statement is too large to generate code for; use temporaries");
    for (size_t i = 0; status == 0 && i < given.steps.count; i++) {
        const struct launch *launch = schedule(codegen, &given.steps.items[i]);
        *ARRAY_PUSH(plan->launches, plan->count) = launch;
        plan->seconds += launch->seconds;
    }
    log_debug("planned %zu steps in %zu nodes", plan->count, codegen->pool->node_count);
    free(given.steps.items);
    free(outlined.steps.items);
    return status;
}
