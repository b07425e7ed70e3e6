/* The bits of floating-point numbers, and arithmetic that several instruction families share. */
#ifndef GAIA_SIM_ISA_NUMBER_H
#define GAIA_SIM_ISA_NUMBER_H

#include <math.h>

#include "sim/isa/wave.h"

union f32 {
    uint32_t bits;
    float value;
};

union f64 {
    uint64_t bits;
    double value;
};

INLINE float f32_from_bits(uint32_t bits)
{
    return (union f32){.bits = bits}.value;
}

INLINE uint32_t f32_bits(float value)
{
    return (union f32){.value = value}.bits;
}

INLINE double f64_from_bits(uint64_t bits)
{
    return (union f64){.bits = bits}.value;
}

INLINE uint64_t f64_bits(double value)
{
    return (union f64){.value = value}.bits;
}

/* Reads the low 16 bits. */
INLINE float f16_from_bits(uint32_t bits)
{
    uint32_t magnitude = (bits & 0x7fff) << 13;
    uint32_t normal = magnitude + (magnitude >= 0x0f800000 ? 0x70000000 : 0x38000000);
    uint32_t small = f32_bits((float)(int32_t)(bits & 0x3ff) * 0x1p-24F);
    return f32_from_bits((magnitude < 0x00800000 ? small : normal) | (bits & 0x8000) << 16);
}

/* Rounds to nearest, ties to even. */
INLINE uint32_t f16_bits(float value)
{
    uint32_t magnitude = f32_bits(value) & 0x7fffffff;
    /* Adding 0.5 leaves a small number rounded to a multiple of 2^-24 in the low bits. */
    uint32_t small = f32_bits(f32_from_bits(magnitude) + 0.5F) - 0x3f000000;
    uint32_t normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    uint32_t large = magnitude > 0x7f800000 ? 0x7e00 | (magnitude >> 13 & 0x1ff) : 0x7c00;
    uint32_t finite = magnitude < 0x38800000 ? small : normal;
    return (magnitude >= 0x47800000 ? large : finite) | (f32_bits(value) >> 16 & 0x8000);
}

/* As on the GPU: a number beats a NaN, and -0 is less than +0. */
INLINE float f32_min(float a, float b)
{
    float either = f32_from_bits(f32_bits(a) | f32_bits(b));
    return a == b ? either : ((a < b) | (b != b)) ? a : b;
}

INLINE float f32_max(float a, float b)
{
    return -f32_min(-a, -b);
}

INLINE double f64_min(double a, double b)
{
    double either = f64_from_bits(f64_bits(a) | f64_bits(b));
    return a == b ? either : ((a < b) | (b != b)) ? a : b;
}

INLINE double f64_max(double a, double b)
{
    return -f64_min(-a, -b);
}

/* IEEE 754's minimum and maximum, in which a NaN beats a number. */
INLINE float f32_minimum(float a, float b)
{
    return ((a != a) | (b != b)) ? a + b : f32_min(a, b);
}

INLINE float f32_maximum(float a, float b)
{
    return ((a != a) | (b != b)) ? a + b : f32_max(a, b);
}

INLINE float f32_median(float a, float b, float c)
{
    float low = f32_min(a, b);
    bool any_nan = (a != a) | (b != b) | (c != c);
    return any_nan ? f32_min(low, c) : f32_max(low, f32_min(f32_max(a, b), c));
}

INLINE double f64_frexp_fraction(double value)
{
    int power;
    return frexp(value, &power);
}

INLINE int f64_frexp_power(double value)
{
    int power;
    (void)frexp(value, &power);
    return isfinite(value) ? power : 0;
}

INLINE double sine_of_turns(double turns)
{
    double part = turns == 0 ? turns : turns - rint(turns);
    double x = 2 * M_PI * (fabs(part) > 0.25 ? copysign(0.5, part) - part : part);
    double sum = 1;
    UNROLLED
    for (int n = 14; n; n -= 2)
        sum = 1 - x * x * (1.0 / (n * (n + 1))) * sum;
    return x * sum;
}

/* The `clamp` modifier, which turns NaN into 0. */
INLINE double saturate(double value)
{
    return value > 0 ? MIN(value, 1) : 0;
}

/* The low `width` bits (1 to 64) as a signed number. */
INLINE int64_t sign_extend(uint64_t value, unsigned width)
{
    return (int64_t)(value << (64 - width)) >> (64 - width);
}

INLINE uint32_t reverse_bits(uint32_t x)
{
    x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
    x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
    x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
    return __builtin_bswap32(x);
}

/* These two count within `width` bits, and give -1 where no bit is set. */
INLINE uint32_t leading_zeros(uint64_t value, unsigned width)
{
    return value ? (uint32_t)__builtin_clzll(value) - (64 - width) : UINT32_MAX;
}

INLINE uint32_t trailing_zeros(uint64_t value)
{
    return value ? (uint32_t)__builtin_ctzll(value) : UINT32_MAX;
}

#endif
