/*
 * A reduction whose terms count only between two values of its index need walk no further than those.
 * Nor need an index along which a step stores only up to some value.
 */
#include "compiler/codegen/schedule.h"

enum {
    LEAST_TIGHTENED = 8
};

struct range {
    node_ref index, low, high;
    node_ref reduction; /* or NULL */
    struct ir_map met;  /* the tests that hold all along the range, each to 1 */
};

/* What must hold for a term of a nest of reductions to count; or NULL. */
static node_ref guard_of(node_ref reduction)
{
    enum ir_op op = (enum ir_op)reduction->integer;
    node_ref term = reduction->args[1];
    while (ir_is_reduction(term, op))
        term = term->args[1];
    if (term->op == IR_AND && (op == IR_ADD || op == IR_BIT_OR))
        return term;
    return term->op == IR_SELECT && term->args[2] == ir_identity_for(op, term) ? term->args[0]
                                                                               : NULL;
}

/* The first value of the index at which `rising` is `limit + more` or above; else its end. The limit
 * may be any data, so it is clamped before any arithmetic. */
static node_ref first_reaching(node_ref rising, node_ref index, node_ref limit, int more)
{
    node_ref start = ir_with(rising, index, index->args[0]), step = ir_stride(rising, index);
    node_ref end = ir_with(rising, index, index->args[1]);
    limit = ir_apply(IR_MIN, ir_apply(IR_MAX, limit, ir_shift(start, -more)), ir_shift(end, -more));
    node_ref gap = ir_shift(ir_apply(IR_SUB, limit, start), more);
    return ir_apply(IR_DIV, ir_shift(ir_apply(IR_ADD, gap, step), -1), step);
}

static void meet(struct range *range, node_ref test)
{
    node_ref index = range->index;
    if (test->op == IR_AND) {
        meet(range, test->args[0]);
        meet(range, test->args[1]);
    }
    if ((test->op != IR_LT && test->op != IR_LE && test->op != IR_EQ) || test->args[0]->real)
        return;
    for (unsigned i = 0; range->reduction && i < test->free_count; i++)
        if (test->free[i] != index && !ir_depends(range->reduction, test->free[i]))
            return;
    bool is_left = ir_depends(test->args[0], index), is_strict = test->op == IR_LT;
    node_ref rising = test->args[!is_left], limit = test->args[is_left];
    node_ref step = rising->loads ? NULL : ir_stride(rising, index);
    if (!step || !ir_is_size(step) || !ir_is_positive(step) || ir_depends(limit, index) ||
        limit->reduces)
        return;
    if (is_left || test->op == IR_EQ)
        range->high =
            ir_apply(IR_MIN, range->high, first_reaching(rising, index, limit, !is_strict));
    if (!is_left || test->op == IR_EQ)
        range->low = ir_apply(IR_MAX, range->low, first_reaching(rising, index, limit, is_strict));
    ir_map_put(&range->met, test, ir_integer(test->pool, 1));
}

/* The first value that passed the tests, as at which a loop breaks, is now the start of the range. */
static node_ref reduce(enum ir_op op, node_ref index, node_ref body)
{
    if (op != IR_MIN || body != index)
        return ir_reduce(op, index, body);
    return ir_select(ir_apply(IR_LT, index->args[0], index->args[1]), index->args[0],
                     ir_identity_for(op, body));
}

static node_ref tighten(void *unused, node_ref node)
{
    (void)unused;
    node_ref guard = node->op == IR_REDUCE ? guard_of(node) : NULL;
    if (!guard || !codegen_is_box(node->args[0]) || !ir_is_natural(node->args[0]->args[1]) ||
        codegen_extent(node->args[0]) < LEAST_TIGHTENED)
        return node;
    node_ref old = node->args[0];
    struct range range = {old, old->args[0], old->args[1], node};
    meet(&range, guard);
    if (range.met.count) {
        node_ref own = ir_index(old->name, range.low, range.high);
        node_ref body = ir_with(ir_rewrite(node->args[1], &range.met, NULL, NULL), old, own);
        node = reduce((enum ir_op)node->integer, own, codegen_clamp_if_empty(own, body));
    }
    ir_map_release(&range.met);
    return node;
}

bool move_tighten_ranges(struct step *step, int64_t unused)
{
    (void)unused;
    struct step before = *step;
    if (codegen_of(step)->ir->strict)
        step_rewrite(step, NULL, tighten, NULL);
    return !step_equal(step, &before);
}

/* Where all its stores are made only up to a value of the index that data give, a step with that index
 * as a ragged one. The stores keep their conditions, and so are safe even where its range is empty. */
static bool make_ragged(struct step *step, node_ref old)
{
    node_ref high = NULL;
    for (unsigned i = 0; i < step->store_count; i++) {
        struct range own = {old, old->args[0], old->args[1]};
        if (step->stores[i].condition)
            meet(&own, step->stores[i].condition);
        ir_map_release(&own.met);
        if (!own.high->loads || (high && own.high != high))
            return false;
        high = own.high;
    }
    node_ref own = ir_counter(old->name, high);
    step_drop_index(step, old);
    step_substitute(step, &old, &own, 1);
    step->inner[step->inner_count++] = own;
    step_rename(step);
    return true;
}

void offer_ragged(struct offers *offers, const struct step *step)
{
    if (!offers->codegen->ir->strict || offers->has_hazard || step->inner_count ||
        step->total_blocks)
        return;
    for (unsigned i = 0; i < step->index_count; i++) {
        struct step ragged = *step;
        if (!ir_is_positive(step->indices[i]->args[1]) ||
            codegen_extent(step->indices[i]) < LEAST_TIGHTENED ||
            !make_ragged(&ragged, step->indices[i]))
            continue;
        const struct launch *launch = schedule_stages(offers->codegen, &ragged, 1);
        if (launch)
            offers_add(offers, launch);
    }
}
