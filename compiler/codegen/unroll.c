/*
 * Writes out short loops. A window that an image's border may cut has no fixed length, but a greatest
 * one: all its steps are then written out, and those beyond its end do not count.
 */
#include "compiler/codegen/moves.h"

#include "compiler/codegen/chain.h"
#include "compiler/codegen/lower.h"

#include <math.h>

enum {
    MAX_UNROLLED_WINDOW = 64,
    MAX_CUT_WINDOW = 7,
    MAX_UNROLLED_NODES = 2500
};

/* Whether it is a window of one axis, whose neighbours read the same elements one place further. */
static bool slides(node_ref reduction)
{
    bool found = false;
    FOR_EACH_NODE (load, ir_nodes(reduction->args[1])) {
        unsigned unit_strides = 0;
        if (reduction->args[1]->reduces || load->op != IR_LOAD ||
            !ir_depends(load, reduction->args[0]))
            continue;
        for (unsigned j = 0; j < load->free_count; j++)
            unit_strides += lower_stride(load, load->free[j]) == 1;
        found |= unit_strides > 1;
    }
    return found;
}

/* How many steps the loop makes at most, if those are few enough; else -1. */
static int64_t most_steps(node_ref loop, node_ref extent)
{
    if (extent->op == IR_INTEGER && loop->op == IR_REDUCE) {
        bool is_short = extent->integer <= MAX_UNROLLED_EXTENT ||
                        (extent->integer <= MAX_UNROLLED_WINDOW && slides(loop));
        return is_short ? extent->integer : -1;
    }
    double usual = codegen_estimate(extent);
    if (!(usual <= MAX_CUT_WINDOW) || (ir_is_size(extent) && extent->op != IR_INTEGER) ||
        loop->nesting > 1)
        return -1;
    for (int64_t most = (int64_t)fmax(usual, 1); most <= MAX_CUT_WINDOW && most <= usual + 2;
         most++)
        if (ir_proves(&codegen_of(loop)->facts, NULL, ir_by(IR_LE, extent, most)))
            return most;
    return -1;
}

/* Whether the step of that number is made. */
static node_ref is_made(node_ref extent, int64_t number)
{
    node_ref test = ir_apply(IR_LT, ir_integer(extent->pool, number), extent);
    return test->op != IR_INTEGER && ir_proves(&codegen_of(extent)->facts, NULL, test)
               ? ir_integer(extent->pool, 1)
               : test;
}

/* A part of the loop at one step. One that is not made repeats the first, if that is sure to be. */
static node_ref at_step(node_ref part, node_ref index, node_ref extent, int64_t number)
{
    node_ref made = is_made(extent, number), position = ir_shift(index->args[0], number);
    if (ir_is_integer(made, 1))
        return ir_with(part, index, position);
    if (ir_is_integer(is_made(extent, 0), 1))
        return ir_with(part, index, ir_select(made, position, index->args[0]));
    return codegen_clamp(made, ir_with(part, index, position));
}

static node_ref unroll_reduction(node_ref node, node_ref extent, int64_t steps)
{
    enum ir_op op = (enum ir_op)node->integer;
    node_ref nothing = ir_identity_for(op, node), total = nothing;
    /* The extreme of nothing but NaNs is still the identity. */
    bool needs_start = node->real && (op == IR_MIN || op == IR_MAX) && codegen_of(node)->ir->strict;
    for (int64_t i = 0; i < steps; i++) {
        node_ref term = at_step(node->args[1], node->args[0], extent, i);
        term = ir_select(is_made(extent, i), term, nothing);
        total = i || needs_start ? ir_apply(op, total, term) : term;
    }
    return total;
}

static node_ref unroll_fold(node_ref node, node_ref extent, int64_t steps)
{
    struct ir_fold fold = ir_fold_of(node);
    node_ref states[IR_MAX_STATES], values[IR_MAX_STATES];
    for (unsigned i = 0; i < fold.count; i++) {
        states[i] = ir_state(fold.index, i, ir_working_type(fold.first[i]->type));
        values[i] = fold.first[i];
    }
    for (int64_t step = 0; step < steps; step++) {
        /* The states must outlast the change of index, so stand-ins hold their places. */
        node_ref holder = ir_counter("holder", extent), held[IR_MAX_STATES];
        for (unsigned i = 0; i < fold.count; i++)
            held[i] = ir_state(holder, i, states[i]->type);
        SCOPED(ir_map) hold = ir_map_of(states, held, fold.count);
        SCOPED(ir_map) fill = ir_map_of(held, values, fold.count);
        for (unsigned i = 0; i < fold.count; i++) {
            node_ref next = ir_rewrite(fold.next[i], &hold, NULL, NULL);
            next =
                ir_select(is_made(extent, step), at_step(next, fold.index, extent, step), held[i]);
            values[i] = ir_rewrite(next, &fill, NULL, NULL);
        }
    }
    return values[node->integer];
}

/* LLVM's time doubles with each step of a flag, which only a chain keeps from it. */
static bool needs_a_chain(node_ref node)
{
    struct ir_fold fold = ir_fold_of(node);
    bool needs = !ir_is_integer(fold.goes_on, 1);
    for (unsigned i = 0; i < fold.count; i++)
        needs |= chain_is_flag(fold.next[i], ir_state(fold.index, i, ELEMENT_I64));
    return needs;
}

static node_ref unroll_loop(void *context, node_ref node)
{
    bool *too_much = context;
    if (!ir_is_loop(node) || *too_much || (node->op == IR_FOLD && needs_a_chain(node)))
        return node;
    node_ref extent = ir_apply(IR_SUB, node->args[0]->args[1], node->args[0]->args[0]);
    int64_t steps = most_steps(node, extent);
    if (steps < 0)
        return node;
    node = (node->op == IR_FOLD ? unroll_fold : unroll_reduction)(node, extent, steps);
    SCOPED(ir_list) nodes = ir_nodes(node);
    *too_much = nodes.count > MAX_UNROLLED_NODES;
    return node;
}

bool move_unroll_loops(struct step *step, int64_t unused)
{
    (void)unused;
    bool too_much = false;
    struct step unrolled = *step;
    step_rewrite(&unrolled, NULL, unroll_loop, &too_much);
    if (too_much || step_equal(step, &unrolled))
        return false;
    *step = unrolled;
    return true;
}
