/* What the IR's types and operators are called, and what they compute. */
#include "compiler/ir/node.h"

#include "base/alloc.h"

#include <math.h>

const char *ir_type_name(enum element type)
{
    static const char *const names[ELEMENT_COUNT] = {
        [ELEMENT_BOOL] = "bool",  [ELEMENT_I8] = "char",       [ELEMENT_U8] = "uchar",
        [ELEMENT_I16] = "short",  [ELEMENT_U16] = "ushort",    [ELEMENT_I32] = "int",
        [ELEMENT_U32] = "uint",   [ELEMENT_I64] = "long",      [ELEMENT_U64] = "ulong",
        [ELEMENT_F16] = "half",   [ELEMENT_BF16] = "bfloat16", [ELEMENT_F32] = "float",
        [ELEMENT_F64] = "double",
    };
    return names[type];
}

enum element ir_working_type(enum element type)
{
    return !element_is_float(type) ? ELEMENT_I64 : type == ELEMENT_F64 ? type : ELEMENT_F32;
}

enum element ir_exact_type(const struct ir_node *node)
{
    if (node->op == IR_SELECT && ir_is_number(node->args[2], 0))
        return ir_exact_type(node->args[1]);
    return node->real ? node->type : ELEMENT_I64;
}

static const struct {
    const char *text;
    int precedence;
} operators[IR_SHR + 1] = {
    [IR_NEG] = {"-"},        [IR_NOT] = {"!"},        [IR_ABS] = {"abs"},   [IR_MIN] = {"min"},
    [IR_MAX] = {"max"},      [IR_OR] = {"||", 1},     [IR_AND] = {"&&", 2}, [IR_BIT_OR] = {"|", 3},
    [IR_BIT_XOR] = {"^", 4}, [IR_BIT_AND] = {"&", 5}, [IR_EQ] = {"==", 6},  [IR_NE] = {"!=", 6},
    [IR_LT] = {"<", 7},      [IR_LE] = {"<=", 7},     [IR_SHL] = {"<<", 8}, [IR_SHR] = {">>", 8},
    [IR_ADD] = {"+", 9},     [IR_SUB] = {"-", 9},     [IR_MUL] = {"*", 10}, [IR_DIV] = {"/", 10},
    [IR_MOD] = {"%", 10},
};

const char *ir_op_text(enum ir_op op)
{
    return operators[op].text;
}

int ir_op_precedence(enum ir_op op)
{
    return operators[op].precedence;
}

int64_t ir_apply_integer(enum ir_op op, int64_t a, int64_t b)
{
    uint64_t x = (uint64_t)a, y = (uint64_t)b;
    switch (op) {
    case IR_NEG:
        return (int64_t)-x;
    case IR_NOT:
        return !a;
    case IR_ABS:
        return (int64_t)(a < 0 ? -x : x);
    case IR_ADD:
        return (int64_t)(x + y);
    case IR_SUB:
        return (int64_t)(x - y);
    case IR_MUL:
        return (int64_t)(x * y);
    case IR_DIV:
        return b == 0 ? 0 : b == -1 ? (int64_t)-x : a / b;
    case IR_MOD:
        return b == 0 || b == -1 ? 0 : a % b;
    case IR_MIN:
        return a < b ? a : b;
    case IR_MAX:
        return a > b ? a : b;
    case IR_LT:
        return a < b;
    case IR_LE:
        return a <= b;
    case IR_EQ:
        return a == b;
    case IR_NE:
        return a != b;
    case IR_AND:
        return a && b;
    case IR_OR:
        return a || b;
    case IR_BIT_AND:
        return a & b;
    case IR_BIT_OR:
        return a | b;
    case IR_BIT_XOR:
        return a ^ b;
    case IR_SHL:
        return (int64_t)(x << (y & 63));
    case IR_SHR:
        return a >> (y & 63);
    default:
        BUG("operation %d is not one on integers", op);
    }
}

double ir_apply_real(enum ir_op op, double a, double b)
{
    switch (op) {
    case IR_NEG:
        return -a;
    case IR_ABS:
        return fabs(a);
    case IR_ADD:
        return a + b;
    case IR_SUB:
        return a - b;
    case IR_MUL:
        return a * b;
    case IR_DIV:
        return a / b;
    case IR_MIN:
        return fmin(a, b);
    case IR_MAX:
        return fmax(a, b);
    case IR_LT:
        return a < b;
    case IR_LE:
        return a <= b;
    case IR_EQ:
        return a == b;
    case IR_NE:
        return a != b;
    default:
        BUG("operation %d is not one on reals", op);
    }
}

int64_t ir_truncate(double value)
{
    if (isnan(value))
        return 0;
    return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}
