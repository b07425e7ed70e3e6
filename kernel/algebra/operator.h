/* The operators that contracts and the IR share. operator.def has a row for each. */
#ifndef GAIA_KERNEL_ALGEBRA_OPERATOR_H
#define GAIA_KERNEL_ALGEBRA_OPERATOR_H

#include <stdbool.h>
#include <stdint.h>

enum ir_op {
    IR_INTEGER,
    IR_NUMBER, /* a real */
    IR_SCALAR, /* n */
    IR_INDEX,  /* a name that runs over a range */
    IR_LOAD,   /* x[i, j] */
    IR_STATE,  /* what a fold carries */
    IR_REDUCE, /* sum(i < n: body) */
    IR_FOLD,   /* fold(i < n, s(first, next): s) */
    IR_CAST,
    IR_CALL,   /* f(a, b) */
    IR_OPAQUE, /* a call that only the device can make */
    IR_SELECT, /* a ? b : c */
#define OPERATOR(name, ...) name,
#include "kernel/algebra/operator.def"
#undef OPERATOR
    IR_OP_COUNT
};

/* Precedences, as in C; a higher one binds tighter. */
enum {
    BINDS_CHOICE = 0,
    BINDS_ORDER = 7,
    BINDS_UNARY = 11,
    BINDS_CALL = 12
};

enum operator_kind {
    OPERATOR_ARITHMETIC,
    OPERATOR_BITWISE,    /* of integers alone */
    OPERATOR_COMPARISON, /* gives 0 or 1 */
    OPERATOR_LOGICAL,    /* the same, and asks only whether its operands are 0 */
};

struct operator_info {
    const char *text;
    unsigned operands;
    int precedence;
    enum operator_kind kind;
};

/* From IR_SELECT on; the rows before it are zeros. */
extern const struct operator_info op_table[IR_OP_COUNT];

/* The operator that is written so and takes that many operands, or else IR_INTEGER. */
enum ir_op operator_find(const char *text, unsigned operands);
bool operator_gives_truth(enum ir_op op);
/* False where C gives no value; `result` has then wrapped, or is 0 after a division by zero. */
bool operator_on_integers(enum ir_op op, int64_t a, int64_t b, int64_t *result);
double operator_on_reals(enum ir_op op, double a, double b);

#endif
