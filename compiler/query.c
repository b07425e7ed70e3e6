/* Small questions about expressions, and shorthands for the algebra. */
#include "compiler/query.h"

#include "kernel/contract.h"

struct ir_list ir_nodes_under(const node_ref *roots, size_t count)
{
    SCOPED(ir_map) seen = {0};
    struct ir_list nodes = {0};
    for (size_t i = 0; i < count; i++)
        ir_collect(roots[i], &seen, &nodes);
    return nodes;
}

struct ir_list ir_kernel_nodes(const struct ir *ir)
{
    struct ir_list all = {0};
    for (size_t i = 0; i < ir->statement_count; i++) {
        FOR_EACH_NODE (node, ir_statement_nodes(&ir->statements[i]))
            ir_list_push(&all, node);
    }
    return all;
}

node_ref ir_identity_for(enum ir_op op, node_ref like)
{
    return ir_identity(like->pool, op, like->type);
}

node_ref ir_by(enum ir_op op, node_ref node, int64_t constant)
{
    return ir_apply(op, node, ir_integer(node->pool, constant));
}

node_ref ir_with(node_ref node, node_ref index, node_ref value)
{
    return ir_substitute(node, &index, &value, 1);
}

node_ref ir_index_up_to(node_ref like, node_ref high)
{
    return ir_index(like->name, like->args[0], high);
}

node_ref ir_rebind(node_ref loop, node_ref index)
{
    node_ref args[IR_MAX_OPERANDS] = {index};
    for (unsigned i = 1; i < loop->count; i++)
        args[i] = ir_with(loop->args[i], loop->args[0], index);
    return ir_rebuild(loop, args);
}

bool ir_reads_state(node_ref node)
{
    if (node->loads && node->free_count)
        FOR_EACH_NODE (part, ir_nodes(node))
            if (part->op == IR_STATE && ir_depends(node, part->args[0]))
                return true;
    return false;
}

static bool is_undivided_in(node_ref node, node_ref index)
{
    if (node == index || !ir_depends(node, index) || ir_is_division(node))
        return node == index;
    for (unsigned i = 0; i < node->count; i++)
        if (is_undivided_in(node->args[i], index))
            return true;
    return false;
}

bool ir_ends_a_fold(struct ir_list nodes, node_ref index)
{
    FOR_EACH_NODE (node, nodes)
        if (node->op == IR_FOLD && !node->args[0]->args[1]->loads &&
            is_undivided_in(node->args[0]->args[1], index))
            return true;
    return false;
}

bool ir_is_positive(node_ref node)
{
    return ir_is_natural(ir_shift(node, -1));
}

bool ir_is_multiple(node_ref node, node_ref of)
{
    return ir_is_integer(ir_apply(IR_MOD, node, of), 0);
}

static bool are_other_fields(node_ref a, node_ref b)
{
    const int most_fields = 16;
    int64_t first, second;
    a = ir_split_constant(a, &first);
    b = ir_split_constant(b, &second);
    for (int fields = 2; first != second && fields <= most_fields; fields++) {
        node_ref length = ir_integer(a->pool, fields);
        if (ir_apply_integer(IR_SUB, first, second) % fields && ir_is_multiple(a, length) &&
            ir_is_multiple(b, length))
            return true;
    }
    return false;
}

/* The least or the most that an offset is, as a size; or NULL. */
static node_ref corner_of(node_ref offset, bool is_last)
{
    while (!offset->loads && offset->free_count) {
        node_ref index = offset->free[offset->free_count - 1], stride = ir_stride(offset, index);
        if (!stride || !ir_is_natural(stride) || ir_is_integer(stride, 0))
            return NULL;
        offset = ir_with(offset, index, is_last ? ir_shift(index->args[1], -1) : index->args[0]);
    }
    return ir_is_size(offset) ? offset : NULL;
}

static bool ends_before(const struct ir_facts *facts, node_ref a, node_ref b)
{
    node_ref start = corner_of(b, false), end = start ? corner_of(a, true) : NULL;
    return end && !ir_is_integer(start, 0) && ir_proves(facts, NULL, ir_binary(IR_LT, end, start));
}

/* The product of a term's factors that are sizes. */
static node_ref scale_of(node_ref term)
{
    if (term->op == IR_MUL && !ir_is_size(term))
        return ir_apply(IR_MUL, scale_of(term->args[0]), scale_of(term->args[1]));
    return ir_is_size(term) ? term : ir_integer(term->pool, 1);
}

/* The terms of a sum that are not whole rows of that length. */
static node_ref within_row(node_ref sum, node_ref length)
{
    if (sum->op == IR_ADD || sum->op == IR_SUB)
        return ir_apply(sum->op, within_row(sum->args[0], length),
                        within_row(sum->args[1], length));
    return ir_is_multiple(scale_of(sum), length) ? ir_integer(sum->pool, 0) : sum;
}

/* Whether, in rows as long as the scale of some term of `sum`, a's columns come before b's. */
static bool are_other_columns(const struct ir_facts *facts, node_ref sum, node_ref a, node_ref b)
{
    if (sum->op == IR_ADD || sum->op == IR_SUB)
        return are_other_columns(facts, sum->args[0], a, b) ||
               are_other_columns(facts, sum->args[1], a, b);
    node_ref length = scale_of(sum);
    if (length == sum || ir_is_integer(length, 1) || !ir_is_positive(length))
        return false;
    a = within_row(a, length);
    b = within_row(b, length);
    return ends_before(facts, a, b) && ends_before(facts, b, ir_apply(IR_ADD, a, length));
}

bool ir_never_meet(const struct ir_facts *facts, node_ref a, node_ref b)
{
    return a != b &&
           (are_other_fields(a, b) || ends_before(facts, a, b) || ends_before(facts, b, a) ||
            are_other_columns(facts, a, a, b) || are_other_columns(facts, a, b, a));
}

node_ref ir_without_data(node_ref sum)
{
    if (sum->loads && (sum->op == IR_ADD || sum->op == IR_SUB))
        return ir_apply(sum->op, ir_without_data(sum->args[0]), ir_without_data(sum->args[1]));
    return sum->loads ? ir_integer(sum->pool, 0) : sum;
}

bool ir_is_division(node_ref node)
{
    return (node->op == IR_DIV || node->op == IR_MOD) && !node->real;
}

bool ir_is_call(node_ref node, const char *function)
{
    return node->op == IR_CALL && node->integer == ir_function_find(function);
}

bool ir_is_reduction(node_ref node, enum ir_op op)
{
    return node->op == IR_REDUCE && node->integer == op;
}

bool contract_is_aliased(const struct contract *contract, size_t parameter)
{
    for (size_t i = 0; i < contract->signature->count; i++)
        if (contract_may_alias(contract, i, parameter))
            return true;
    return false;
}
