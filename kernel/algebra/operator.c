#include "kernel/algebra/operator.h"

#include "base/text.h"

#include <math.h>

#define WIDE(number) ((__int128)(number))

const struct operator_info op_table[IR_OP_COUNT] = {
    [IR_SELECT] = {"?", 3, BINDS_CHOICE},
#define OPERATOR(name, text, operands, precedence, kind, ...) \
    [name] = {text, operands, precedence, OPERATOR_##kind},
#include "kernel/algebra/operator.def"
#undef OPERATOR
};

enum ir_op operator_find(const char *text, unsigned operands)
{
    for (enum ir_op op = IR_NEG; op < IR_OP_COUNT; op++)
        if (op_table[op].operands == operands && text_equal(op_table[op].text, text))
            return op;
    return IR_INTEGER;
}

bool operator_gives_truth(enum ir_op op)
{
    return op_table[op].kind >= OPERATOR_COMPARISON;
}

bool operator_on_integers(enum ir_op op, int64_t a, int64_t b, int64_t *result)
{
    switch (op) {
#define OPERATOR(name, text, operands, precedence, kind, defined, on_integers, on_reals) \
    case name:                                                                           \
        return !__builtin_add_overflow(WIDE(on_integers), 0, result) && (defined);
#include "kernel/algebra/operator.def"
#undef OPERATOR
    default:
        BUG("%d is no operator", op);
    }
}

double operator_on_reals(enum ir_op op, double a, double b)
{
    switch (op) {
#define OPERATOR(name, text, operands, precedence, kind, defined, on_integers, on_reals) \
    case name:                                                                           \
        return on_reals;
#include "kernel/algebra/operator.def"
#undef OPERATOR
    default:
        BUG("%d is no operator", op);
    }
}
