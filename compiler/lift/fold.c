/* What a loop carries that has no closed form becomes a fold, which keeps the loop's order. */
#include "compiler/lift/internal.h"

static bool add_state(const struct carrying *loop, const struct carried *carried,
                      const struct carried **states, unsigned *count)
{
    for (unsigned i = 0; i < *count; i++)
        if (states[i] == carried)
            return true;
    if (!carried->in_order || *count == IR_MAX_STATES)
        return false;
    states[(*count)++] = carried;
    SCOPED(ir_list) nodes = ir_nodes(carried->in_order);
    for (const struct carried *other = loop->all; other < loop->all + loop->count; other++)
        if (ir_list_contains(&nodes, other->symbol) && !add_state(loop, other, states, count))
            return false;
    return true;
}

node_ref fold_length(const struct carrying *loop, node_ref *rest)
{
    node_ref length = loop->index->args[1];
    *rest = lifter_of(length)->one;
    FOR_EACH_NODE (guard, lift_conjuncts(loop->guard)) {
        node_ref limit = lift_any_upper_limit(guard, loop->index);
        if (!limit)
            *rest = lift_and(*rest, guard);
        else
            length =
                ir_is_integer(length, IR_UNBOUNDED) ? limit : lift_binary(IR_MIN, length, limit);
    }
    return length;
}

/* The value that it has after `steps` iterations, or after all if that is NULL. */
static node_ref fold_of(const struct carrying *loop, const struct carried *carried, node_ref steps)
{
    struct lifter *lifter = lifter_of(loop->index);
    const struct carried *states[IR_MAX_STATES];
    struct ir_fold fold = {0};
    if (!add_state(loop, carried, states, &fold.count) ||
        (loop->alive && !add_state(loop, loop->alive, states, &fold.count)))
        return lift_unknown_because(
            carried->symbol,
            fold.count == IR_MAX_STATES
                ? "this loop carries too many values that depend on each other; fewer would lift"
                : "this loop carries a value in memory that other threads or other writes may "
                  "reach; a local variable would lift");
    node_ref length = fold_length(loop, &fold.goes_on), from[1 + IR_MAX_STATES] = {loop->index},
             to[1 + IR_MAX_STATES];
    to[0] = fold.index = lift_index(steps ? steps : length);
    if (steps && ir_is_size(length) && !ir_is_integer(length, IR_UNBOUNDED)) {
        ir_list_push(&lifter->scans, fold.index);
        ir_list_push(&lifter->scans, length);
    }
    for (unsigned i = 0; i < fold.count; i++) {
        node_ref symbol = from[i + 1] = states[i]->symbol,
                 first = exchange_settle(states[i]->first);
        to[i + 1] = ir_state(fold.index, i, symbol->type);
        fold.first[i] = lift_is_undefined(first) ? ir_identity_for(IR_ADD, symbol)
                                                 : ir_convert(symbol->type, first);
    }
    for (unsigned i = 0; i < fold.count; i++)
        fold.next[i] = lift_replace(states[i]->in_order, from, to, fold.count + 1);
    fold.goes_on = steps ? lifter->one : fold.goes_on;
    if (loop->alive)
        fold.goes_on = lift_and(lift_truth(loop->alive->symbol), fold.goes_on);
    fold.goes_on = lift_replace(fold.goes_on, from, to, fold.count + 1);
    return ir_fold(&fold, 0);
}

node_ref fold_at_end(const struct carrying *loop, const struct carried *carried)
{
    return fold_of(loop, carried, NULL);
}

/* Where only the data end a loop, it is run once just to learn its length. */
static node_ref count_iterations(const struct carrying *loop)
{
    struct lifter *lifter = lifter_of(loop->index);
    node_ref count = lift_unknown(lifter, ELEMENT_I64);
    return fold_at_end(loop,
                       &(struct carried){count, lifter->zero, .in_order = ir_shift(count, 1)});
}

/* One that keeps nothing but the last iteration's value needs no fold. */
static node_ref running_value(const struct carrying *loop, const struct carried *carried)
{
    node_ref index = loop->index, next = carried->in_order, unused;
    if (carried == loop->alive && ir_is_integer(fold_length(loop, &unused), IR_UNBOUNDED))
        return ir_binary(IR_LT, index, count_iterations(loop));
    if (!next || lift_uses_symbol(next, loop->first_symbol))
        return fold_of(loop, carried, index);
    return lift_select(lift_truth(index), lift_with(next, index, ir_shift(index, -1)),
                       carried->first);
}

node_ref fold_as_it_runs(const struct carrying *loop, node_ref node)
{
    for (const struct carried *carried = loop->all; carried < loop->all + loop->count; carried++)
        node = carried->cache ? lift_with(node, carried->cache, carried->cached) : node;
    if (!lift_uses_symbol(node, loop->first_symbol))
        return node;
    SCOPED(ir_list) nodes = ir_nodes(node), from = {0}, to = {0};
    for (struct carried *carried = loop->all; carried < loop->all + loop->count; carried++) {
        if (!ir_list_contains(&nodes, carried->symbol))
            continue;
        carried->running = carried->running ? carried->running : running_value(loop, carried);
        ir_list_push(&from, carried->symbol);
        ir_list_push(&to, carried->running);
    }
    return lift_replace(node, from.items, to.items, from.count);
}

node_ref fold_most_steps(node_ref fold)
{
    const struct ir_list *scans = &lifter_of(fold)->scans;
    for (size_t i = 0; i < scans->count; i += 2)
        if (scans->items[i]->integer == fold->args[0]->integer)
            return scans->items[i + 1];
    return NULL;
}
