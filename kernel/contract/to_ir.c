/* A contract's formulas as expressions of the IR. */
#include "kernel/contract/internal.h"
#include "kernel/ir/node.h"

const struct ir_node *contract_to_ir(const struct expr *expr, struct ir_pool *pool,
                                     const struct ir_node *const *variables)
{
    static const enum ir_op binary[] = {
        [OP_OR] = IR_OR,           [OP_AND] = IR_AND,         [OP_BIT_OR] = IR_BIT_OR,
        [OP_BIT_XOR] = IR_BIT_XOR, [OP_BIT_AND] = IR_BIT_AND, [OP_EQ] = IR_EQ,
        [OP_NE] = IR_NE,           [OP_LE] = IR_LE,           [OP_GE] = IR_LE,
        [OP_LT] = IR_LT,           [OP_GT] = IR_LT,           [OP_SHL] = IR_SHL,
        [OP_SHR] = IR_SHR,         [OP_ADD] = IR_ADD,         [OP_SUB] = IR_SUB,
        [OP_MUL] = IR_MUL,         [OP_DIV] = IR_DIV,         [OP_MOD] = IR_MOD,
        [OP_MIN] = IR_MIN,         [OP_MAX] = IR_MAX,
    };
    if (expr->op == OP_LITERAL)
        return expr->is_float ? ir_number(pool, expr->value.f) : ir_integer(pool, expr->value.i);
    if (expr->op == OP_VARIABLE)
        return variables[expr->variable];
    const struct ir_node *a = contract_to_ir(expr->a, pool, variables);
    const struct ir_node *b = expr->b ? contract_to_ir(expr->b, pool, variables) : a;
    const struct ir_node *c = expr->c ? contract_to_ir(expr->c, pool, variables) : a;
    if (!a || !b || !c)
        return NULL;
    switch (expr->op) {
    case OP_NEGATE:
        return ir_unary(pool, IR_NEG, a);
    case OP_NOT:
        return ir_unary(pool, IR_NOT, a);
    case OP_COMPLEMENT:
        return ir_binary(pool, IR_SUB, ir_integer(pool, -1), a);
    case OP_TO_INT:
        return ir_cast(pool, ELEMENT_I64, a);
    case OP_TO_FLOAT:
        return ir_to_real(pool, a);
    case OP_CHOOSE:
        return ir_select(pool, a, b, c);
    case OP_GE:
    case OP_GT:
        return ir_binary(pool, binary[expr->op], b, a);
    default:
        return ir_binary(pool, binary[expr->op], a, b);
    }
}
