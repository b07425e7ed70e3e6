/* Closed forms for what a loop carries from one iteration to the next. */
#include "agent/lift/internal.h"

#include <stdlib.h>

struct solver {
    struct lifter *lifter;
    struct carried *all;
    size_t count;
    struct index_set index;
    node_ref guard;
    size_t first_symbol;
};

/* Finds e such that next = op(symbol, e), or returns NULL. */
static node_ref increment(struct lifter *lifter, enum ir_op op, node_ref symbol, node_ref next)
{
    const node_ref *args = next->args;
    if (next == symbol)
        return ir_identity(lifter->pool, op, symbol->real);
    if (next->op == IR_SELECT) {
        node_ref yes = increment(lifter, op, symbol, args[1]),
                 no = increment(lifter, op, symbol, args[2]);
        return yes && no ? lift_select(lifter, args[0], yes, no) : NULL;
    }
    if (next->op != op && !(op == IR_ADD && next->op == IR_SUB))
        return NULL;
    for (int side = 0; side < (next->op == op ? 2 : 1); side++) {
        node_ref inner = increment(lifter, op, symbol, args[side]);
        if (inner && args[side] == symbol && next->op == op)
            return args[!side];
        if (inner)
            return lift_binary(lifter, next->op, inner, args[!side]);
    }
    return NULL;
}

static bool is_open(const struct solver *solver, node_ref node)
{
    return lift_loads(node, solver->first_symbol, SIZE_MAX);
}

static node_ref reduce(const struct solver *solver, enum ir_op op, node_ref value)
{
    struct lifter *lifter = solver->lifter;
    node_ref neutral = ir_identity(lifter->pool, op, value->real);
    return lift_reduce(lifter, op, &solver->index,
                       lift_select(lifter, solver->guard, value, neutral));
}

/* A maximum that starts from its first element: `m = x[0]; for (j = 1; ...)`. */
static node_ref from_first_element(const struct solver *solver, enum ir_op op, node_ref first,
                                   node_ref each)
{
    struct lifter *lifter = solver->lifter;
    node_ref index = solver->index.items[0], before = lift_integer(lifter, -1),
             zero = lift_integer(lifter, 0);
    if (!ir_is_integer(solver->guard, 1))
        return NULL;
    if (lift_replace(lifter, each, &index, &zero, 1) == first)
        return reduce(solver, op, each);
    if (lift_replace(lifter, each, &index, &before, 1) != first)
        return NULL;
    node_ref longer = lift_index(lifter, ir_shift(lifter->pool, index->args[1], 1));
    node_ref moved = ir_shift(lifter->pool, longer, -1);
    return lift_reduce(lifter, op, &(struct index_set){1, {longer}},
                       lift_replace(lifter, each, &index, &moved, 1));
}

static node_ref accumulated(const struct solver *solver, const struct carried *carried,
                            node_ref next)
{
    static const enum ir_op ops[] = {IR_ADD, IR_MAX, IR_MIN, IR_MUL};
    struct lifter *lifter = solver->lifter;
    if (next == carried->symbol)
        return carried->first;
    if (!is_open(solver, next))
        return index_set_touches(&solver->index, next) ? NULL : next;
    for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
        node_ref each = increment(lifter, ops[i], carried->symbol, next);
        if (!each || is_open(solver, each))
            continue;
        bool picks = ops[i] == IR_MAX || ops[i] == IR_MIN;
        node_ref all = picks ? from_first_element(solver, ops[i], carried->first, each) : NULL;
        if (all)
            return all;
        all = reduce(solver, ops[i], each);
        return carried->first == ir_identity(lifter->pool, ops[i], all->real)
                   ? all
                   : lift_binary(lifter, ops[i], carried->first, all);
    }
    return NULL;
}

static bool is_exp_of_difference(node_ref node)
{
    return node->op == IR_CALL && node->integer == ir_function_find("exp") &&
           node->args[0]->op == IR_SUB;
}

struct rescaling {
    struct lifter *lifter;
    const struct carried *top;
    bool found;
};

static node_ref without_rescaling(void *context, node_ref node)
{
    struct rescaling *rescaling = context;
    if (is_exp_of_difference(node) && node->args[0]->args[0] == rescaling->top->symbol) {
        rescaling->found = true;
        return ir_number(rescaling->lifter->pool, 1);
    }
    if (node->op == IR_LT && node->args[0] == rescaling->top->symbol)
        return lift_integer(rescaling->lifter, 0);
    return node;
}

/* A sum that is rescaled by exp(old - new) as a maximum rises is the sum under the final maximum. */
static node_ref rescaled(const struct solver *solver, const struct carried *carried,
                         const struct carried *top)
{
    struct rescaling rescaling = {solver->lifter, top};
    node_ref next = lift_rewrite(solver->lifter, carried->next, without_rescaling, &rescaling);
    node_ref risen = top->next;
    while (risen->op == IR_SELECT)
        risen = risen->args[risen->args[1] == top->symbol ? 2 : 1];
    if (!rescaling.found || risen->op != IR_MAX)
        return NULL;
    next = lift_replace(solver->lifter, next, (node_ref[]){risen, top->symbol},
                        (node_ref[]){top->last, top->last}, 2);
    return accumulated(solver, carried, next);
}

