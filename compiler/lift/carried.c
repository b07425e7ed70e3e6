/*
 * Closed forms for what a loop carries from one iteration to the next. Those of reals are exact
 * but for rounding: each keeps the loop's NaNs and infinities.
 */
#include "compiler/lift/internal.h"

#include <math.h>

struct solver {
    struct lifter *lifter;
    struct carried *all;
    size_t count;
    node_ref index, guard;
    size_t first_symbol;
};

node_ref carried_increment(enum ir_op op, node_ref symbol, node_ref next)
{
    const node_ref *args = next->args;
    if (next == symbol)
        return ir_identity_for(op, symbol);
    if (next->op == IR_SELECT) {
        node_ref yes = carried_increment(op, symbol, args[1]),
                 no = carried_increment(op, symbol, args[2]);
        return yes && no ? lift_select(args[0], yes, no) : NULL;
    }
    /* A float that takes doubles is still a sum of floats. */
    if (op != IR_MUL && next->op == IR_CAST && next->type == ELEMENT_F32 &&
        symbol->type == ELEMENT_F32) {
        node_ref wide = carried_increment(op, ir_cast(ELEMENT_F64, symbol), args[0]);
        return wide ? ir_cast(ELEMENT_F32, wide) : NULL;
    }
    if (next->op != op && !(op == IR_ADD && next->op == IR_SUB))
        return NULL;
    for (int side = 0; side < (next->op == op ? 2 : 1); side++) {
        node_ref inner = carried_increment(op, symbol, args[side]);
        if (inner && args[side] == symbol && next->op == op)
            return args[!side];
        if (inner)
            return lift_binary(next->op, inner, args[!side]);
    }
    return NULL;
}

static bool is_open(const struct solver *solver, node_ref node)
{
    return lift_uses_symbol(node, solver->first_symbol);
}

/* Combines `value` over the iterations in which `guard` holds. */
static node_ref reduce_if(const struct solver *solver, enum ir_op op, node_ref guard,
                          node_ref value)
{
    value = lift_select(guard, value, ir_identity_for(op, value));
    return lift_reduce_over(op, solver->index, solver->guard, value);
}

static node_ref reduce(const struct solver *solver, enum ir_op op, node_ref value)
{
    return reduce_if(solver, op, solver->lifter->one, value);
}

/* A maximum that starts from its first element: `m = x[0]; for (j = 1; ...)`. */
static node_ref from_first_element(const struct solver *solver, enum ir_op op, node_ref first,
                                   node_ref each)
{
    node_ref index = solver->index, before = ir_integer(index->pool, -1);
    if (!ir_is_integer(solver->guard, 1))
        return NULL;
    if (lift_at_start(each, index) == first && lift_at_least(index->args[1], 1))
        return reduce(solver, op, each);
    if (lift_with(each, index, before) != first)
        return NULL;
    node_ref longer = lift_index(ir_shift(index->args[1], 1));
    node_ref moved = ir_shift(longer, -1);
    return lift_reduce_over(op, longer, solver->guard, lift_with(each, index, moved));
}

/* Whether the loop runs at all. */
static node_ref runs_once(const struct solver *solver)
{
    node_ref index = solver->index;
    return lift_and(lift_binary(IR_LT, index->args[0], index->args[1]),
                    lift_at_start(solver->guard, index));
}

/* A maximum that starts as NaN stays so if it compares, and otherwise until it meets a number. */
static node_ref with_nans(const struct solver *solver, const struct carried *carried, node_ref each,
                          node_ref extreme)
{
    node_ref first = carried->first, stays = lift_binary(IR_NE, first, first);
    if (lift_is_never_nan(first))
        return extreme;
    if (!carried->sticks) {
        node_ref one = ir_number(first->pool, 1), zero = ir_number(first->pool, 0);
        node_ref numbers =
            reduce(solver, IR_ADD, ir_select(lift_binary(IR_EQ, each, each), one, zero));
        stays = ir_binary(IR_AND, stays, lift_binary(IR_EQ, numbers, zero));
    }
    return ir_select(stays, first, extreme);
}

