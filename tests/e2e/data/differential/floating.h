// Floating point in all widths. The build turns contraction off, so most results are exact.
#pragma once
#include "integer.h"

// The sign of the zero that min and max return is unspecified, and adding 0 removes it.
#define ARITHMETIC(T, suffix, f, g, h)                                    \
    SAME(f + g);                                                          \
    SAME(f - g);                                                          \
    SAME(f *g);                                                           \
    SAME(f / g);                                                          \
    SAME(1 / f);                                                          \
    SAME(-f *(T)0.5);                                                     \
    SAME(f *(T)3.25 + 4);                                                 \
    SAME(__builtin_fabs##suffix(f) - g);                                  \
    SAME(__builtin_fma##suffix(f, g, h));                                 \
    SAME(__builtin_fma##suffix(-f, (T)1.75, h));                          \
    SAME(__builtin_fma##suffix(f, g, (T)100.5));                          \
    SAME(__builtin_copysign##suffix(2, f == f ? f : 0));                  \
    SAME(__builtin_fmin##suffix(f, g) + 0);                               \
    SAME(__builtin_fmax##suffix(f, g) + 0);                               \
    SAME(__builtin_fmax##suffix(__builtin_fmax##suffix(f, g), h) + 0);    \
    SAME(__builtin_fmin##suffix(__builtin_fmax##suffix(f, g), h) + 0);    \
    SAME(__builtin_fmin##suffix(__builtin_fmax##suffix(f *g, 0), 1) + 0); \
    SAME(__builtin_floor##suffix(f));                                     \
    SAME(__builtin_ceil##suffix(f));                                      \
    SAME(__builtin_trunc##suffix(f));                                     \
    SAME(__builtin_rint##suffix(f));                                      \
    SAME(__builtin_round##suffix(f) + 0);                                 \
    SAME(order(f, g));                                                    \
    SAME(!(f < g) ? f : h);                                               \
    SAME(!(f >= h) + 2 * (f < g || f > g));                               \
    SAME(__builtin_isunordered(f, g));                                    \
    SAME(__builtin_isinf(f) + 2 * __builtin_isnormal(g) + 4 * __builtin_isfinite(h))

FAMILY(float32)
{
    ARITHMETIC(float, f, f, g, h);
    SAME(s / t);
    SAME(ldexpf(f, (int)(a % 600) - 300));
    SAME(fmodf(f, g));
    NEAR(sqrtf(f), 1, 0);
    int exponent = 0;
    SAME(frexpf(f, &exponent));
    SAME(__builtin_isfinite(f) ? exponent : 0);
    MODEL(float, __builtin_amdgcn_fmed3f(s, t, 1.0f), most(least(s, t), least(most(s, t), 1.0f)));
    MODEL(float, __builtin_amdgcn_fractf(s), least(s - floorf(s), 0x1.fffffep-1f));
}

FAMILY(float64)
{
    ARITHMETIC(double, , p, q, r);
    SAME(u / v);
    SAME(ldexp(p, (int)(a % 4400) - 2200));
    NEAR(sqrt(p), 1, 0);
    int exponent = 0;
    SAME(frexp(p, &exponent));
    SAME(__builtin_isfinite(p) ? exponent : 0);
}

FAMILY(packed_float32)
{
    vec<float, 2> d = {f, g}, e = {h, s};
    SAME((d + e).x);
    SAME((d + e).y);
    SAME((d * e.yx).x);
    SAME((d * e.yx).y);
    vec<float, 2> mixed = d.xx * 2.0f - e;
    SAME(mixed.x);
    SAME(mixed.y);
    SAME(__builtin_fmaf(f, h, t));
    SAME(__builtin_fmaf(g, s, t));
}

FAMILY(conversion)
{
    SAME((float)a);
    SAME((float)(int)a);
    SAME((double)a);
    SAME((double)(int)a);
    SAME((float)x);
    SAME((float)(i64)x);
    SAME((double)x);
    SAME((double)(i64)x);
    SAME((float)(a & 0xff));
    SAME((float)(a >> 24));
    SAME((float)p);
    SAME((double)f);
    SAME((f16)f);
    SAME((f16)s);
    SAME((float)k);
    SAME((double)k);
    SAME((f16)(i16)a);
    SAME((f16)(u16)a);
    SAME((int)(s * 1e8f));
    SAME((u32)(t * t * 6e7f));
    SAME((int)(u * 1e8));
    SAME((u32)(v * v * 6e7));
    SAME((i64)(s * 1e17f));
    SAME((u64)(u * u * 1e17));
    SAME((i16)((f16)s * (f16)100));
    SAME((u16)(f16)(t * t));
    SAME((int)floorf(s * 9));
    MODEL(int, bits<int>(ASM("v_cvt_i32_f32 %0, %1", f, 0, 0)),
          f != f ? 0 : clamp<double>(f, INT32_MIN, INT32_MAX));
    MODEL(u32, ASM("v_cvt_u32_f32 %0, %1", f, 0, 0), f != f ? 0 : clamp<double>(f, 0, UINT32_MAX));
    MODEL(f16, bits<f16>((u16)(bits<u32>(__builtin_amdgcn_cvt_pkrtz(s, t + 9)) >> 16)),
          bits<float>(bits<u32>(t + 9) & 0xffffe000));
    MODEL(u32, __builtin_amdgcn_cvt_pk_u8_f32(rintf(s * 40), 1, a),
          (a & ~0xff00u) | (u32)clamp(rintf(s * 40), 0.0f, 255.0f) << 8);
}

FAMILY(transcendental32)
{
    float wide = __builtin_isfinite(f) ? f : s;
    NEAR(expf(s * 10), 4, 0);
    NEAR(exp2f(f), 4, 1e-37);
    NEAR(logf(f), 4, 0);
    NEAR(log2f(fabsf(s)), 4, 0);
    NEAR(sinf(wide), 4, 1e-37);
    NEAR(cosf(s), 4, 0);
    NEAR(tanhf(s), 4, 0);
    NEAR(erff(s), 8, 0);
    NEAR(powf(fabsf(s), t), 8, 0);
    NEAR(atan2f(s, t), 6, 0);
    NEAR(cbrtf(s), 4, 0);
    NEAR(log1pf(s), 4, 0);
    MODEL_NEAR(float, rsqrtf(fabsf(s)), 1 / sqrt(fabs(s)), 4, 0);
    MODEL_NEAR(float, __expf(s), exp(s), 32, 0);
    MODEL_NEAR(float, __sinf(s), sin(s), 4, 1e-5);
    MODEL_NEAR(float, __cosf(s), cos(s), 4, 1e-5);
    MODEL_NEAR(float, __builtin_amdgcn_rcpf(s), 1 / s, 2, 0);
}

FAMILY(transcendental64)
{
    NEAR(exp(u * 50), 4, 0);
    NEAR(log(p), 4, 0);
    NEAR(sin(p), 4, 1e-307);
    NEAR(cos(u * 1e9), 4, 0);
    NEAR(pow(fabs(u), v), 4, 0);
    NEAR(atan(u), 4, 0);
    MODEL_NEAR(double, rsqrt(fabs(u)), 1 / sqrt(fabs(u)), 4, 0);
}

// A product of two halves is exact in a double, and adding a third rounds harmlessly.
inline f16 fused(f16 k, f16 l, f16 m)
{
    double exact = (double)(float)k * (float)l + (float)m;
    float rounded = (float)exact;
    if (rounded != exact && std::isfinite(rounded) && !(bits<u32>(rounded) & 1))
        rounded = std::nextafter(rounded, exact > rounded ? INFINITY : -INFINITY);
    return (f16)rounded;
}

#define LOW(word) bits<f16>((u16)(word))
#define HIGH(word) bits<f16>((u16)((word) >> 16))
#define HALF(text, k, l, m) LOW(ASM(text, (u32)bits<u16>(k), (u32)bits<u16>(l), (u32)bits<u16>(m)))

FAMILY(float16)
{
    SAME((f16)(k + l));
    SAME((f16)(k - l));
    SAME((f16)(k * l));
    SAME((f16)(k * (f16)0.5));
    SAME((f16)-k);
    SAME((f16)(k + (f16)1.2));
    NEAR((f16)(k / l), 1, 6e-8);
    SAME(order(k, l));
    SAME(k < l ? k : m);
    SAME(__builtin_fmaf((float)k, (float)l, f));
    SAME((f16)floorf((float)k));
    SAME((f16)rintf((float)k));
    SAME((f16)ceilf((float)k));
    SAME((f16)truncf((float)k));
    MODEL(f16, __builtin_fmaf16(k, l, m), fused(k, l, m));
    MODEL(float, (float)__builtin_fminf16(k, l) + 0, fminf(k, l) + 0);
    MODEL(float, (float)__builtin_fmaxf16(__builtin_fmaxf16(k, l), m) + 0,
          fmaxf(fmaxf(k, l), m) + 0);
    MODEL_NEAR(f16, HALF("v_sqrt_f16 %0" LO ", %1" LO, k, l, m), sqrtf(k), 1, 0);
    MODEL_NEAR(f16, HALF("v_rcp_f16 %0" LO ", %1" LO, k, l, m), 1 / (float)k, 1, 6e-8);
    MODEL_NEAR(f16, HALF("v_exp_f16 %0" LO ", %1" LO, k, l, m), exp2f(k), 1, 6e-8);
    MODEL_NEAR(f16, HALF("v_log_f16 %0" LO ", |%1" LO "|", k, l, m), log2f(fabsf(k)), 1, 0);
    MODEL(f16, HALF("v_ldexp_f16 %0" LO ", %1" LO ", 3", k, l, m), (float)k * 8);
    MODEL_NEAR(f16, HALF("v_rsq_f16 %0" LO ", %1" LO, k, l, m), 1 / sqrtf(k), 1, 0);
    MODEL_NEAR(f16, HALF("v_sin_f16 %0" LO ", %1" LO, (f16)s, l, m), sin(2 * M_PI * (float)(f16)s),
               1, 1e-6);
    HOST(int power;)
    MODEL(f16, HALF("v_frexp_mant_f16 %0" LO ", %1" LO, k, l, m), frexpf(k, &power));
    MODEL(i16, bits<i16>(HALF("v_frexp_exp_i16_f16 %0" LO ", %1" LO, k, l, m)),
          std::isfinite((float)k) ? power : 0);
    MODEL(f16, HALF("v_add_f16_e64 %0" LO ", %1" LO ", -%2" LO " clamp", (f16)s, (f16)t, m),
          clamp<float>((f16)((f16)s - (f16)t), 0, 1) + 0);
    MODEL(bool, __builtin_amdgcn_classh(k, 0x204), std::isinf((float)k));
}

FAMILY(packed_float16)
{
    vec<f16, 2> d = {k, l}, e = {m, (f16)s};
    auto sum = d + e, product = d.yx * -e, scaled = d * (f16)2;
    SAME(sum.x);
    SAME(sum.y);
    SAME(product.x);
    SAME(product.y);
    SAME(scaled.x);
    SAME(scaled.y);
    DEVICE(u32 first = bits<u32>(d), second = bits<u32>(e);)
    MODEL(f16,
          HIGH(ASM("v_pk_fma_f16 %0, %1, %2, %3 op_sel_hi:[0,1,1] neg_hi:[0,0,1]", first, second,
                   first)),
          fused(k, (f16)s, -l));
    MODEL(float, (float)HIGH(ASM("v_pk_max_f16 %0, %1, %2", first, second, 0)) + 0,
          fmaxf(l, (f16)s) + 0);
    MODEL(float, (float)LOW(ASM("v_pk_min_f16 %0, %1, %2 op_sel:[1,0]", first, second, 0)) + 0,
          fminf(l, m) + 0);
    MODEL(float,
          bits<float>(ASM("v_fma_mix_f32 %0, %1, -%2, %3 op_sel:[1,0,0] op_sel_hi:[1,0,1]", first,
                          t, second)),
          fmaf(l, -t, m));
    MODEL_NEAR(f16, HIGH(ASM("v_fma_mixhi_f16 %0, %1, %2, %3 op_sel_hi:[0,0,1]", s, t, second)),
               fmaf(s, t, m), 1, 6e-8);
    MODEL(u16, ASM_INTO("v_fma_mixhi_f16 %0, %1, %2, 0", s, t, c), c);
    MODEL_NEAR(f16, LOW(ASM("v_fma_mixlo_f16 %0, %1, %2, 1.0", s, t, 0)), fmaf(s, t, 1), 1, 6e-8);
}

// As hip_bfloat16 does it.
SHARED_CODE u16 to_bfloat(float value)
{
    u32 word = bits<u32>(value);
    return (word + 0x7fff + (word >> 16 & 1)) >> 16;
}
SHARED_CODE float from_bfloat(u16 value)
{
    return bits<float>((u32)value << 16);
}

FAMILY(dot)
{
    HOST(auto times = [](i64 left, i64 right) { return left * right; };)
    SAME(to_bfloat(from_bfloat(to_bfloat(s)) * from_bfloat(to_bfloat(t))));
    vec<f16, 2> d = {(f16)s, (f16)t}, e = {(f16)(float)u, (f16)(float)v};
    MODEL_NEAR(float, __builtin_amdgcn_fdot2(d, e, s, false),
               (double)(float)d.x *(float)e.x + (double)(float)d.y * (float)e.y + s, 2, 1e-5);
    MODEL(u32, __builtin_amdgcn_udot4(a, b, c, false), c + over_fields(a, b, 8, false, times));
    MODEL(u32, __builtin_amdgcn_udot8(a, b, c, false), c + over_fields(a, b, 4, false, times));
    MODEL(u32, __builtin_amdgcn_udot4(a, b, c, true),
          least<u64>((u64)c + over_fields(a, b, 8, false, times), UINT32_MAX));
    ON(CDNA | GFX1030)
    {
        MODEL(u32, __builtin_amdgcn_sdot4(a, b, c, false), c + over_fields(a, b, 8, true, times));
        MODEL(u32, __builtin_amdgcn_sdot8(a, b, c, false), c + over_fields(a, b, 4, true, times));
        MODEL(u32, ASM("v_dot2_i32_i16 %0, %1, %2, %3", a, b, c),
              c + over_fields(a, b, 16, true, times));
        MODEL(u32, ASM("v_dot2_u32_u16 %0, %1, %2, %3", a, b, c),
              c + over_fields(a, b, 16, false, times));
    }
    ON(GFX11 | GFX1201)
    {
        MODEL(u32, ASM("v_dot4_i32_iu8 %0, %1, %2, %3 neg_lo:[1,1,0]", a, b, c),
              c + over_fields(a, b, 8, true, times));
        MODEL_NEAR(f16,
                   LOW(ASM("v_dot2_f16_f16 %0" LO ", %1, %2, 1.0", bits<u32>(d), bits<u32>(e), 0)),
                   (float)d.x * (float)e.x + (float)d.y * (float)e.y + 1, 1, 1e-5);
        u32 pair = to_bfloat(s) | (u32)to_bfloat(t) << 16;
        HOST(float low = from_bfloat(pair), high = from_bfloat(pair >> 16);)
        MODEL_NEAR(float, bits<float>(ASM("v_dot2_f32_bf16 %0, %1, %2, %3", pair, pair, s)),
                   (double)low *low + (double)high * high + s, 2, 1e-5);
    }
}

// With one thread in a block, targets that have scalar instructions on floats use them.
FAMILY(uniform)
{
    ARITHMETIC(float, f, f, g, h);
    SAME((float)a);
    SAME((float)(int)a);
    SAME((int)(s * 1e8f));
    SAME((u32)(t * t * 6e7f));
    SAME((f16)f);
    SAME((float)k + (float)l);
    SAME((f16)(k + l));
    SAME((f16)(k * (f16)1.2));
    SAME(order(k, l));
    NEAR(sqrtf(f), 1, 0);
    NEAR(exp2f(f), 4, 1e-37);
    MODEL(f16, __builtin_fmaf16(k, l, m), fused(k, l, m));
    MODEL_NEAR(float, __builtin_amdgcn_rcpf(-fabsf(s)), -1 / fabsf(s), 2, 0);
    SAME((int)((const i8 *)test.all)[a % 4096]);
    SAME((u32)((const u16 *)test.all)[b % 4096]);
}

inline float least_or_nan(float f, float g)
{
    return f != f || g != g ? NAN : f == g ? (std::signbit(f) ? f : g) : least(f, g);
}

// What only the newest compilers have: the minimum in which NaNs win, and logic of three inputs.
FAMILY(extremes)
{
    SAME((a & ~b) ^ (b | c));
    SAME((u16)((a | ~b) & c ^ a));
#if __clang_major__ >= 22
    HOST(auto most_or_nan = [](float f, float g) { return -least_or_nan(-f, -g); };)
#define MINIMUM __builtin_elementwise_minimum
#define MAXIMUM __builtin_elementwise_maximum
    MODEL(float, MINIMUM(f, g), least_or_nan(f, g));
    MODEL(float, MAXIMUM(MAXIMUM(f, g), h), most_or_nan(most_or_nan(f, g), h));
    MODEL(float, MAXIMUM(MINIMUM(g, h), f), most_or_nan(least_or_nan(g, h), f));
    MODEL(float, MAXIMUM((double)f, (double)g), most_or_nan(f, g));
    MODEL(f16, MINIMUM(MAXIMUM(k, l), m), least_or_nan(most_or_nan(k, l), m));
    DEVICE(auto pair = MINIMUM((vec<f16, 2>{k, l}), (vec<f16, 2>{m, k}));)
    MODEL(f16, pair.x, least_or_nan(k, m));
    MODEL(f16, pair.y, least_or_nan(l, k));
    ON(GFX950)
    {
        MODEL(u16, __builtin_amdgcn_ashr_pk_i8_i32(a, b, c),
              (u8)clamp((int)a >> c % 32, -128, 127) | (u8)clamp((int)b >> c % 32, -128, 127) << 8);
        MODEL(u32, __builtin_amdgcn_prng_b32(a), a << 1 ^ (a >> 31 ? 197 : 0));
    }
#endif
}
