/*
 * The steps of IEEE division. v_div_scale moves the numerator and the denominator away from the
 * ends of the exponent range, the program refines a reciprocal, v_div_fmas takes the last step and
 * undoes the scaling, and v_div_fixup supplies the special cases.
 */
#include <float.h>

#include "sim/isa/alu.h"

struct format {
    int wide_gap;      /* exponents this far apart bring the quotient near overflow */
    int tiny_exponent; /* biased: a numerator this small would lose bits in the remainder */
    int underflow_gap; /* exponents this far apart give zero */
    double least_normal;
    double scale;
};

static const struct format single = {96, 23, -150, FLT_MIN, 0x1p64};
static const struct format twice = {768, 53, -1075, DBL_MIN, 0x1p128};

INLINE int f32_exponent(float value)
{
    return (int)(f32_bits(value) >> 23 & 0xff);
}

INLINE int f64_exponent(double value)
{
    return (int)(f64_bits(value) >> 52 & 0x7ff);
}

/*
 * The factor for `value`, which is the denominator or the numerator. Sets *uneven where only one
 * of the two is scaled, so that the quotient must be scaled back.
 */
INLINE double scale_factor(const struct format *format, double value, double denominator,
                           double numerator, int denominator_exponent, int numerator_exponent,
                           uint32_t *uneven)
{
    bool huge_quotient = numerator_exponent - denominator_exponent >= format->wide_gap;
    bool tiny_denominator = denominator_exponent == 0;
    bool tiny_reciprocal = fabs(denominator) > 1 / format->least_normal;
    bool tiny_quotient = fabs(numerator) * format->scale <
                         fabs(denominator) * (format->least_normal * format->scale);
    bool is_denominator = value == denominator;
    double up = format->scale;

    double factor = numerator_exponent <= format->tiny_exponent ? up : 1;
    factor = tiny_quotient ? (is_denominator ? 1 : up) : factor;
    factor = tiny_reciprocal ? ((tiny_quotient & !is_denominator) ? 1 : 1 / up) : factor;
    factor = tiny_denominator ? up : factor;
    factor = huge_quotient ? (is_denominator ? up : 1) : factor;
    bool has_zero = (numerator == 0) | (denominator == 0);
    *uneven = (huge_quotient | tiny_quotient) & !has_zero;
    return has_zero ? NAN : factor;
}

ALU_MASKED(scale_any_f32, f, f, f,
           PUT_f(d, i,
                 a *(float)scale_factor(&single, a, b, c, f32_exponent(b), f32_exponent(c), &out)))
ALU_MASKED(scale_any_f64, d, d, d,
           PUT_d(d, i, a *scale_factor(&twice, a, b, c, f64_exponent(b), f64_exponent(c), &out)))

/* The wider type keeps a denormal result from being rounded twice. */
static double fma_unscaled(const struct format *format, double a, double b, double c)
{
    long double factor = fabs(c) >= 2 ? format->scale : 1 / format->scale;
    return (double)(fmal(a, b, c) * factor);
}

ALU_DEFINE(fma_f32, "", f, f, f, f, fmaf(a, b, c))
ALU_DEFINE(fma_f64, "", d, d, d, d, fma(a, b, c))
ALU_MASKED(unscale_f32, f, f, f,
           PUT_f(d, i, in ? (float)fma_unscaled(&single, a, b, c) : fmaf(a, b, c)))
ALU_MASKED(unscale_f64, d, d, d, PUT_d(d, i, in ? fma_unscaled(&twice, a, b, c) : fma(a, b, c)))

static uint64_t fmas_f32(uint32_t *d, const uint32_t *x, const uint32_t *y, const uint32_t *z,
                         uint64_t mask, size_t lanes)
{
    return (mask ? unscale_f32 : fma_f32)(d, x, y, z, mask, lanes);
}

static uint64_t fmas_f64(uint32_t *d, const uint32_t *x, const uint32_t *y, const uint32_t *z,
                         uint64_t mask, size_t lanes)
{
    return (mask ? unscale_f64 : fma_f64)(d, x, y, z, mask, lanes);
}