static node_ref accumulated(const struct solver *solver, const struct carried *carried,
                            node_ref next)
{
    static const enum ir_op ops[] = {IR_ADD,    IR_MAX,     IR_MIN,    IR_MUL,
                                     IR_BIT_OR, IR_BIT_AND, IR_BIT_XOR};
    if (next == carried->symbol)
        return carried->first;
    if (!is_open(solver, next))
        return ir_depends(next, solver->index)
                   ? NULL
                   : lift_select(runs_once(solver), next, carried->first);
    for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
        bool suits = !next->real || op_table[ops[i]].kind != OPERATOR_BITWISE;
        node_ref each = suits ? carried_increment(ops[i], carried->symbol, next) : NULL;
        if (!each || is_open(solver, each))
            continue;
        bool picks = ops[i] == IR_MAX || ops[i] == IR_MIN;
        node_ref all = picks ? from_first_element(solver, ops[i], carried->first, each) : NULL;
        if (!all) {
            all = reduce(solver, ops[i], each);
            if (carried->first != ir_identity_for(ops[i], all))
                all = lift_binary(ops[i], carried->first, all);
        }
        return picks ? with_nans(solver, carried, each, all) : all;
    }
    return NULL;
}

/* Strips the cut of an integer to `*type` from each side of the choices; NULL if one has none. */
static node_ref without_cuts(node_ref symbol, node_ref next, enum element *type)
{
    if (next->op == IR_SELECT) {
        node_ref yes = without_cuts(symbol, next->args[1], type),
                 no = without_cuts(symbol, next->args[2], type);
        return yes && no ? lift_select(next->args[0], yes, no) : NULL;
    }
    if (next->op != IR_CAST || next->args[0]->real ||
        (*type != ELEMENT_COUNT && *type != next->type))
        return next == symbol ? next : NULL;
    *type = next->type;
    return next->args[0];
}

/* A sum that is cut to its low bits at each step may be cut once, at the end. */
static node_ref wrapping_sum(const struct solver *solver, const struct carried *carried)
{
    enum element type = ELEMENT_COUNT;
    node_ref next =
        carried->next->real ? NULL : without_cuts(carried->symbol, carried->next, &type);
    if (!next || type == ELEMENT_COUNT || !carried_increment(IR_ADD, carried->symbol, next) ||
        !lift_fits(carried->first, type))
        return NULL;
    node_ref sum = accumulated(solver, carried, next);
    return sum ? ir_cast(type, sum) : NULL;
}

/* By induction, cutting a symbol changes nothing if it fits at first and each step keeps it so. */
static void drop_cuts(const struct solver *solver, const struct carried *carried)
{
    for (enum element type = ELEMENT_I8; type <= ELEMENT_U32 && !carried->symbol->real; type++) {
        node_ref cut = ir_cast(type, carried->symbol);
        if (!lift_contains(carried->next, cut) || !lift_fits(carried->first, type))
            continue;
        node_ref next = lift_with(carried->next, cut, carried->symbol);
        if (!lift_fits(lift_with(next, carried->symbol, cut), type))
            continue;
        for (struct carried *other = solver->all; other < solver->all + solver->count; other++)
            other->next = lift_with(other->next, cut, carried->symbol);
    }
}

/*
 * `x > top ? x : top` is a maximum while `top` is not NaN, and by induction it never is if it starts
 * as a number. If it starts as NaN, it stays so; the result says whether that can be.
 */
static bool find_comparisons(const struct solver *solver, struct carried *carried)
{
    struct lifter *lifter = solver->lifter;
    if (!carried->symbol->real)
        return false;
    bool starts_as_number = lift_is_never_nan(carried->first);
    lifter->number = carried->symbol;
    node_ref before = carried->next, next = lift_rewrite(before, NULL, NULL);
    bool holds = next != before && lift_is_never_nan(next);
    for (size_t i = 0; holds && starts_as_number && i < solver->count; i++)
        solver->all[i].next = lift_rewrite(solver->all[i].next, NULL, NULL);
    lifter->number = NULL;
    bool sticks = holds && !starts_as_number && before->op == IR_SELECT &&
                  before->args[2] == carried->symbol && !is_open(solver, before->args[1]);
    carried->next = sticks ? next : carried->next;
    return sticks;
}

