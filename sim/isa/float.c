/* Vector instructions on floats and doubles. Denormals are kept, whatever the mode says. */
#include <float.h>

#include "sim/isa/alu.h"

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

/* The smaller factors come first, so that only the last product can be rounded. */
INLINE double scale_by_power(double value, int32_t power)
{
    int32_t last = CLAMP(power, -1022, 1023);
    int32_t middle = CLAMP(power - last, -1022, 1023);
    int32_t first = CLAMP(power - last - middle, -1022, 1023);
    return value * power_of_two(first) * power_of_two(middle) * power_of_two(last);
}

/* These two are series, which vectorise, with an error far below that of rounding to a float. */
INLINE double two_to_the(float power)
{
    float bounded = CLAMP(power, -200, 200);
    float whole = rintf(bounded);
    double x = (bounded - whole) * M_LN2;
    double sum = 1.0 / 120 + x * (1.0 / 720 + x * (1.0 / 5040 + x * (1.0 / 40320)));
    sum = 1 + x * (1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * sum))));
    return power == power ? sum * power_of_two((int32_t)whole) : power;
}

INLINE double logarithm(float value)
{
    int32_t whole = (int32_t)(f32_bits(value) - f32_bits((float)M_SQRT1_2)) >> 23;
    double rest = f32_from_bits(f32_bits(value) - ((uint32_t)whole << 23));
    double x = (rest - 1) / (rest + 1);
    double q = x * x;
    double sum = 1 + q * (1.0 / 3 + q * (1.0 / 5 + q * (1.0 / 7 + q * (1.0 / 9 + q * (1.0 / 11)))));
    double result = value == 0 ? -INFINITY : value < INFINITY ? whole + 2 / M_LN2 * x * sum : value;
    return value < 0 ? NAN : result;
}

#define BY_MAJOR_AXIS(x, y, z) \
    (fabsf(c) >= fabsf(a) && fabsf(c) >= fabsf(b) ? (z) : fabsf(b) >= fabsf(a) ? (y) : (x))

/* Arithmetic on doubles, without putting the lanes in order as they are joined. */
#define DOUBLES(name, has_third, result)                                          \
    ALU_KERNEL(name)                                                              \
    {                                                                             \
        double a[ROW] ALIGNED_ROWS, b[ROW] ALIGNED_ROWS, c[ROW] ALIGNED_ROWS;     \
        FOR_VECTORS (i, lanes) {                                                  \
            join(a + i, x + i);                                                   \
            join(b + i, y + i);                                                   \
            if (has_third)                                                        \
                join(c + i, z + i);                                               \
            for (size_t k = i; k < i + 8; k++)                                    \
                a[k] = (result);                                                  \
            LOW(d) = VECTOR_LOW_HALVES(VECTOR_AT(a + i), VECTOR_AT(a + i + 4));   \
            HIGH(d) = VECTOR_HIGH_HALVES(VECTOR_AT(a + i), VECTOR_AT(a + i + 4)); \
        }                                                                         \
        return 0;                                                                 \
    }

INLINE void join(double *to, const uint32_t *low)
{
    VECTOR_AT(to) = VECTOR_JOIN_FIRST(VECTOR_AT(low), VECTOR_AT(low + ROW));
    VECTOR_AT(to + 4) = VECTOR_JOIN_SECOND(VECTOR_AT(low), VECTOR_AT(low + ROW));
}

DOUBLES(add_doubles, false, a[k] + b[k])
DOUBLES(multiply_doubles, false, a[k] * b[k])
DOUBLES(fuse_doubles, true, fma(a[k], b[k], c[k]))

#define ALU ALU_DEFINE
#include "sim/isa/float.def"
#undef ALU

#define ALU ALU_ROW
const struct isa_op isa_float_ops[] = {
#include "sim/isa/float.def"
    {"v_add_f64", "d=dd", add_doubles},
    {"v_mul_f64", "d=dd", multiply_doubles},
    {"v_fma_f64 +v_fmac_f64", "d=ddd", fuse_doubles},
    {"v_pk_add_f32", "P=PP", v_add_f32},
    {"v_pk_mul_f32", "P=PP", v_mul_f32},
    {"v_pk_fma_f32", "P=PPP", v_fma_f32},
    {0},
};
