/* Dot products within a lane, and conversions of 8-bit floats. */
#include "eval/sim/isa/alu.h"
#include "eval/sim/isa/half_rows.h"
#include "eval/sim/isa/small_float.h"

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

/* `dither` is the chance of rounding up, from 0 to 1, or negative to round to nearest. */
static uint32_t float8_bits(float value, unsigned fraction, double dither)
{
    if (!isfinite(value))
        return FLOAT8_NAN;
    double units = fabsf(value) / (double)float8_unit(fraction);
    int doublings = MAX(f64_frexp_power(units) - 1 - (int)fraction, 0);
    units = ldexp(units, -doublings);
    uint32_t magnitude =
        (uint32_t)(dither < 0 ? rint(units) : units + dither) + ((uint32_t)doublings << fraction);
    if (magnitude > 0x7f)
        return FLOAT8_NAN;
    return magnitude && value < 0 ? magnitude | 0x80 : magnitude;
}

/* Stochastic rounding adds the low bits of a random word to the bits that are cut off. */
#define FLOAT8(name, fraction)                                                   \
    ALU_DEFINE(from_##name, "", f, u, _, _, float8_from_bits(a, fraction))       \
    ALU_DEFINE(from_two_##name, "", U, u, _, _,                                  \
               f32_bits(float8_from_bits(a, fraction)) |                         \
                   (uint64_t)f32_bits(float8_from_bits(a >> 8, fraction)) << 32) \
    ALU_DEFINE(to_two_##name, "", s, f, f, _,                                    \
               float8_bits(a, fraction, -1) | float8_bits(b, fraction, -1) << 8) \
    ALU_DEFINE(dither_to_##name, "", s, f, u, _,                                 \
               float8_bits(a, fraction, (b << (9 + (fraction))) * 0x1p-32))

FLOAT8(fp8, FP8_FRACTION)
FLOAT8(bf8, BF8_FRACTION)

static bool choose_result_byte(struct inst *inst)
{
    inst->dst[0].part = (uint8_t)(PART_BYTE_0 + (inst->mods.op_sel >> 2 & 3));
    return true;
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
    {"v_dot2_f32_bf16 +v_dot2acc_f32_bf16", "f=qqf", dot_f32_bf16, .prepare = negate_addend},
    {"v_dot2_f16_f16", "h=pph", dot_f16_f16},
    {"v_dot2_bf16_bf16", "s=qqs", dot_bf16_bf16},
    {"v_cvt_f32_fp8", "f=u", from_fp8},
    {"v_cvt_f32_bf8", "f=u", from_bf8},
    {"v_cvt_pk_f32_fp8", "U=u", from_two_fp8},
    {"v_cvt_pk_f32_bf8", "U=u", from_two_bf8},
    {"^v_cvt_pk_fp8_f32", "s=ff", to_two_fp8},
    {"^v_cvt_pk_bf8_f32", "s=ff", to_two_bf8},
    {"^v_cvt_sr_fp8_f32", "s=fu", dither_to_fp8, .prepare = choose_result_byte},
    {"^v_cvt_sr_bf8_f32", "s=fu", dither_to_bf8, .prepare = choose_result_byte},
    {0},
};