/* `top > x ? top : x` is a maximum that each NaN starts afresh. */
static node_ref since_last_nan(const struct solver *solver, const struct carried *carried)
{
    node_ref next = carried->next, index = solver->index;
    if (next->op != IR_SELECT || !next->real || next->args[1] != carried->symbol ||
        is_open(solver, next->args[2]))
        return NULL;
    node_ref test = next->args[0], each = next->args[2];
    bool rises = test->args[0] == each;
    if ((test->op != IR_LT && test->op != IR_LE) || test->args[rises] != carried->symbol ||
        test->args[!rises] != each)
        return NULL;
    enum ir_op op = rises ? IR_MAX : IR_MIN;
    node_ref none = ir_integer(next->pool, -1), nan = ir_number(next->pool, NAN);
    node_ref at = lift_binary(
        IR_MAX, none,
        reduce(solver, IR_MAX, lift_select(lift_binary(IR_NE, each, each), index, none)));
    node_ref later = ir_binary(IR_LT, at, index);
    node_ref rest = reduce_if(solver, op, later, each);
    node_ref start = lift_select(lift_binary(IR_EQ, at, none), carried->first, nan);
    node_ref end = ir_is_integer(solver->guard, 1) ? ir_shift(index->args[1], -1)
                                                   : reduce(solver, IR_MAX, index);
    return ir_select(ir_binary(IR_LT, at, end), ir_binary(op, start, rest), start);
}

/* Whether it is `weight` times factors, with nothing else that the loop carries. */
static bool is_weighted(const struct solver *solver, node_ref term, node_ref weight)
{
    for (int side = 0; side < (term->op == IR_MUL ? 2 : term->op == IR_DIV); side++)
        if (!is_open(solver, term->args[!side]) && is_weighted(solver, term->args[side], weight))
            return true;
    return term == weight;
}

static node_ref weight_of(node_ref value, node_ref top)
{
    return ir_call(ir_function_find("exp"), lift_binary(IR_SUB, value, top), NULL);
}

/* `sum`, or NaN where `spoilt` holds. It stays a term, so that schedules still see a softmax. */
static node_ref spoil(node_ref sum, node_ref spoilt)
{
    struct ir_pool *pool = sum->pool;
    return ir_binary(IR_ADD, sum, ir_select(spoilt, ir_number(pool, NAN), ir_number(pool, 0)));
}

/* A maximum that is still infinite in the first iteration makes exp(inf - inf) of the sum. */
static node_ref starts_as_nan(const struct solver *solver, const struct carried *sum,
                              const struct carried *top, node_ref guard, node_ref each)
{
    struct lifter *lifter = solver->lifter;
    node_ref index = solver->index, at = lifter->zero, runs = runs_once(solver);
    if (top->first->op == IR_NUMBER && isfinite(top->first->number))
        return lifter->zero;
    if (guard != lifter->one) {
        at = reduce_if(solver, IR_MIN, guard, index);
        runs = ir_binary(IR_NE, at, ir_identity_for(IR_MIN, at));
    }
    node_ref start = lift_replace(sum->next, (node_ref[]){sum->symbol, top->symbol},
                                  (node_ref[]){sum->first, top->first}, 2);
    node_ref is_nan = ir_is_number(top->first, -INFINITY) ? ir_binary(IR_EQ, each, top->first)
                                                          : ir_binary(IR_NE, start, start);
    return ir_binary(IR_AND, runs, lift_with(is_nan, index, at));
}

/* Where a new maximum is given the weight 1 outright, one infinity has it too; a second is NaN. */
static node_ref with_infinity(const struct solver *solver, const struct carried *top,
                              node_ref guard, node_ref each, node_ref term)
{
    node_ref one = ir_number(term->pool, 1), infinity = ir_number(term->pool, INFINITY);
    node_ref is_infinite = ir_binary(IR_EQ, each, infinity);
    node_ref unit = lift_with(term, weight_of(each, top->last), one);
    node_ref count = ir_binary(IR_ADD, ir_binary(IR_EQ, top->first, infinity),
                               reduce_if(solver, IR_ADD, lift_and(guard, is_infinite), one));
    return spoil(reduce_if(solver, IR_ADD, guard, ir_select(is_infinite, unit, term)),
                 ir_binary(IR_LT, one, count));
}

