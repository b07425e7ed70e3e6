#include "compiler/ir/from_contract.h"

#include "kernel/contract/internal.h"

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
        return expr->is_float ? ir_convert(pool, ELEMENT_F64, ir_number(pool, expr->value.f))
                              : ir_integer(pool, expr->value.i);
    if (expr->op == OP_VARIABLE) {
        const struct ir_node *value = variables[expr->variable];
        return value && value->real ? ir_cast(pool, ELEMENT_F64, value) : value;
    }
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
        return ir_convert(pool, ELEMENT_F64, a);
    case OP_CHOOSE:
        return ir_select(pool, a, b, c);
    case OP_GE:
    case OP_GT:
        return ir_binary(pool, binary[expr->op], b, a);
    default:
        return ir_binary(pool, binary[expr->op], a, b);
    }
}

static void add_domain(const struct variable *variable, const struct ir_node *value,
                       struct ir_pool *pool, const struct ir_node *const *variables,
                       struct ir_facts *facts)
{
    bool is_range = variable->domain == DOMAIN_RANGE;
    if (!is_range && (variable->domain != DOMAIN_VALUES || variable->value_count > 1))
        return;
    const struct expr *ends[] = {is_range ? variable->low : variable->values[0],
                                 is_range ? variable->high : variable->values[0]};
    const struct ir_node *low = contract_to_ir(ends[0], pool, variables),
                         *high = contract_to_ir(ends[1], pool, variables);
    const struct ir_node *step =
        is_range && variable->step ? contract_to_ir(variable->step, pool, variables) : NULL;
    /* The guard tests a domain only as a whole. */
    if (!low || !high || (is_range && variable->step && !step))
        return;
    ir_facts_add(facts, pool, ir_binary(pool, IR_LE, low, value));
    ir_facts_add(facts, pool, ir_binary(pool, IR_LE, value, high));
    if (step)
        ir_facts_add(facts, pool,
                     ir_binary(pool, IR_EQ,
                               ir_binary(pool, IR_MOD, ir_binary(pool, IR_SUB, value, low), step),
                               ir_integer(pool, 0)));
}

void contract_to_facts(const struct contract *contract, struct ir_pool *pool,
                       const struct ir_node *const *variables, struct ir_facts *facts)
{
    for (size_t i = 0; i < contract->variable_count; i++)
        if (variables[i] && !variables[i]->real)
            add_domain(&contract->variables[i], variables[i], pool, variables, facts);
    for (int axis = CONTRACT_GRID_X; axis <= CONTRACT_GRID_Z; axis++) {
        const struct ir_node *blocks = variables[axis],
                             *threads = variables[CONTRACT_BLOCK_X + axis];
        if (blocks && threads && contract->variables[axis].domain == DOMAIN_ANY)
            ir_facts_add(facts, pool,
                         ir_binary(pool, IR_LE, ir_binary(pool, IR_MUL, blocks, threads),
                                   ir_integer(pool, CONTRACT_ANY_THREADS)));
    }
    for (size_t i = 0; i < contract->condition_count; i++) {
        const struct ir_node *condition = contract_to_ir(contract->conditions[i], pool, variables);
        if (condition)
            ir_facts_add(facts, pool, condition);
    }
}
