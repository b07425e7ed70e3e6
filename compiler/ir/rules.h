/* The rules that simplify expressions. Each is a row of the table in rules.c. */
#ifndef GAIA_COMPILER_IR_RULES_H
#define GAIA_COMPILER_IR_RULES_H

#include "compiler/ir/node.h"

/* Its texts are expressions in which a letter stands for any node, and 1 for 1.0 too. */
struct ir_rule {
    const char *from, *to;
    /* With none, every constructor applies the rule. Otherwise it is part of the normal form of
     * integers, where bounds prove this: comparisons with < or <=, joined by &&; or "1". */
    const char *when;
    enum {
        IR_RULE_ANY,
        IR_RULE_INTEGERS,
        IR_RULE_REALS
    } only;
    const char *inexact; /* how the result may differ, or NULL if it never does */
};

/* It ends with a NULL `from`. */
extern const struct ir_rule ir_rules[];

/* What the first rule that fits makes of an operation like `head` on `args`, or NULL. */
node_ref ir_apply_rules(struct ir_pool *pool, node_ref head, const node_ref *args, bool by_bounds);

#endif
