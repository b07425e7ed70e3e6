/* Vector instructions on floats and doubles. Rounding is always to nearest, with denormals. */
#include <float.h>

#include "eval/sim/isa/alu.h"

INLINE float flush(float value)
{
    return fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
}

INLINE double power_of_two(int32_t power)
{
    return f64_from_bits((uint64_t)(power + 1023) << 52);
}

/* Conversions to integers saturate, and turn NaN into 0. */
INLINE int32_t to_i32(double value)
{
    return (int32_t)(value == value ? CLAMP(value, INT32_MIN, INT32_MAX) : 0);
}

INLINE uint32_t to_u32(double value)
{
    return (uint32_t)(value > 0 ? MIN(value, UINT32_MAX) : 0);
}

/* 53 bits of 2/pi, from where they matter for reducing `value` to one period. */
static double two_over_pi_segment(double value, uint32_t segment)
{
    static const uint64_t fraction[] = {
        0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
        0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
        0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
        0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
        0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
    int biased = (int)(f64_bits(value) >> 52 & 0x7ff);
    int shift = (int)(segment & 31) * 53 + MAX(biased - 1077, 0);
    size_t word = (size_t)shift / 64;
    uint64_t high = word < ARRAY_SIZE(fraction) ? fraction[word] : 0;
    uint64_t low = word + 1 < ARRAY_SIZE(fraction) ? fraction[word + 1] : 0;
    uint64_t bits = high << shift % 64 | low >> 1 >> (63 - shift % 64);
    return ldexp((double)(bits >> 11), -53 - shift + (biased >= 1968 ? 128 : 0));
}

#define ALU ALU_DEFINE
#include "eval/sim/isa/float.def"
#undef ALU

#define ALU ALU_ROW
const struct isa_op isa_float_ops[] = {
#include "eval/sim/isa/float.def"
    {"v_pk_add_f32", "P=PP", v_add_f32},
    {"v_pk_mul_f32", "P=PP", v_mul_f32},
    {"v_pk_fma_f32", "P=PPP", v_fma_f32},
    {0},
};