/* A NaN from operands that are ordinary numbers means that the refinement overflowed. */
INLINE double fix_up(const struct format *format, double quotient, double denominator,
                     double numerator, int exponent_gap)
{
    double sign = copysign(1, numerator) * copysign(1, denominator);
    double top = fabs(numerator);
    double bottom = fabs(denominator);
    double result = quotient == quotient ? fabs(quotient) : INFINITY;
    result =
        ((exponent_gap < format->underflow_gap) | (top == 0) | (bottom == INFINITY)) ? 0 : result;
    result = ((bottom == 0) | (top == INFINITY)) ? INFINITY : result;
    bool undefined =
        (top != top) | (bottom != bottom) | ((top == bottom) & ((top == 0) | (top == INFINITY)));
    return undefined ? NAN : sign * result;
}

ALU_DEFINE(fixup_any_f32, "", f, f, f, f,
           (float)fix_up(&single, a, b, c, f32_exponent(c) - f32_exponent(b)))
ALU_DEFINE(fixup_any_f64, "", d, d, d, d,
           fix_up(&twice, a, b, c, f64_exponent(c) - f64_exponent(b)))
ALU_DEFINE(fixup_f16, "", h, h, h, h, (float)fix_up(&single, a, b, c, 0))

/* A size from 2^-32 to 2^32, given the row that holds the exponent. */
#define IS_MODERATE(bits, shift, bias) ((((bits) << 1 >> ((shift) + 1)) - ((bias)-32)) < 64)

/* Whether all denominators are moderate and all numerators moderate or zero, as is usual. */
INLINE bool is_ordinary(const uint32_t *y, const uint32_t *z, size_t lanes, bool wide)
{
    size_t top = wide ? ROW : 0;
    uint32_t shift = wide ? 20 : 23;
    uint32_t bias = wide ? 1023 : 127;
    u32x8 unusual = {0};
    FOR_VECTORS (i, lanes) {
        i32x8 is_zero = (LOW(z + top) << 1 | (LOW(z) & (wide ? UINT32_MAX : 0))) == 0;
        unusual |= ~(u32x8)(IS_MODERATE(LOW(y + top), shift, bias) &
                            (IS_MODERATE(LOW(z + top), shift, bias) | is_zero));
    }
    return !vector_fold(&unusual);
}

#define WITH_SHORT_CUT(name, general, T, wide, result) \
    ALU_KERNEL(name)                                   \
    {                                                  \
        if (!is_ordinary(y, z, lanes, wide))           \
            return general(d, x, y, z, mask, lanes);   \
        FOR_LANES (i, lanes) {                         \
            ALU_SOURCES(T, T, T);                      \
            PUT_##T(d, i, result);                     \
        }                                              \
        return 0;                                      \
    }

WITH_SHORT_CUT(scale_f32, scale_any_f32, f, false, c == 0 ? NAN : a)
WITH_SHORT_CUT(scale_f64, scale_any_f64, d, true, c == 0 ? NAN : a)
WITH_SHORT_CUT(fixup_f32, fixup_any_f32, f, false,
               copysignf(c == 0   ? 0
                         : a == a ? a
                                  : INFINITY,
                         b *c))
WITH_SHORT_CUT(fixup_f64, fixup_any_f64, d, true,
               copysign(c == 0   ? 0
                        : a == a ? a
                                 : INFINITY,
                        b *c))

const struct isa_op isa_division_ops[] = {
    {"v_div_scale_f32", "fm=fff", scale_f32},
    {"v_div_scale_f64", "dm=ddd", scale_f64},
    {"v_div_fmas_f32", "f=fffm", fmas_f32},
    {"v_div_fmas_f64", "d=dddm", fmas_f64},
    {"v_div_fixup_f32", "f=fff", fixup_f32},
    {"v_div_fixup_f64", "d=ddd", fixup_f64},
    {"^v_div_fixup_f16 v_div_fixup_legacy_f16", "h=hhh", fixup_f16},
    {0},
};
