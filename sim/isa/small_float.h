/* Formats with less precision than a half has: bfloat16, and floats of 8, 6 and 4 bits. */
#ifndef GAIA_SIM_ISA_SMALL_FLOAT_H
#define GAIA_SIM_ISA_SMALL_FLOAT_H

#include "sim/isa/number.h"

enum small_format {
    SMALL_FP8,
    SMALL_BF8,
    SMALL_FP6,
    SMALL_BF6,
    SMALL_FP4,
    /* gfx942's own two, which have no infinities, and whose NaN is in the place of -0. */
    SMALL_FP8_FNUZ,
    SMALL_BF8_FNUZ,
    /* Only for stochastic rounding; otherwise these have faster functions. */
    SMALL_F16,
    SMALL_BF16,
};

static const struct small_float {
    uint8_t bits, fraction, bias;
    /* Patterns: of the largest number, of what larger ones become, and of a NaN. */
    uint16_t largest, overflow, nan;
} small_floats[] = {
    [SMALL_FP8] = {8, 3, 7, 0x7e, 0x7f, 0x7f},
    [SMALL_BF8] = {8, 2, 15, 0x7b, 0x7c, 0x7e},
    [SMALL_FP6] = {6, 3, 1, 0x1f, 0x1f, 0x1f},
    [SMALL_BF6] = {6, 2, 3, 0x1f, 0x1f, 0x1f},
    [SMALL_FP4] = {4, 1, 1, 0x7, 0x7, 0x7},
    [SMALL_FP8_FNUZ] = {8, 3, 8, 0x7f, 0x80, 0x80},
    [SMALL_BF8_FNUZ] = {8, 2, 16, 0x7f, 0x80, 0x80},
    [SMALL_F16] = {16, 10, 15, 0x7bff, 0x7c00, 0x7e00},
    [SMALL_BF16] = {16, 7, 127, 0x7f7f, 0x7f80, 0x7fc0},
};

/* What a mnemonic's "fp8" or "bf8" means on a target. */
INLINE enum small_format small_format_on(enum gpu_family family, enum small_format format)
{
    return family == GPU_FAMILY_CDNA3 && format <= SMALL_BF8 ? format + SMALL_FP8_FNUZ : format;
}

INLINE float bf16_from_bits(uint32_t bits)
{
    return f32_from_bits(bits << 16);
}

INLINE uint32_t bf16_bits(float value)
{
    uint32_t bits = f32_bits(value);
    return (value == value ? bits + 0x7fff + (bits >> 16 & 1) : bits | 0x400000) >> 16;
}

/* The power of two that a block of small floats shares, from its 8 bits. */
INLINE double small_scale(uint32_t exponent)
{
    return exponent == 0xff ? NAN : f64_from_bits((uint64_t)(exponent + 1023 - 127) << 52);
}

/* Reads the low bits, for a format of at most 8. */
INLINE float small_from_bits(uint32_t bits, enum small_format format)
{
    struct small_float f = small_floats[format];
    uint32_t sign = 1U << (f.bits - 1);
    uint32_t magnitude = bits & (sign - 1);
    uint32_t doublings = MAX(magnitude >> f.fraction, 1) - 1;
    float units = (float)(int32_t)(magnitude - (doublings << f.fraction));
    float value = units * f32_from_bits((doublings + 128 - f.bias - f.fraction) << 23);
    value = magnitude <= f.largest                           ? value
            : magnitude == f.overflow && f.overflow != f.nan ? INFINITY
                                                             : NAN;
    return f.nan == sign && (bits & (2 * sign - 1)) == sign ? NAN : bits & sign ? -value : value;
}

#endif
