#include "compiler/ir/from_contract.h"

node_ref contract_to_ir(const struct expr *expr, struct ir_pool *pool, const node_ref *variables)
{
    if (!expr->uses)
        return expr->is_float ? ir_convert(ELEMENT_F64, ir_number(pool, expr->value.f))
                              : ir_integer(pool, expr->value.i);
    if (expr->op == IR_SCALAR) {
        node_ref value = variables[expr->variable];
        return value && value->real ? ir_cast(ELEMENT_F64, value) : value;
    }
    node_ref args[3];
    for (size_t i = 0; i < expr->count; i++)
        if (!(args[i] = contract_to_ir(expr->args[i], pool, variables)))
            return NULL;
    if (expr->op == IR_CAST)
        return ir_convert(expr->is_float ? ELEMENT_F64 : ELEMENT_I64, args[0]);
    return ir_operation(expr->op, args);
}

static void add_domain(const struct variable *variable, node_ref value, const node_ref *variables,
                       struct ir_facts *facts)
{
    struct ir_pool *pool = value->pool;
    bool is_range = variable->domain == DOMAIN_RANGE;
    if (!is_range && (variable->domain != DOMAIN_VALUES || variable->value_count > 1))
        return;
    const struct expr *ends[] = {is_range ? variable->low : variable->values[0],
                                 is_range ? variable->high : variable->values[0]};
    node_ref low = contract_to_ir(ends[0], pool, variables),
             high = contract_to_ir(ends[1], pool, variables);
    node_ref step =
        is_range && variable->step ? contract_to_ir(variable->step, pool, variables) : NULL;
    /* The guard tests a domain only as a whole. */
    if (!low || !high || (is_range && variable->step && !step))
        return;
    ir_facts_add(facts, pool, ir_binary(IR_LE, low, value));
    ir_facts_add(facts, pool, ir_binary(IR_LE, value, high));
    if (step)
        ir_facts_add(facts, pool,
                     ir_binary(IR_EQ, ir_binary(IR_MOD, ir_binary(IR_SUB, value, low), step),
                               ir_integer(pool, 0)));
}

void contract_to_facts(const struct contract *contract, struct ir_pool *pool,
                       const node_ref *variables, struct ir_facts *facts)
{
    for (size_t i = 0; i < contract->variable_count; i++)
        if (variables[i] && !variables[i]->real)
            add_domain(&contract->variables[i], variables[i], variables, facts);
    for (int axis = CONTRACT_GRID_X; axis <= CONTRACT_GRID_Z; axis++) {
        node_ref blocks = variables[axis], threads = variables[CONTRACT_BLOCK_X + axis];
        if (blocks && threads && contract->variables[axis].domain == DOMAIN_ANY)
            ir_facts_add(facts, pool,
                         ir_binary(IR_LE, ir_binary(IR_MUL, blocks, threads),
                                   ir_integer(pool, CONTRACT_ANY_THREADS)));
    }
    for (size_t i = 0; i < contract->condition_count; i++) {
        node_ref condition = contract_to_ir(contract->conditions[i], pool, variables);
        if (condition)
            ir_facts_add(facts, pool, condition);
    }
}
