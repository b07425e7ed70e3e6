/* Dot products within a lane. */
#include "sim/isa/alu.h"
#include "sim/isa/half_rows.h"
#include "sim/isa/small_float.h"

enum {
    SIGNED_A = 1,
    SIGNED_B = 2,
};

INLINE int32_t field(uint32_t word, unsigned shift, unsigned width, bool is_signed)
{
    uint32_t sign = (uint32_t)is_signed << (width - 1);
    return (int32_t)((word >> shift & (uint32_t)low_bits(width)) ^ sign) - (int32_t)sign;
}

INLINE int64_t dot(uint32_t a, uint32_t b, unsigned width, uint64_t signs)
{
    int64_t sum = 0;
    for (unsigned shift = 0; shift < 32; shift += width)
        sum += (int64_t)field(a, shift, width, signs & SIGNED_A) *
               field(b, shift, width, signs & SIGNED_B);
    return sum;
}

/* `mask` holds SIGNED_A and SIGNED_B. */
#define INTEGER_DOT(width)                                              \
    ALU_DEFINE(dot##width, "", u, u, u, u, dot(a, b, width, mask) + c)  \
    ALU_DEFINE(signed_clamp##width, "", i, u, u, i,                     \
               CLAMP(dot(a, b, width, mask) + c, INT32_MIN, INT32_MAX)) \
    ALU_DEFINE(unsigned_clamp##width, "", u, u, u, u, MIN(dot(a, b, width, 0) + c, UINT32_MAX))

INTEGER_DOT(16)
INTEGER_DOT(8)
INTEGER_DOT(4)

#define FLOAT_DOT(read, c) \
    (float)((double)read(a) * read(b) + (double)read(a >> 16) * read(b >> 16) + (c))

ALU_KERNEL(dot_f32_f16)
{
    float a[2 * ROW] ALIGNED_ROWS, b[2 * ROW] ALIGNED_ROWS;
    half_rows_widen(a, x, lanes);
    half_rows_widen(b, y, lanes);
    FOR_LANES (i, lanes)
        PUT_f(d, i,
              (float)((double)(a[2 * i] * b[2 * i]) + a[2 * i + 1] * b[2 * i + 1] + GET_f(z, i)));
    return 0;
}

ALU_DEFINE(dot_f16_f16, "", h, u, u, h, FLOAT_DOT(f16_from_bits, c))
ALU_DEFINE(dot_f32_bf16, "", f, u, u, f, FLOAT_DOT(bf16_from_bits, c))
ALU_DEFINE(dot_bf16_bf16, "", s, u, u, s, bf16_bits(FLOAT_DOT(bf16_from_bits, bf16_from_bits(c))))

static bool signs_from_neg_lo(struct inst *inst)
{
    inst->arg = inst->mods.neg_lo & (SIGNED_A | SIGNED_B);
    return true;
}

static bool negate_addend(struct inst *inst)
{
    inst->src[2].neg = inst->mods.neg_lo >> 2 & 1;
    return true;
}

/* `formats` has a byte for each side. */
INLINE float small_dot(uint32_t a, uint32_t b, double sum, uint64_t formats)
{
    for (unsigned shift = 0; shift < 32; shift += 8)
        sum += (double)small_from_bits(a >> shift, formats & 0xff) *
               small_from_bits(b >> shift, formats >> 8);
    return (float)sum;
}

ALU_DEFINE(dot_f32_small, "", f, u, u, f, small_dot(a, b, c, mask))

static bool modify_addend(struct inst *inst)
{
    inst->src[2].abs = inst->mods.neg_hi >> 2 & 1;
    return negate_addend(inst);
}

#define SMALL_DOT(name, a, b)                                                         \
    {                                                                                 \
        name, "f=uuf", dot_f32_small, .arg = (a) | (b) << 8, .prepare = modify_addend \
    }
#define BOTH .arg = (SIGNED_A | SIGNED_B)

const struct isa_op isa_dot_ops[] = {
    {"v_dot2_u32_u16", "u=qqu", dot16},
    {"v_dot4_u32_u8", "u=uuu", dot8},
    {"v_dot8_u32_u4", "u=uuu", dot4},
    {"v_dot2_u32_u16_clamp", "u=qqu", unsigned_clamp16},
    {"v_dot4_u32_u8_clamp", "u=uuu", unsigned_clamp8},
    {"v_dot8_u32_u4_clamp", "u=uuu", unsigned_clamp4},
    {"v_dot2_i32_i16 +v_dot2c_i32_i16", "i=qqi", dot16, BOTH},
    {"v_dot4_i32_i8 +v_dot4c_i32_i8", "i=uui", dot8, BOTH},
    {"v_dot8_i32_i4 +v_dot8c_i32_i4", "i=uui", dot4, BOTH},
    {"v_dot2_i32_i16_clamp", "i=qqi", signed_clamp16, BOTH},
    {"v_dot4_i32_i8_clamp", "i=uui", signed_clamp8, BOTH},
    {"v_dot8_i32_i4_clamp", "i=uui", signed_clamp4, BOTH},
    {"v_dot4_i32_iu8", "i=uui", dot8, .prepare = signs_from_neg_lo},
    {"v_dot8_i32_iu4", "i=uui", dot4, .prepare = signs_from_neg_lo},
    {"v_dot4_i32_iu8_clamp", "i=uui", signed_clamp8, .prepare = signs_from_neg_lo},
    {"v_dot8_i32_iu4_clamp", "i=uui", signed_clamp4, .prepare = signs_from_neg_lo},
    {"v_dot2_f32_f16 +v_dot2c_f32_f16 +v_dot2acc_f32_f16", "f=ppf", dot_f32_f16,
     .prepare = negate_addend},
    {"v_dot2_f32_bf16 +v_dot2c_f32_bf16 +v_dot2acc_f32_bf16", "f=qqf", dot_f32_bf16,
     .prepare = negate_addend},
    {"v_dot2_f16_f16", "h=pph", dot_f16_f16},
    {"v_dot2_bf16_bf16", "s=qqs", dot_bf16_bf16},
    SMALL_DOT("v_dot4_f32_fp8_fp8", SMALL_FP8, SMALL_FP8),
    SMALL_DOT("v_dot4_f32_fp8_bf8", SMALL_FP8, SMALL_BF8),
    SMALL_DOT("v_dot4_f32_bf8_fp8", SMALL_BF8, SMALL_FP8),
    SMALL_DOT("v_dot4_f32_bf8_bf8", SMALL_BF8, SMALL_BF8),
    {0},
};
