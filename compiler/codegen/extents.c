/* How long a range is at the planning shape. Where data decide that, the arrays that it walks tell. */
#include "compiler/codegen/step.h"

#include <math.h>

enum {
    USUAL_ROW = 24,
    MOST_CUT = 1 << 16 /* a greater bound only guards against bad data */
};

/* The parameter whose data end the range; or NULL. */
static const struct ir_tensor *source_of(node_ref index)
{
    size_t parameters = codegen_of(index)->ir->parameter_count;
    node_ref end = index->args[1];
    while (end->loads && end->count && end->op != IR_LOAD && !ir_is_loop(end)) {
        unsigned last = end->count - 1;
        while (last && !end->args[last]->loads)
            last--;
        end = end->args[last];
    }
    return end->op == IR_LOAD && end->tensor->number < parameters ? end->tensor : NULL;
}

double codegen_extent(node_ref index)
{
    const struct codegen *codegen = codegen_of(index);
    double extent = ir_estimate_extent(index, codegen->scalars);
    if (extent < (double)IR_UNBOUNDED)
        return fmax(extent, 1);
    const struct ir_tensor *source = codegen->row_lengths ? source_of(index) : NULL;
    double guess = source ? codegen->row_lengths[source->number] : 0;
    /* Where data may only cut a range short, it is priced whole. */
    node_ref end = index->args[1];
    double whole = end->op == IR_MIN ? codegen_estimate(end->args[end->args[0]->loads]) : 0;
    return guess > 0 ? guess : whole > 0 && whole < MOST_CUT ? whole : USUAL_ROW;
}

node_ref codegen_unguarded(node_ref offset, node_ref *guard)
{
    node_ref all = NULL;
    for (; offset->op == IR_SELECT && ir_is_integer(offset->args[2], 0); offset = offset->args[1])
        all = all ? ir_binary(IR_AND, all, offset->args[0]) : offset->args[0];
    if (guard)
        *guard = all;
    return offset;
}

/* Whether each row has elements of its own along the index, which the access reaches in order. */
static bool runs_along(node_ref access, node_ref index)
{
    if (access->count != 1 && access->tensor->role == IR_ROLE_TEMPORARY)
        return false;
    node_ref offset = codegen_unguarded(ir_simplify(ir_offset(access)), NULL);
    node_ref stride = ir_stride(offset, index);
    bool is_own = index->args[0]->loads;
    for (unsigned i = 0; i < index->args[1]->free_count; i++)
        is_own |= ir_depends(offset, index->args[1]->free[i]);
    return is_own && stride && ir_is_size(stride) && !ir_is_integer(stride, 0);
}

/* Several accesses to one array, as to the coordinates of a point, each take a share of it. */
static double guess_length(const struct ir_list *accesses, node_ref index)
{
    const struct codegen *codegen = codegen_of(index);
    SCOPED(ir_list) along = {0};
    for (size_t i = 0; i < accesses->count; i++)
        if (ir_depends(accesses->items[i], index) && runs_along(accesses->items[i], index))
            ir_list_push(&along, accesses->items[i]);
    double rows = fmax(ir_estimate_count(index->args[1], codegen->scalars, USUAL_ROW), 1);
    double shortest = INFINITY;
    for (size_t i = 0; i < along.count; i++) {
        node_ref access = along.items[i];
        double shares = 0;
        for (size_t j = 0; j < along.count; j++)
            shares += along.items[j]->tensor == access->tensor;
        /* So does each value of another index, as where all of a matrix's rows are cut alike. */
        for (unsigned j = 0; j < access->free_count; j++)
            if (codegen_is_box(access->free[j]) && !ir_depends(index, access->free[j]))
                shares *= codegen_extent(access->free[j]);
        shortest = fmin(shortest, codegen_length(codegen, access->tensor) / shares);
    }
    return fmax(shortest / rows, 1);
}

void codegen_guess_ranges(struct codegen *codegen, const struct steps *steps)
{
    SCOPED(ir_map) seen = {0};
    SCOPED(ir_list) nodes = {0}, accesses = {0};
    for (size_t i = 0; i < steps->count; i++)
        FOR_EACH_NODE (access, step_accesses(steps->items[i]))
            ir_collect(access, &seen, &nodes);
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == IR_LOAD)
            ir_list_push(&accesses, nodes.items[i]);
    double *lengths =
        ir_pool_alloc(codegen->pool, (codegen->ir->parameter_count + 1) * sizeof *lengths);
    for (size_t i = 0; i < nodes.count; i++) {
        node_ref index = nodes.items[i];
        const struct ir_tensor *source = index->op == IR_INDEX ? source_of(index) : NULL;
        double length = source ? guess_length(&accesses, index) : INFINITY;
        if (isfinite(length))
            lengths[source->number] = fmax(lengths[source->number], length);
    }
    codegen->row_lengths = lengths;
}
