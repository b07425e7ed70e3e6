/* Formulas: making them, and computing their values and bounds as C would, in 64 bits. */
#include "kernel/contract/internal.h"

#include <math.h>

const struct operator_info operators[OP_VARIABLE + 1] = {
    {"||", 1}, {"&&", 2}, {"|", 3},       {"^", 4},         {"&", 5},    {"==", 6},   {"!=", 6},
    {"<=", 7}, {">=", 7}, {"<", 7},       {">", 7},         {"<<", 8},   {">>", 8},   {"+", 9},
    {"-", 9},  {"*", 10}, {"/", 10},      {"%", 10},        {"min", 12}, {"max", 12}, {"-", 11},
    {"!", 11}, {"~", 11}, {"(long)", 11}, {"(double)", 11}, {"?", 0},    {"", 12},    {"", 12},
};

struct value value_of_int(int64_t number)
{
    return (struct value){number, (double)number};
}

struct value value_of_float(double number)
{
    return (struct value){element_load_int(ELEMENT_F64, &number), number};
}

static struct expr *keep(struct contract *contract, struct expr expr)
{
    return contract_own(contract, xmemdup(&expr, sizeof(expr)));
}

struct expr *expr_literal(struct contract *contract, struct value value, bool is_float)
{
    return keep(contract,
                (struct expr){.op = OP_LITERAL, .is_float = is_float, .value = value, .weight = 1});
}

struct expr *expr_variable(struct contract *contract, int variable)
{
    bool is_float = element_is_float(contract->variables[variable].element);
    return keep(contract, (struct expr){.op = OP_VARIABLE,
                                        .is_float = is_float,
                                        .variable = variable,
                                        .uses = VARIABLE_BIT(variable),
                                        .weight = 1});
}

static bool gives_float(const struct expr *expr)
{
    if (expr->op == OP_CHOOSE)
        return expr->b->is_float || expr->c->is_float;
    if (expr->op >= OP_ADD && expr->op <= OP_NEGATE)
        return expr->a->is_float || (expr->b && expr->b->is_float);
    return expr->op == OP_TO_FLOAT;
}

struct expr *expr_make(struct contract *contract, enum op op, struct expr *a, struct expr *b,
                       struct expr *c)
{
    if ((op == OP_TO_INT && !a->is_float) || (op == OP_TO_FLOAT && a->is_float))
        return a;
    struct expr expr = {.op = op, .a = a, .b = b, .c = c};
    expr.is_float = gives_float(&expr);
    expr.uses = a->uses | (b ? b->uses : 0) | (c ? c->uses : 0);
    expr.weight = 1 + a->weight + (b ? b->weight : 0) + (c ? c->weight : 0);
    struct value value;
    if (!expr.uses && expr_evaluate(&expr, NULL, &value))
        return expr_literal(contract, value, expr.is_float);
    return keep(contract, expr);
}

static bool compare(enum op op, int order)
{
    return (order == 0 && (op == OP_EQ || op == OP_LE || op == OP_GE)) ||
           (order < 0 && (op == OP_NE || op == OP_LE || op == OP_LT)) ||
           (order > 0 && (op == OP_NE || op == OP_GE || op == OP_GT));
}

static bool apply_to_ints(enum op op, int64_t a, int64_t b, int64_t *result)
{
    switch (op) {
    case OP_ADD:
        return !__builtin_add_overflow(a, b, result);
    case OP_SUB:
        return !__builtin_sub_overflow(a, b, result);
    case OP_MUL:
        return !__builtin_mul_overflow(a, b, result);
    case OP_DIV:
    case OP_MOD:
        if (b == 0 || (a == INT64_MIN && b == -1))
            return false;
        *result = op == OP_DIV ? a / b : a % b;
        return true;
    case OP_SHL:
        return b >= 0 && b < 63 && !__builtin_mul_overflow(a, INT64_C(1) << b, result);
    case OP_SHR:
        *result = a >> (b & 63);
        return b >= 0 && b < 64;
    case OP_BIT_OR:
    case OP_BIT_XOR:
    case OP_BIT_AND:
        *result = op == OP_BIT_OR ? a | b : op == OP_BIT_XOR ? a ^ b : a & b;
        return true;
    case OP_MIN:
    case OP_MAX:
        *result = (a < b) == (op == OP_MIN) ? a : b;
        return true;
    default:
        *result = compare(op, (a > b) - (a < b));
        return true;
    }
}

static double apply_to_floats(enum op op, double a, double b)
{
    switch (op) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_DIV:
        return a / b;
    case OP_MIN:
        return fmin(a, b);
    case OP_MAX:
        return fmax(a, b);
    default:
        return compare(op, (a > b) - (a < b));
    }
}

static bool evaluate_unary(const struct expr *expr, struct value a, struct value *value)
{
    switch (expr->op) {
    case OP_NEGATE:
        if (!expr->is_float && a.i == INT64_MIN)
            return false;
        *value = expr->is_float ? value_of_float(-a.f) : value_of_int(-a.i);
        break;
    case OP_NOT:
        *value = value_of_int(a.f == 0);
        break;
    case OP_COMPLEMENT:
        *value = value_of_int(~a.i);
        break;
    default:
        *value = expr->is_float ? value_of_float(a.f) : value_of_int(a.i);
    }
    return true;
}

