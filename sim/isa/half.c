/*
 * Vector instructions on halves and 16-bit integers. A half is computed as a float and rounded
 * once more, which is exact for every operation but the fused multiply-add.
 */
#include "sim/isa/alu.h"
#include "sim/isa/half_rows.h"

INLINE float rounded(float value)
{
    return f16_from_bits(f16_bits(value));
}

INLINE float flush(float value)
{
    return fabsf(value) < 0x1p-14F ? copysignf(0, value) : value;
}

/* Rounds to the odd neighbour, so that the rounding to a half that follows sees no false tie. */
INLINE float fused(float a, float b, float c)
{
    float product = a * b;
    float sum = product + c;
    float from_c = sum - product;
    float error = (product - (sum - from_c)) + (c - from_c);
    uint32_t inexact = fabsf(error) > 0;
    uint32_t overshot = inexact & (f32_bits(error) ^ f32_bits(sum)) >> 31;
    return f32_from_bits((f32_bits(sum) - overshot) | inexact);
}

/* The bits of the half that is nearest on the side of zero. */
INLINE uint32_t truncated(float value)
{
    uint32_t nearest = f16_bits(value);
    return nearest - (fabsf(f16_from_bits(nearest)) > fabsf(value));
}

INLINE int32_t to_range(float value, float low, float high)
{
    return (int32_t)(value == value ? CLAMP(value, low, high) : 0);
}

INLINE int32_t to_i16(int32_t value)
{
    return CLAMP(value, INT16_MIN, INT16_MAX);
}

INLINE int32_t unsigned_norm(float value)
{
    return to_range((float)rint((double)value * UINT16_MAX), 0, UINT16_MAX);
}

INLINE int32_t signed_norm(float value)
{
    return to_range((float)rint((double)value * INT16_MAX), -INT16_MAX, INT16_MAX);
}

INLINE uint32_t pair(int64_t low, int64_t high)
{
    return ((uint32_t)low & 0xffff) | (uint32_t)high << 16;
}

#define ALU ALU_DEFINE
#include "sim/isa/half.def"
#undef ALU

#define PACKED(name, others, A, B, C, result)                                           \
    INLINE uint32_t name##_half(uint32_t first, uint32_t second, UNUSED uint32_t third) \
    {                                                                                   \
        uint32_t half;                                                                  \
        __auto_type a = GET_##A(&first, 0);                                             \
        __auto_type b = GET_##B(&second, 0);                                            \
        UNUSED __auto_type c = GET_##C(&third, 0);                                      \
        PUT_##A(&half, 0, result);                                                      \
        return half;                                                                    \
    }                                                                                   \
    ALU_DEFINE(name, others, u, u, u, THIRD_##C,                                        \
               name##_half(a, b, c) | name##_half(a >> 16, b >> 16, c >> 16) << 16)
#define GET_THIRD__ GET__
#define GET_THIRD_s GET_u
#define GET_THIRD_t GET_u

#define PACKED_HALVES(name, others, types, result)              \
    ALU_KERNEL(name)                                            \
    {                                                           \
        float a[2 * ROW] ALIGNED_ROWS, b[2 * ROW] ALIGNED_ROWS; \
        float c[2 * ROW] ALIGNED_ROWS;                          \
        half_rows_widen(a, x, lanes);                           \
        half_rows_widen(b, y, lanes);                           \
        if (sizeof(types) == sizeof "p=ppp")                    \
            half_rows_widen(c, z, lanes);                       \
        for (size_t i = 0; i < 2 * (lanes & 96); i++)           \
            a[i] = (result);                                    \
        half_rows_narrow(d, a, lanes);                          \
        return 0;                                               \
    }

#include "sim/isa/packed.def"
#undef PACKED
#undef PACKED_HALVES

ALU_MASKED(choose, s, s, _, d[i] = in ? b : a)

/* A source of v_fma_mix is a float, unless op_sel_hi makes it the half that op_sel picks. */
INLINE void fetch_mixed(const struct wave *wave, const struct inst *inst, unsigned source,
                        float values[ROW])
{
    uint32_t spare[2 * ROW] ALIGNED_ROWS;
    const struct operand *operand = &inst->src[source];
    const uint32_t *row = wave_rows(wave, operand, spare);
    bool is_real = operand->kind == OPERAND_CONSTANT && operand->form == CONSTANT_REAL;
    bool is_half = (inst->mods.op_sel_hi >> source & 1) && !is_real;
    unsigned shift = (inst->mods.op_sel >> source & 1) * 16;
    uint32_t keep = operand->abs ? INT32_MAX : UINT32_MAX;
    uint32_t flip = (uint32_t)operand->neg << 31;
    FOR_LANES (i, wave->lanes) {
        uint32_t bits = is_half ? f32_bits(f16_from_bits(row[i] >> shift)) : row[i];
        values[i] = f32_from_bits((bits & keep) ^ flip);
    }
}

VECTORISED static void run_mixed(struct wave *wave, const struct inst *inst)
{
    float values[3][ROW] ALIGNED_ROWS;
    uint32_t result[ROW] ALIGNED_ROWS = {0};
    for (unsigned i = 0; i < 3; i++)
        fetch_mixed(wave, inst, i, values[i]);
    FOR_LANES (i, wave->lanes)
        result[i] = f32_bits(fmaf(values[0][i], values[1][i], values[2][i]));
    if (inst->mods.flags & MOD_CLAMP)
        FOR_LANES (i, wave->lanes)
            result[i] = f32_bits((float)saturate(f32_from_bits(result[i])));
    if (inst->arg != PART_DWORD) {
        const uint32_t *old = wave->v[inst->dst[0].reg];
        unsigned shift = inst->arg == PART_WORD_1 ? 16 : 0;
        FOR_LANES (i, wave->lanes)
            result[i] =
                f16_bits(f32_from_bits(result[i])) << shift | (old[i] & 0xffff0000 >> shift);
    }
    wave_set_rows(wave, &inst->dst[0], result, wave_exec(wave));
}

static bool note_result_part(struct inst *inst)
{
    inst->dst[0].part = (uint8_t)inst->arg;
    inst->mods.dst_unused = UNUSED_PRESERVE;
    return true;
}

#define MIXED(name, part)                                                      \
    {                                                                          \
        name, "f=fff", NULL, run_mixed, part, CLASS_LANEWISE, note_result_part \
    }
#define TYPES__ "q=qq"
#define TYPES_s "q=qqq"
#define TYPES_t "q=qqq"
#define PACKED(name, others, A, B, C, result) {#name " " others, TYPES_##C, name},
#define PACKED_HALVES(name, others, types, result) {#name " " others, types, name},
#define ALU ALU_ROW
const struct isa_op isa_half_ops[] = {
#include "sim/isa/half.def"
#include "sim/isa/packed.def"
    {"v_cndmask_b16", "s=ssm", choose, .class = CLASS_SELECT},
    MIXED("v_fma_mix_f32", PART_DWORD),
    MIXED("v_fma_mixlo_f16", PART_WORD_0),
    MIXED("v_fma_mixhi_f16", PART_WORD_1),
    {0},
};
