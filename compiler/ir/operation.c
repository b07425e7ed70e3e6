/* What the IR's types and operators are called, and what they compute. */
#include "compiler/ir/node.h"

#include "base/text.h"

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

enum element ir_type_find(const char *name)
{
    for (enum element type = 0; type < ELEMENT_COUNT; type++)
        if (text_equal(ir_type_name(type), name))
            return type;
    return element_find(name);
}

enum element ir_working_type(enum element type)
{
    return !element_is_float(type) ? ELEMENT_I64 : type == ELEMENT_F64 ? type : ELEMENT_F32;
}

enum element ir_exact_type(node_ref node)
{
    if (node->op == IR_SELECT && ir_is_number(node->args[2], 0))
        return ir_exact_type(node->args[1]);
    return node->real ? node->type : ELEMENT_I64;
}

const char *ir_reduction_name(enum ir_op op)
{
    static const char *const names[IR_OP_COUNT] = {
        [IR_ADD] = "sum",         [IR_MUL] = "prod",      [IR_MIN] = "min",        [IR_MAX] = "max",
        [IR_BIT_AND] = "bit_and", [IR_BIT_OR] = "bit_or", [IR_BIT_XOR] = "bit_xor"};
    return names[op];
}

int64_t ir_apply_integer(enum ir_op op, int64_t a, int64_t b)
{
    operator_on_integers(op, a, b, &a);
    return a;
}
