/* The rules that every pass must leave the IR in. */
#include "compiler/ir/ir.h"

#include <stdlib.h>

static bool operands_are(node_ref node, unsigned first, enum element type)
{
    for (unsigned i = first; i < node->count; i++)
        if (ir_working_type(node->args[i]->type) != type)
            return false;
    return true;
}

static bool is_well_typed(node_ref node)
{
    switch (node->op) {
    case IR_SCALAR:
    case IR_LOAD:
        return node->type == node->tensor->type && node->count == node->tensor->rank &&
               operands_are(node, 0, ELEMENT_I64);
    case IR_INTEGER:
    case IR_NUMBER:
    case IR_CAST:
    case IR_OPAQUE:
        return true;
    case IR_STATE:
    case IR_FOLD:
        return node->args[0]->op == IR_INDEX;
    case IR_REDUCE:
        return node->args[0]->op == IR_INDEX && operands_are(node, 1, node->type) &&
               !(node->real && op_table[node->integer].kind == OPERATOR_BITWISE);
    case IR_SELECT:
        return node->args[0]->type == ELEMENT_BOOL && operands_are(node, 1, node->type);
    default:
        break;
    }
    enum operator_kind kind = op_table[node->op].kind;
    enum element operands = ir_working_type(node->args[0]->type);
    bool takes_reals = kind != OPERATOR_BITWISE && kind != OPERATOR_LOGICAL && node->op != IR_MOD;
    return node->type == (operator_gives_truth(node->op) ? ELEMENT_BOOL : operands) &&
           operands_are(node, 0, takes_reals ? operands : ELEMENT_I64);
}

static bool is_bound(const struct ir_statement *statement, node_ref node)
{
    unsigned found = 0;
    for (unsigned i = 0; i < statement->index_count; i++)
        found += ir_depends(node, statement->indices[i]);
    return found == node->free_count;
}

const char *ir_statement_fault(const struct ir_statement *statement)
{
    node_ref target = statement->target, value = statement->value, condition = statement->condition;
    if (!is_bound(statement, target) || !is_bound(statement, value) ||
        (condition && !is_bound(statement, condition)))
        return "an index is not bound";
    if (target->tensor->role == IR_ROLE_TEMPORARY &&
        ir_working_type(target->type) != ir_working_type(value->type))
        return "a temporary has not the type of its value";
    bool typed = is_well_typed(target) && !(condition && condition->real);
    FOR_EACH_NODE (node, ir_statement_nodes(statement))
        typed &= is_well_typed(node);
    return typed ? NULL : "the types of an operation do not agree";
}

const char *ir_fault(const struct ir *ir)
{
    bool *defined = xcalloc(ir->tensor_count + 1, sizeof *defined);
    const char *fault = NULL;
    for (size_t i = 0; i < ir->statement_count && !fault; i++) {
        fault = ir_statement_fault(&ir->statements[i]);
        FOR_EACH_NODE (node, ir_statement_nodes(&ir->statements[i]))
            if (node->op == IR_LOAD && node->tensor->role == IR_ROLE_TEMPORARY &&
                (node->tensor->number >= ir->tensor_count || !defined[node->tensor->number]))
                fault = "a temporary is read before it is defined";
        defined[ir->statements[i].target->tensor->number] = true;
    }
    free(defined);
    return fault;
}