bool expr_evaluate(const struct expr *expr, const struct shape *shape, struct value *value)
{
    if (expr->op >= OP_LITERAL) {
        *value = expr->op == OP_LITERAL ? expr->value : shape->values[expr->variable];
        return true;
    }
    struct value a, b;
    if (!expr_evaluate(expr->a, shape, &a))
        return false;
    if (expr->op == OP_CHOOSE)
        return expr_evaluate(a.f != 0 ? expr->b : expr->c, shape, value);
    if (!expr->b)
        return evaluate_unary(expr, a, value);
    bool logical = expr->op == OP_OR || expr->op == OP_AND;
    if (logical && (a.f != 0) == (expr->op == OP_OR))
        b = a;
    else if (!expr_evaluate(expr->b, shape, &b))
        return false;
    if (logical) {
        *value = value_of_int(b.f != 0);
        return true;
    }
    if (expr->a->is_float || expr->b->is_float) {
        *value = value_of_float(apply_to_floats(expr->op, a.f, b.f));
        return isfinite(value->f);
    }
    int64_t result = 0;
    bool ok = apply_to_ints(expr->op, a.i, b.i, &result);
    *value = value_of_int(result);
    return ok;
}

struct value contract_evaluate(const struct expr *expr, const struct shape *shape)
{
    struct value value;
    return expr_evaluate(expr, shape, &value) ? value : value_of_int(0);
}

static const struct interval everything = {-0x1p63, 0x1p63};

/* For operators that are monotonic in each operand. */
static struct interval corners(enum op op, struct interval a, struct interval b)
{
    double w = apply_to_floats(op, a.low, b.low), x = apply_to_floats(op, a.low, b.high);
    double y = apply_to_floats(op, a.high, b.low), z = apply_to_floats(op, a.high, b.high);
    return (struct interval){fmin(fmin(w, x), fmin(y, z)), fmax(fmax(w, x), fmax(y, z))};
}

static struct interval truth(struct interval a)
{
    return (struct interval){a.low > 0 || a.high < 0, a.low != 0 || a.high != 0};
}

static struct interval binary_bounds(enum op op, struct interval a, struct interval b)
{
    struct interval power = {exp2(b.low), exp2(b.high)};
    switch (op) {
    case OP_OR:
    case OP_AND:
        return corners(op == OP_OR ? OP_MAX : OP_MIN, truth(a), truth(b));
    case OP_NE:
        return truth(corners(OP_SUB, a, b));
    case OP_EQ:
        a = truth(corners(OP_SUB, a, b));
        return (struct interval){1 - a.high, 1 - a.low};
    case OP_DIV: {
        double most = fmax(fabs(a.low), fabs(a.high));
        return truth(b).low ? corners(op, a, b) : (struct interval){-most, most};
    }
    case OP_MOD: {
        double most = fmax(fabs(b.low), fabs(b.high)) - 1;
        return (struct interval){a.low < 0 ? -most : 0, a.high > 0 ? most : 0};
    }
    case OP_SHL:
        return corners(OP_MUL, a, power);
    case OP_SHR:
        a = corners(OP_DIV, a, power);
        return (struct interval){floor(a.low), floor(a.high)};
    case OP_BIT_OR:
    case OP_BIT_XOR:
    case OP_BIT_AND:
        return a.low < 0 || b.low < 0 ? everything : (struct interval){0, a.high + b.high};
    default:
        return corners(op, a, b);
    }
}

struct interval expr_bounds(const struct expr *expr, const struct interval *bounds)
{
    if (expr->op == OP_LITERAL)
        return (struct interval){expr->value.f, expr->value.f};
    if (expr->op == OP_VARIABLE)
        return bounds[expr->variable];
    struct interval a = expr_bounds(expr->a, bounds);
    if (expr->op == OP_CHOOSE) {
        struct interval b = expr_bounds(expr->b, bounds), c = expr_bounds(expr->c, bounds);
        a = (struct interval){fmin(b.low, c.low), fmax(b.high, c.high)};
    } else if (expr->op == OP_DIV && expr->is_float && !truth(expr_bounds(expr->b, bounds)).low) {
        a = (struct interval){-INFINITY, INFINITY};
    } else if (expr->b) {
        a = binary_bounds(expr->op, a, expr_bounds(expr->b, bounds));
    } else if (expr->op == OP_NEGATE || expr->op == OP_COMPLEMENT) {
        int less = expr->op == OP_COMPLEMENT;
        a = (struct interval){-a.high - less, -a.low - less};
    } else if (expr->op == OP_NOT) {
        a = (struct interval){1 - truth(a).high, 1 - truth(a).low};
    }
    return expr->is_float ? a : (struct interval){trunc(a.low), trunc(a.high)};
}
