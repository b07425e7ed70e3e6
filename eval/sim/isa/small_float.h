/* Formats with fewer bits than a half has: bfloat16, and the two 8-bit floats of gfx942. */
#ifndef GAIA_EVAL_SIM_ISA_SMALL_FLOAT_H
#define GAIA_EVAL_SIM_ISA_SMALL_FLOAT_H

#include "eval/sim/isa/number.h"

/* The bits of fraction in fp8 and bf8. Neither has infinities, and the place of -0 holds NaN. */
enum {
    FP8_FRACTION = 3,
    BF8_FRACTION = 2,
    FLOAT8_NAN = 0x80,
};

INLINE float bf16_from_bits(uint32_t bits)
{
    return f32_from_bits(bits << 16);
}

INLINE uint32_t bf16_bits(float value)
{
    uint32_t bits = f32_bits(value);
    return (value == value ? bits + 0x7fff + (bits >> 16 & 1) : bits | 0x400000) >> 16;
}

/* The smallest positive number of an 8-bit format. */
INLINE float float8_unit(unsigned fraction)
{
    return fraction == FP8_FRACTION ? 0x1p-10F : 0x1p-17F;
}

/* Reads the low 8 bits. */
INLINE float float8_from_bits(uint32_t bits, unsigned fraction)
{
    uint32_t magnitude = bits & 0x7f;
    uint32_t doublings = MAX(magnitude >> fraction, 1) - 1;
    float units = (float)(int32_t)(magnitude - (doublings << fraction));
    float value = units * float8_unit(fraction) * f32_from_bits((doublings + 127) << 23);
    return (bits & 0xff) == FLOAT8_NAN ? NAN : bits & 0x80 ? -value : value;
}

#endif