/* `node` in an iteration where `risen`, which is max(top, x), is x or else the old top. */
static node_ref in_case(node_ref node, node_ref risen, node_ref top, bool rises)
{
    node_ref each = risen->args[risen->args[0] == top];
    node_ref from[] = {risen, lift_binary(IR_LT, top, each)},
             to[] = {rises ? each : top, ir_integer(node->pool, rises)};
    return lift_replace(node, from, to, 2);
}

/* A sum that is rescaled by exp(old - new) as a maximum rises is the sum under the final maximum. */
static node_ref rescaled(const struct solver *solver, const struct carried *carried,
                         const struct carried *top)
{
    node_ref next = carried->next, risen = top->next, sum = carried->symbol, old = top->symbol;
    node_ref guard = solver->lifter->one;
    if (risen->op == IR_SELECT && risen->args[2] == old && next->op == IR_SELECT &&
        next->args[0] == risen->args[0] && next->args[2] == sum) {
        guard = risen->args[0];
        risen = risen->args[1];
        next = next->args[1];
    }
    if (risen->op != IR_MAX || !old->real || (risen->args[0] != old && risen->args[1] != old) ||
        !ir_is_number(carried->first, 0))
        return NULL;
    node_ref each = risen->args[risen->args[0] == old], one = ir_identity_for(IR_MUL, old);
    node_ref stays = lift_with(in_case(next, risen, old, false), weight_of(old, old), one);
    node_ref term = carried_increment(IR_ADD, sum, stays), weight = weight_of(each, old);
    if (!term || !is_weighted(solver, term, weight))
        return NULL;
    node_ref scale = weight_of(old, each), scaled = lift_unknown_like(sum);
    node_ref from[] = {lift_binary(IR_MUL, sum, scale), lift_binary(IR_MUL, scale, sum)};
    node_ref added = carried_increment(
        IR_ADD, scaled,
        lift_replace(in_case(next, risen, old, true), from, (node_ref[]){scaled, scaled}, 2));
    bool is_outright = added == lift_with(term, weight, one);
    if (!is_outright && added != lift_with(term, old, each))
        return NULL;
    term = lift_with(term, old, top->last);
    node_ref total = is_outright ? with_infinity(solver, top, guard, each, term)
                                 : reduce_if(solver, IR_ADD, guard, term);
    return spoil(total, starts_as_nan(solver, carried, top, guard, each));
}

/* `if (x > top) { top = x; where = j; }` leaves the first j at which x is greatest. */
static node_ref position_of(const struct solver *solver, const struct carried *carried,
                            const struct carried *top)
{
    node_ref next = carried->next, index = solver->index;
    if (next->op != IR_SELECT || next->real || next->args[2] != carried->symbol ||
        next->args[0]->op != IR_LT)
        return NULL;
    node_ref test = next->args[0], where = next->args[1], stride = ir_stride(where, index);
    bool rises = test->args[0] == top->symbol;
    node_ref each = test->args[rises];
    if (test->args[!rises] != top->symbol || is_open(solver, where) || !stride ||
        !ir_is_natural(stride) ||
        carried_increment(rises ? IR_MAX : IR_MIN, top->symbol, top->next) != each ||
        !(top->sticks || lift_is_never_nan(top->first)))
        return NULL;
    node_ref found = reduce_if(solver, IR_MIN, lift_binary(IR_EQ, each, top->last), where);
    return lift_select(
        ir_binary(IR_LT, rises ? top->first : top->last, rises ? top->last : top->first), found,
        carried->first);
}

/* Whether it is the number of iterations so far, this one included. */
static bool counts_iterations(const struct solver *solver, node_ref node)
{

    for (const struct carried *count = solver->all; count < solver->all + solver->count; count++)
        if (node == count->next && ir_is_number(count->first, 0) &&
            carried_increment(IR_ADD, count->symbol, node) == ir_identity_for(IR_MUL, node))
            return true;
    return node == ir_convert(node->type, ir_shift(solver->index, 1));
}

