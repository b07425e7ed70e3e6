/* Scalar arithmetic, and the instructions that compute EXEC. */
#include <stdlib.h>

#include "sim/isa/alu.h"

INLINE int64_t i32(uint64_t value)
{
    return (int32_t)value;
}

INLINE int64_t signed_field(int64_t value, unsigned width)
{
    return width ? sign_extend((uint64_t)value, MIN(width, 64)) : 0;
}

INLINE uint64_t reverse_wide(uint64_t value)
{
    return (uint64_t)reverse_bits((uint32_t)value) << 32 | reverse_bits((uint32_t)(value >> 32));
}

/* Sets the lowest bit of each group of four that has any. */
INLINE uint64_t any_in_quads(uint64_t value)
{
    return (value | value >> 1 | value >> 2 | value >> 3) & 0x1111111111111111;
}

static uint64_t quad_mask(uint64_t value)
{
    uint64_t result = 0;
    FOR_ACTIVE (bit, value)
        result |= UINT64_C(1) << bit / 4;
    return result;
}

static uint64_t replicate_bits(uint64_t value)
{
    uint64_t result = 0;
    FOR_ACTIVE (bit, value)
        result |= UINT64_C(3) << bit * 2;
    return result;
}

#define OLD wave_scalar(wave, &inst->dst[0])

#define DEFINE(name, bits, types, result, condition)                           \
    static void name(struct wave *wave, const struct inst *inst)               \
    {                                                                          \
        enum {                                                                 \
            BITS = (bits)                                                      \
        };                                                                     \
        UNUSED uint64_t a = wave_scalar(wave, &inst->src[0]);                  \
        UNUSED uint64_t b = wave_scalar(wave, &inst->src[1]);                  \
        UNUSED uint64_t scc = wave->s[SGPR_SCC];                               \
        uint64_t d = (uint64_t)(result)&low_bits((types)[0] == 'u' ? 32 : 64); \
        wave->s[SGPR_SCC] = (condition) != 0;                                  \
        if ((types)[0] != '=')                                                 \
            wave_set_scalar(wave, &inst->dst[0], d);                           \
    }

#define SALU(name, others, types, result, condition) DEFINE(name, 32, types, result, condition)
#define SALU_BOTH(name, others, types, wide_others, wide_types, result, condition) \
    DEFINE(name##_b32, 32, types, result, condition)                               \
    DEFINE(name##_b64, 64, wide_types, result, condition)
#define SALU_EXEC(name, other, new_exec, result)                   \
    static void name(struct wave *wave, const struct inst *inst)   \
    {                                                              \
        uint64_t a = wave_scalar(wave, &inst->src[0]);             \
        uint64_t exec = wave_scalar(wave, &inst->src[1]);          \
        uint64_t d = (new_exec)&low_bits(32 * inst->dst[1].count); \
        wave_set_scalar(wave, &inst->dst[1], d);                   \
        wave_set_scalar(wave, &inst->dst[0], result);              \
        wave->s[SGPR_SCC] = d != 0;                                \
    }
#include "sim/isa/scalar.def"
#undef SALU
#undef SALU_BOTH
#undef SALU_EXEC

static bool add_exec_operands(struct inst *inst)
{
    struct operand exec = {.kind = OPERAND_SGPR, .reg = SGPR_EXEC, .count = inst->dst[0].count};
    inst->dst[inst->dst_count++] = exec;
    inst->src[inst->src_count++] = exec;
    return true;
}

/* s_movrels and s_movreld; inst->arg says whether M0 shifts the destination. */
static void move_relative(struct wave *wave, const struct inst *inst)
{
    struct operand operands[] = {inst->src[0], inst->dst[0]};
    struct operand *shifted = &operands[inst->arg];
    uint64_t reg = (uint64_t)shifted->reg + wave->s[SGPR_M0];
    shifted->reg = reg + shifted->count <= SGPR_VCC ? (uint16_t)reg : SGPR_SINK;
    wave_set_scalar(wave, &operands[1], wave_scalar(wave, &operands[0]));
}

#define SALU(name, others, types, result, condition) \
    {#name " " others, types, .run = (name), .class = CLASS_SCALAR},
#define SALU_BOTH(name, others, types, wide_others, wide_types, result, condition) \
    SALU(name##_b32, others, types, , ) SALU(name##_b64, wide_others, wide_types, , )
#define EXEC_ROW(names, types, name) \
    {names, types, .run = (name), .class = CLASS_SCALAR, .prepare = add_exec_operands},
#define SALU_EXEC(name, other, new_exec, result)       \
    EXEC_ROW(#name "_b32 " #other "_b32", "u=u", name) \
    EXEC_ROW(#name "_b64 " #other "_b64", "U=U", name)

const struct isa_op isa_scalar_ops[] = {
#include "sim/isa/scalar.def"
    {"s_movrels_b32", "u=u", .run = move_relative},
    {"s_movrels_b64", "U=U", .run = move_relative},
    {"s_movreld_b32", "u=u", .run = move_relative, .arg = 1},
    {"s_movreld_b64", "U=U", .run = move_relative, .arg = 1},
    {0},
};
