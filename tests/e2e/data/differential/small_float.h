// Conversions of the Open Compute Project's floats of 8, 6 and 4 bits. The host finds a rounding by
// searching all the values of a format.
#pragma once
#include "floating.h"

struct Format {
    int exponent_bits, fraction_bits, largest; // the pattern of the largest number

    int sign() const
    {
        return 1 << (exponent_bits + fraction_bits);
    }
    // Past the largest number, as if the format went on.
    double magnitude(int code) const
    {
        int exponent = code >> fraction_bits, bias = (1 << (exponent_bits - 1)) - 1;
        double fraction = ldexp(code & ((1 << fraction_bits) - 1), -fraction_bits);
        return exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
    }
    double value(u32 word) const
    {
        int code = word & (sign() - 1);
        double beyond = exponent_bits == 5 && code == largest + 1 ? INFINITY : NAN;
        return (code <= largest ? magnitude(code) : beyond) * (word & sign() ? -1 : 1);
    }
    // Formats of 8 bits overflow to the pattern after their largest number; the others saturate.
    u32 nearest(double number) const
    {
        int best = 0;
        for (int code = 1; code <= largest + (sign() == 128); code++) {
            double middle = (magnitude(code - 1) + magnitude(code)) / 2;
            if (fabs(number) > middle || (fabs(number) == middle && code % 2 == 0))
                best = code;
        }
        return best | (std::signbit(number) ? sign() : 0);
    }
};

constexpr Format FP8 = {4, 3, 0x7e}, BF8 = {5, 2, 0x7b}, FP6 = {2, 3, 31}, BF6 = {3, 2, 31},
                 FP4 = {2, 1, 7};

FAMILY(small_float)
{
#if __clang_major__ >= 22
    float wide = ldexpf(s, (int)(a % 36) - 20);
    ON(GFX950 | GFX1201)
    {
        MODEL(float, __builtin_amdgcn_cvt_f32_fp8(a, 1), FP8.value(a >> 8));
        MODEL(float, __builtin_amdgcn_cvt_f32_bf8(a, 2), BF8.value(a >> 16));
        MODEL(float, __builtin_amdgcn_cvt_pk_f32_bf8(b, true)[1], BF8.value(b >> 24));
        MODEL(u32, __builtin_amdgcn_cvt_pk_fp8_f32(wide, t, c, true),
              (c & 0xffff) | FP8.nearest(wide) << 16 | FP8.nearest(t) << 24);
        MODEL(u32, __builtin_amdgcn_cvt_pk_bf8_f32(wide, t, c, false),
              (c & ~0xffffu) | BF8.nearest(wide) | BF8.nearest(t) << 8);
        MODEL(u32, __builtin_amdgcn_cvt_sr_fp8_f32(8.5f, b, c, 1),
              (c & ~0xff00u) | FP8.nearest(8 + (b >> 31)) << 8);
    }
    ON(GFX1201)
    {
        u32 finite = a & 0xbbbbbbbb;
        HOST(double sum = s; for (int i = 0; i < 32; i += 8) sum +=
                             FP8.value(finite >> i) * BF8.value(finite >> i);)
        MODEL_NEAR(float, __builtin_amdgcn_dot4_f32_fp8_bf8(finite, finite, s), sum, 2, 1e-6);
    }
    ON(GFX950)
    {
        using shorts = vec<i16, 2>;
        using halves = vec<f16, 2>;
        float power = 1 << b % 4, scale = 1.75f * power; // only its exponent counts
        MODEL(u16, bits<u16>((__bf16)s), to_bfloat(s));
        MODEL(u32,
              bits<u32>(
                  __builtin_amdgcn_cvt_scalef32_pk_fp8_f32(bits<shorts>(c), wide, -t, scale, true)),
              (c & 0xffff) | FP8.nearest(wide / power) << 16 | FP8.nearest(-t / power) << 24);
        MODEL(u32, __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(c, s, t, scale, 1),
              (c & ~0xff00u) | FP4.nearest(s / power) << 8 | FP4.nearest(t / power) << 12);
        MODEL(u32, __builtin_amdgcn_cvt_scalef32_pk_fp4_f16(c, halves{(f16)s, (f16)t}, scale, 2),
              (c & ~0xff0000u) | FP4.nearest((f16)s / power) << 16 |
                  FP4.nearest((f16)t / power) << 20);
        MODEL(u32, __builtin_amdgcn_cvt_scalef32_sr_bf8_f32(c, 9 * power, a, scale, 3),
              (c & 0xffffff) | BF8.nearest(8 + 2 * (a >> 31)) << 24);
        MODEL(float, __builtin_amdgcn_cvt_scalef32_f32_fp8(a, scale, 2),
              FP8.value(a >> 16) * power);
        MODEL(float, __builtin_amdgcn_cvt_scalef32_pk_f32_fp4(a, scale, 1)[1],
              FP4.value(a >> 12) * power);
        MODEL(f16, __builtin_amdgcn_cvt_scalef32_pk_f16_bf8(a, scale, true)[0],
              BF8.value(a >> 16) * power);
        DEVICE(auto both = __builtin_amdgcn_cvt_scalef32_f16_fp8(halves{k, l}, a, scale, 1, true);)
        MODEL(f16, both[0], k);
        MODEL(f16, both[1], FP8.value(a >> 8) * power);
        DEVICE(vec<float, 16> even = s, odd = t; odd[2] = wide;
               auto packed = __builtin_amdgcn_cvt_scalef32_2xpk16_bf6_f32(even, odd, scale);)
        MODEL(u32, (packed[0] >> 30 | packed[1] << 2) & 0xfff,
              BF6.nearest(wide / power) | BF6.nearest(s / power) << 6);
        MODEL(float, __builtin_amdgcn_cvt_scalef32_pk32_f32_fp6(packed, scale)[31],
              FP6.value(BF6.nearest(t / power)) * power);
    }
#endif
}