/* `if (x > top) { top = x; where = j; }` leaves the first j at which x is greatest. */
static node_ref position_of(const struct solver *solver, const struct carried *carried,
                            const struct carried *top)
{
    struct lifter *lifter = solver->lifter;
    node_ref next = carried->next, index = solver->index.items[0];
    if (next->op != IR_SELECT || next->real || next->args[2] != carried->symbol ||
        next->args[0]->op != IR_LT)
        return NULL;
    node_ref test = next->args[0], where = next->args[1],
             stride = ir_stride(lifter->pool, where, index);
    bool rises = test->args[0] == top->symbol;
    node_ref each = test->args[rises];
    if (test->args[!rises] != top->symbol || is_open(solver, each) || is_open(solver, where) ||
        !stride || !ir_is_natural(lifter->pool, stride))
        return NULL;
    node_ref found = reduce(solver, IR_MIN,
                            lift_select(lifter, lift_binary(lifter, IR_EQ, each, top->last), where,
                                        lift_integer(lifter, INT32_MAX)));
    return lift_select(
        lifter,
        lift_binary(lifter, IR_LT, rises ? top->first : top->last, rises ? top->last : top->first),
        found, carried->first);
}

/* Whether it is the number of iterations so far, this one included. */
static bool counts_iterations(const struct solver *solver, node_ref node)
{
    struct ir_pool *pool = solver->lifter->pool;
    node_ref one = ir_number(pool, 1);
    for (const struct carried *count = solver->all; count < solver->all + solver->count; count++)
        if (node == count->next && count->first == ir_number(pool, 0) &&
            increment(solver->lifter, IR_ADD, count->symbol, node) == one)
            return true;
    return ir_to_real(pool, node) == ir_to_real(pool, ir_shift(pool, solver->index.items[0], 1));
}

/* For `mean += (x - mean) / count`, returns x; otherwise NULL. */
static node_ref averaged(const struct solver *solver, const struct carried *mean)
{
    node_ref step = mean->symbol->real && ir_is_integer(solver->guard, 1)
                        ? increment(solver->lifter, IR_ADD, mean->symbol, mean->next)
                        : NULL;
    if (!step || step->op != IR_DIV || step->args[0]->op != IR_SUB ||
        step->args[0]->args[1] != mean->symbol || !counts_iterations(solver, step->args[1]))
        return NULL;
    return is_open(solver, step->args[0]->args[0]) ? NULL : step->args[0]->args[0];
}

/* Welford's running mean, and the sum of (x - old mean) * (x - new mean) that goes with it. */
static void solve_moments(const struct solver *solver, struct carried *mean)
{
    struct lifter *lifter = solver->lifter;
    node_ref each = averaged(solver, mean);
    if (!each)
        return;
    mean->last = lift_binary(lifter, IR_DIV, reduce(solver, IR_ADD, each),
                             ir_to_real(lifter->pool, solver->index.items[0]->args[1]));
    node_ref old = lift_binary(lifter, IR_SUB, each, mean->symbol),
             new = lift_binary(lifter, IR_SUB, each, mean->next),
             final = lift_binary(lifter, IR_SUB, each, mean->last);
    for (struct carried *sum = solver->all; sum < solver->all + solver->count; sum++) {
        node_ref term = sum->last ? NULL : increment(lifter, IR_ADD, sum->symbol, sum->next);
        if (term == lift_binary(lifter, IR_MUL, old, new) ||
            term == lift_binary(lifter, IR_MUL, new, old))
            sum->last = accumulated(solver, sum,
                                    lift_binary(lifter, IR_ADD, sum->symbol,
                                                lift_binary(lifter, IR_MUL, final, final)));
    }
}

void carried_solve(struct lifter *lifter, struct carried *all, size_t count, node_ref index,
                   node_ref guard, size_t first_symbol)
{
    struct solver solver = {lifter, all, count, {1, {index}}, guard, first_symbol};
    for (size_t i = 0; i < count; i++)
        all[i].last = accumulated(&solver, &all[i], all[i].next);
    for (size_t i = 0; i < count; i++)
        if (!all[i].last)
            solve_moments(&solver, &all[i]);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count && !all[i].last; j++) {
            if (!all[j].last || !lift_contains(all[i].next, all[j].symbol))
                continue;
            all[i].last = rescaled(&solver, &all[i], &all[j]);
            all[i].last = all[i].last ? all[i].last : position_of(&solver, &all[i], &all[j]);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!all[i].last)
            all[i].last = lift_unknown(lifter, all[i].symbol->real);
}
