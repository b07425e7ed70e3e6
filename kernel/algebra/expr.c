/* The values and bounds of formulas, as C would compute them. */
#include "kernel/algebra/expr.h"

#include "kernel/signature.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct value value_of_int(int64_t number)
{
    return (struct value){number, (double)number};
}

struct value value_of_float(double number)
{
    return (struct value){element_load_int(ELEMENT_F64, &number), number};
}

void format_real(double number, struct buf *out)
{
    char text[40];
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    buf_printf(out, "%s%s", text, strpbrk(text, ".en") ? "" : ".0");
}

bool expr_evaluate(const struct expr *expr, const struct value *values, struct value *value)
{
    if (!expr->count) {
        *value = expr->op == IR_SCALAR ? values[expr->variable] : expr->value;
        return true;
    }
    struct value a, b = {0};
    if (!expr_evaluate(expr->args[0], values, &a))
        return false;
    if (expr->op == IR_SELECT)
        return expr_evaluate(expr->args[a.f != 0 ? 1 : 2], values, value);
    if (expr->op == IR_CAST) {
        *value = expr->is_float ? value_of_float(a.f) : value_of_int(a.i);
        return true;
    }
    bool is_decided = expr->op == (a.f != 0 ? IR_OR : IR_AND);
    if (expr->count > 1 && !is_decided && !expr_evaluate(expr->args[1], values, &b))
        return false;
    if (expr->args[0]->is_float || expr->args[expr->count - 1]->is_float) {
        *value = value_of_float(operator_on_reals(expr->op, a.f, b.f));
        return isfinite(value->f);
    }
    bool is_defined = operator_on_integers(expr->op, a.i, b.i, &value->i);
    *value = value_of_int(value->i);
    return is_defined;
}

/* For operators that are monotonic in each operand. */
static struct interval corners(enum ir_op op, struct interval a, struct interval b)
{
    double w = operator_on_reals(op, a.low, b.low), x = operator_on_reals(op, a.low, b.high);
    double y = operator_on_reals(op, a.high, b.low), z = operator_on_reals(op, a.high, b.high);
    return (struct interval){fmin(fmin(w, x), fmin(y, z)), fmax(fmax(w, x), fmax(y, z))};
}

static struct interval truth(struct interval a)
{
    return (struct interval){a.low > 0 || a.high < 0, a.low != 0 || a.high != 0};
}

/* `b` is the last operand. */
static struct interval operator_bounds(const struct expr *expr, struct interval a,
                                       struct interval b)
{
    struct interval power = {exp2(b.low), exp2(b.high)};
    switch (expr->op) {
    case IR_CAST:
        return a;
    case IR_COMPLEMENT:
        return (struct interval){-a.high - 1, -a.low - 1};
    case IR_NOT:
    case IR_AND:
    case IR_OR:
        return corners(expr->op, truth(a), truth(b));
    case IR_EQ:
    case IR_NE:
        return corners(expr->op, truth(corners(IR_SUB, a, b)), (struct interval){0, 0});
    case IR_DIV: {
        double most = expr->is_float ? INFINITY : fmax(fabs(a.low), fabs(a.high));
        return truth(b).low ? corners(IR_DIV, a, b) : (struct interval){-most, most};
    }
    case IR_MOD: {
        double most = fmax(fabs(b.low), fabs(b.high)) - 1;
        return (struct interval){a.low < 0 ? -most : 0, a.high > 0 ? most : 0};
    }
    case IR_SHL:
        return corners(IR_MUL, a, power);
    case IR_SHR:
        a = corners(IR_DIV, a, power);
        return (struct interval){floor(a.low), floor(a.high)};
    case IR_BIT_OR:
    case IR_BIT_XOR:
    case IR_BIT_AND:
        return a.low < 0 || b.low < 0 ? (struct interval){-0x1p63, 0x1p63}
                                      : (struct interval){0, a.high + b.high};
    default:
        return corners(expr->op, a, b);
    }
}

struct interval expr_bounds(const struct expr *expr, const struct interval *bounds)
{
    if (expr->op == IR_SCALAR)
        return bounds[expr->variable];
    if (!expr->count)
        return (struct interval){expr->value.f, expr->value.f};
    struct interval a = expr_bounds(expr->args[expr->op == IR_SELECT], bounds);
    struct interval b = expr->count > 1 ? expr_bounds(expr->args[expr->count - 1], bounds) : a;
    a = expr->op == IR_SELECT ? (struct interval){fmin(a.low, b.low), fmax(a.high, b.high)}
                              : operator_bounds(expr, a, b);
    return expr->is_float ? a : (struct interval){trunc(a.low), trunc(a.high)};
}