/* For `mean += (x - mean) / count`, returns x; otherwise NULL. */
static node_ref averaged(const struct solver *solver, const struct carried *mean)
{
    node_ref step = ir_is_number(mean->first, 0) && ir_is_integer(solver->guard, 1)
                        ? carried_increment(IR_ADD, mean->symbol, mean->next)
                        : NULL;
    if (!step || step->op != IR_DIV || step->args[0]->op != IR_SUB ||
        step->args[0]->args[1] != mean->symbol || !counts_iterations(solver, step->args[1]))
        return NULL;
    return is_open(solver, step->args[0]->args[0]) ? NULL : step->args[0]->args[0];
}

/* Welford's running mean, and the sum of (x - old mean) * (x - new mean) that goes with it. */
static void solve_moments(const struct solver *solver, struct carried *mean)
{
    node_ref each = averaged(solver, mean);
    if (!each)
        return;
    /* As it runs, the mean is exact on a constant row and never overflows. A sum of floats in double
     * has that too, and so has one of doubles less the first of them. */
    node_ref index = solver->index, zero = index->args[0];
    node_ref origin = each->type == ELEMENT_F64 ? lift_at_start(each, index) : zero;
    node_ref total =
        reduce(solver, IR_ADD, lift_binary(IR_SUB, ir_cast(ELEMENT_F64, each), origin));
    node_ref average = lift_binary(IR_ADD, origin, lift_binary(IR_DIV, total, index->args[1]));
    mean->last =
        lift_select(runs_once(solver), ir_convert(mean->symbol->type, average), mean->first);
    node_ref old = lift_binary(IR_SUB, each, mean->symbol),
             new = lift_binary(IR_SUB, each, mean->next),
             final = lift_binary(IR_SUB, each, mean->last);
    for (struct carried *sum = solver->all; sum < solver->all + solver->count; sum++) {
        node_ref term = sum->last ? NULL : carried_increment(IR_ADD, sum->symbol, sum->next);
        if (term == lift_binary(IR_MUL, old, new) || term == lift_binary(IR_MUL, new, old))
            sum->last = accumulated(
                solver, sum, lift_binary(IR_ADD, sum->symbol, lift_binary(IR_MUL, final, final)));
    }
}

/* `if (test) kept = value` leaves the value of the last iteration that passes. */
static node_ref latest(const struct solver *solver, const struct carried *carried)
{
    struct lifter *lifter = solver->lifter;
    node_ref value = carried->next, test = lifter->one, symbol = carried->symbol;
    if (value->op == IR_OR && value->args[0] == lift_truth(symbol) &&
        !is_open(solver, value->args[1]) &&
        (ir_is_integer(carried->first, 0) || ir_is_integer(carried->first, 1)))
        value = ir_select(value->args[1], lifter->one, symbol);
    while (value->op == IR_SELECT && (value->args[1] == symbol || value->args[2] == symbol)) {
        bool keeps = value->args[1] == symbol;
        test = lift_and(test, keeps ? lift_not(value->args[0]) : value->args[0]);
        value = value->args[1 + keeps];
    }
    if (is_open(solver, test) || is_open(solver, value))
        return NULL;
    node_ref at = test == lifter->one && solver->guard == lifter->one
                      ? ir_shift(solver->index->args[1], -1)
                      : lift_by(IR_MAX, reduce_if(solver, IR_MAX, test, solver->index), -1);
    return lift_select(ir_binary(IR_LE, lifter->zero, at), lift_with(value, solver->index, at),
                       carried->first);
}

/* Where no carried value decides when a loop ends, its end is the first iteration that says so. */
static void find_end(const struct solver *solver, const struct carrying *loop)
{
    const struct carried *alive = loop->alive;
    struct lifter *lifter = solver->lifter;
    node_ref stays = lift_with(alive->next, alive->symbol, lifter->one), index = solver->index;
    node_ref unused, length = fold_length(loop, &unused);
    if (ir_is_integer(length, IR_UNBOUNDED) || is_open(solver, stays) ||
        !lift_is_valid(lift_and(lifter->path, solver->guard), stays))
        return;
    /* The minimum of nothing is too large to compute with. */
    node_ref end =
        ir_binary(IR_MIN, reduce_if(solver, IR_MIN, lift_not(lift_truth(stays)), index), length);
    node_ref runs = solver->all[alive - solver->all].running = ir_binary(IR_LE, index, end);
    for (struct carried *other = solver->all; other < solver->all + solver->count; other++)
        other->next = lift_with(other->next, lift_truth(alive->symbol), runs);
}

