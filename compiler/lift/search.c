/*
 * A wave searches a row in chunks, and leaves at the first in which a vote finds a match. That is the
 * chunk of the first element that matches. One thread can find that alone, and reads no more than the wave.
 */
#include "compiler/lift/internal.h"

/* The sum of the votes that must be 0 for the loop to go on; or NULL. */
static node_ref votes_against(node_ref stays)
{
    if (stays->op != IR_EQ || stays->args[0]->real || !ir_is_integer(stays->args[1], 0))
        return NULL;
    node_ref count = stays->args[0];
    count = ir_is_reduction(count, IR_BIT_OR) ? lift_count_votes(count, 64) : count;
    if (count && count->op == IR_SELECT && ir_is_integer(count->args[2], 0) &&
        ir_is_reduction(count->args[1], IR_ADD))
        count = ir_reduce(IR_ADD, count->args[1]->args[0],
                          lift_select(count->args[0], count->args[1]->args[1], count->args[2]));
    return count && ir_is_reduction(count, IR_ADD) && count->args[0]->args[1]->op == IR_INTEGER &&
                   count->args[0]->args[1]->integer > 0
               ? count
               : NULL;
}

/* Where a term is 1, if it is otherwise 0; or NULL. */
static node_ref vote_of(node_ref term)
{
    if (term->op != IR_SELECT || !ir_is_integer(term->args[2], 0))
        return operator_gives_truth(term->op) || ir_is_integer(term, 1) ? term : NULL;
    node_ref inner = vote_of(term->args[1]);
    return inner ? lift_and(term->args[0], inner) : NULL;
}

/* The position of the first match, or -1; NULL unless a test of each element ends the row. */
static node_ref first_match(const struct carrying *loop, node_ref lane, node_ref vote)
{
    struct lifter *lifter = lifter_of(lane);
    node_ref within = NULL, width = lane->args[1];
    FOR_EACH_NODE (part, lift_conjuncts(vote))
        if (ir_depends(part, lane) && lift_is_stricter(part, loop->guard))
            within = part;
    if (!within)
        return NULL;
    node_ref open = lift_index(lift_integer(lifter, IR_UNBOUNDED));
    node_ref from[] = {loop->index, lane};
    node_ref to[] = {lift_binary(IR_DIV, open, width), lift_binary(IR_MOD, open, width)};
    node_ref length = lift_upper_limit(lift_replace(within, from, to, 2), open);
    if (!length || ir_depends(length, open))
        return NULL;
    vote = lift_replace(lift_assume(vote, lift_and(loop->guard, within)), from, to, 2);
    struct ir_fold fold = {lift_index(length), .count = 1, .first = {lift_integer(lifter, -1)}};
    node_ref at = ir_state(fold.index, 0, ELEMENT_I64);
    fold.goes_on = ir_binary(IR_LT, at, lifter->zero);
    fold.next[0] = ir_select(lift_with(vote, open, fold.index), fold.index, at);
    return ir_fold(&fold, 0);
}

void search_solve(const struct carrying *loop)
{
    struct lifter *lifter = lifter_of(loop->index);
    node_ref alive = lift_truth(loop->alive->symbol);
    node_ref stays = lift_assume(loop->alive->in_order, alive);
    bool suits = ir_is_integer(loop->index->args[1], IR_UNBOUNDED) &&
                 !lift_uses_symbol(stays, loop->first_symbol);
    node_ref votes = suits ? votes_against(stays) : NULL;
    node_ref vote = votes ? vote_of(votes->args[1]) : NULL;
    node_ref at = vote ? first_match(loop, votes->args[0], vote) : NULL;
    for (struct carried *one = loop->all; at && one < loop->all + loop->count; one++) {
        node_ref next = one->in_order && !one->last ? lift_assume(one->in_order, alive) : NULL;
        if (!next || lift_assume(next, stays) != one->symbol)
            continue;
        next = lift_assume(next, lift_not(stays));
        node_ref chunk = lift_binary(IR_DIV, at, votes->args[0]->args[1]);
        if (!lift_uses_symbol(next, loop->first_symbol))
            one->last = lift_select(ir_binary(IR_LE, lifter->zero, at),
                                    lift_with(next, loop->index, chunk), one->first);
    }
}
