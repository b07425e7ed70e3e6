/* A contract's formulas as expressions of the IR. */
#ifndef GAIA_COMPILER_IR_FROM_CONTRACT_H
#define GAIA_COMPILER_IR_FROM_CONTRACT_H

#include "compiler/ir/prove.h"
#include "kernel/contract.h"

/* A formula in the IR, given each variable's node. NULL if it uses a variable that has none. */
node_ref contract_to_ir(const struct expr *expr, struct ir_pool *pool, const node_ref *variables);

/* Adds what the domains and conditions say of the variables that have nodes. */
void contract_to_facts(const struct contract *contract, struct ir_pool *pool,
                       const node_ref *variables, struct ir_facts *facts);

#endif