/* Its next value in an iteration that takes place; or NULL. */
static node_ref while_running(const struct carrying *loop, const struct carried *carried)
{
    return loop->alive && carried->in_order
               ? lift_assume(carried->in_order, lift_truth(loop->alive->symbol))
               : carried->in_order;
}

static void replace_in_others(const struct solver *solver, const struct carried *own, node_ref from,
                              node_ref to)
{
    for (struct carried *other = solver->all; other < solver->all + solver->count; other++) {
        if (other == own)
            continue;
        other->next = lift_with(other->next, from, to);
        other->in_order = other->in_order ? lift_with(other->in_order, from, to) : NULL;
    }
}

/* What changes only as the loop is left, as in `found = true; break;`, starts each iteration unchanged. */
static void find_constant(const struct solver *solver, const struct carrying *loop,
                          struct carried *carried)
{
    node_ref next = while_running(loop, carried), symbol = carried->symbol, first = carried->first;
    if (carried == loop->alive || !next || lift_is_undefined(first) || symbol->count)
        return;
    node_ref goes_on = lift_truth(lift_with(while_running(loop, loop->alive), symbol, first));
    if (!lift_same(goes_on, lift_assume(lift_with(next, symbol, first), goes_on), first))
        return;
    replace_in_others(solver, carried, symbol, first);
}

/*
 * `if (key != last) { kept = f(key); } last = key;` leaves f(key) in every iteration, by induction.
 * Before the first, `kept` is not set, and so may be taken to hold anything.
 */
static void find_cache(const struct solver *solver, const struct carrying *loop,
                       struct carried *kept, const struct carried *last)
{
    node_ref next = while_running(loop, kept), key = while_running(loop, last);
    if (!next || !key || key->real || is_open(solver, key) || !lift_is_undefined(kept->first) ||
        next->op != IR_SELECT || next->args[2] != kept->symbol ||
        next->args[0] != lift_binary(IR_NE, key, last->symbol))
        return;
    node_ref value = next->args[1];
    if (is_open(solver, value) || ir_depends(lift_with(value, key, last->symbol), solver->index))
        return;
    kept->cache = next;
    kept->cached = value;
    replace_in_others(solver, NULL, next, value);
}

void carried_solve(const struct carrying *loop)
{
    struct carried *all = loop->all;
    size_t count = loop->count;
    struct solver solver = {lifter_of(loop->index), all, count, loop->index, loop->guard,
                            loop->first_symbol};
    for (size_t i = 0; loop->alive && i < 2 * count; i++)
        find_constant(&solver, loop, &all[i % count]);
    for (size_t i = 0; i < count * count; i++)
        find_cache(&solver, loop, &all[i / count], &all[i % count]);
    if (loop->alive)
        find_end(&solver, loop);
    for (size_t i = 0; i < count; i++) {
        drop_cuts(&solver, &all[i]);
        all[i].sticks = find_comparisons(&solver, &all[i]);
    }
    for (size_t i = 0; i < count; i++) {
        all[i].last = accumulated(&solver, &all[i], all[i].next);
        all[i].last = all[i].last ? all[i].last : wrapping_sum(&solver, &all[i]);
        all[i].last = all[i].last ? all[i].last : since_last_nan(&solver, &all[i]);
    }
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
        all[i].is_folded = !all[i].last;
    if (loop->alive && !loop->alive->running)
        search_solve(loop);
    for (size_t i = 0; i < count; i++) {
        if (!all[i].last && all[i].in_order && !all[i].sticks)
            all[i].last = latest(&solver, &all[i]);
        all[i].last = all[i].last ? all[i].last : fold_at_end(loop, &all[i]);
    }
}
