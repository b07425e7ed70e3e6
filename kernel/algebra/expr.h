/* An expression as it was written: a formula of a contract, a piece of the IR's text, or a rule. */
#ifndef GAIA_KERNEL_ALGEBRA_EXPR_H
#define GAIA_KERNEL_ALGEBRA_EXPR_H

#include "base/buf.h"
#include "kernel/algebra/operator.h"

/* Both members hold the number, so read whichever suits; `i` is `f` cut towards zero. */
struct value {
    int64_t i;
    double f;
};

struct value value_of_int(int64_t number);
struct value value_of_float(double number);
/* Appends the shortest digits that read back as the same real: "0.1", "2.0" or "inf". */
void format_real(double number, struct buf *out);

struct position {
    const char *file;
    unsigned line, column;
};

/* One bit for each variable. */
__extension__ typedef unsigned __int128 variable_set;
#define VARIABLE_BIT(index) ((variable_set)1 << (index))

/* Never changed once read, so threads may share it. */
struct expr {
    enum ir_op op;
    const char *name;   /* of a scalar, a load, a call or a reduction */
    struct value value; /* of a literal */
    struct expr **args; /* a reduction's are its ranges and then its body */
    size_t count;
    struct position position; /* of its name or its operator */
    bool is_bracketed;
    unsigned weight; /* the number of nodes, were it written out */

    /* The rest is filled only in a contract, where whatever uses no variable is a literal. */
    bool is_float;
    int variable; /* of a scalar */
    variable_set uses;
    const char *text; /* as a person would write it */
    const char *code; /* as C; variable N is vN, a `long long` or a `double` */
};

struct interval {
    double low, high;
};

/* For a contract's formulas, with arrays indexed by variable. Integers have 64 bits. */

/* False on a division by zero or an overflow. */
bool expr_evaluate(const struct expr *expr, const struct value *values, struct value *value);
struct interval expr_bounds(const struct expr *expr, const struct interval *bounds);

#endif
