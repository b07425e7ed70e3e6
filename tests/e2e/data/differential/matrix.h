// MFMA and WMMA. Each lane loads its part of small whole-number matrices, by the layouts in AMD's
// instruction set manuals, and the host multiplies the matrices in the ordinary way.
#pragma once
#include "floating.h"

SHARED_CODE int element(const Case &test, int matrix, int block, int row, int column)
{
    u32 seed = test.of_lane(0).a + matrix * 7919 + block * 613 + row * 131 + column * 17;
    return (int)(seed * 2654435761u >> 29) - 4;
}

inline int product(const Case &test, int block, int row, int column, int depth)
{
    int sum = element(test, 2, block, row, column);
    for (int k = 0; k < depth; k++)
        sum += element(test, 0, block, row, k) * element(test, 1, block, k, column);
    return sum;
}

struct Bfloat {
};
struct Float8 {
}; // 4 bits of exponent
struct Bfloat8 {
}; // 5 bits of exponent
template <class T> SHARED_CODE T encode(int value, T)
{
    return (T)value;
}
SHARED_CODE u16 encode(int value, Bfloat)
{
    return to_bfloat(value);
}
SHARED_CODE u8 encode_8_bits(int value, int mantissa_bits, int bias)
{
    u32 word = bits<u32>((float)value);
    return value ? (word >> 24 & 0x80) | (((word & 0x7fffffff) >> (23 - mantissa_bits)) -
                                          ((127 - bias) << mantissa_bits))
                 : 0;
}
SHARED_CODE u8 encode(int value, Float8)
{
    return encode_8_bits(value, 3, TARGET == GFX942 ? 8 : 7);
}
SHARED_CODE u8 encode(int value, Bfloat8)
{
    return encode_8_bits(value, 2, TARGET == GFX942 ? 16 : 15);
}

// Converts to whichever type of its size the builtin takes.
template <class T, int N> struct Operand {
    T items[N];
    template <class To> SHARED_CODE operator To() const
    {
        return bits<To>(*this);
    }
};

template <class In, int N>
SHARED_CODE auto fragment(const Case &test, int matrix, int block, int index, int first)
{
    Operand<decltype(encode(0, In())), N> part;
    for (int i = 0; i < N; i++)
        part.items[i] = encode(matrix ? element(test, 1, block, first + i, index)
                                      : element(test, 0, block, index, first + i),
                               In());
    return part;
}

// The block and row of a lane's result `item`. Rows come in groups of four, except for doubles.
SHARED_CODE int2 result_place(int lane, int item, int size, bool is_double)
{
    if (size == 4)
        return is_double ? int2(lane / 4 % 4, lane / 16) : int2(lane / 4, item);
    if (is_double)
        return int2(0, 4 * item + lane / 16);
    int per_block = size * size / 64, at = item % per_block;
    return int2(item / per_block, at / 4 * (256 / size) + lane / size * 4 + at % 4);
}

#define MFMA(name, Packed, In, Out, size, depth, blocks)                                        \
    do {                                                                                        \
        constexpr int inputs = size * depth * blocks / 64, outputs = size * size * blocks / 64; \
        int lane = test.lane(), index = lane % size, block = lane / size % blocks;              \
        int first = lane / (size * blocks) * inputs, sum = 0;                                   \
        Operand<Out, outputs> d;                                                                \
        for (int i = 0; i < outputs; i++) {                                                     \
            int2 at = result_place(lane, i, size, sizeof(Out) == 8);                            \
            DEVICE(d.items[i] = element(test, 2, at.x, at.y, index);)                           \
            HOST(d.items[i] = product(test, at.x, at.y, index, depth);)                         \
        }                                                                                       \
        DEVICE(using Result = std::conditional_t<outputs == 1, Out, vec<Out, outputs>>;         \
               d = bits<decltype(d)>(__builtin_amdgcn_mfma_##name(                              \
                   bits<Packed>(fragment<In, inputs>(test, 0, block, index, first)),            \
                   bits<Packed>(fragment<In, inputs>(test, 1, block, index, first)),            \
                   bits<Result>(d), 0, 0, 0));)                                                 \
        for (int i = 0; i < outputs; i++)                                                       \
            sum += (int)d.items[i] * (2 * i + 1);                                               \
        SAME(sum);                                                                              \
    } while (0)

// A has two elements in each four, the first and one other, whose places go in a third operand.
SHARED_CODE int second_place(int row, int k)
{
    return 1 + (row + k / 4) % 3;
}

inline int sparse_product(const Case &test, int row, int column, int depth)
{
    int sum = 0;
    for (int k = 0; k < depth; k += 4)
        for (int at : {k, k + second_place(row, k)})
            sum += element(test, 0, 0, row, at) * element(test, 1, 0, at, column);
    return sum;
}

#define SPARSE_MFMA()                                                                              \
    do {                                                                                           \
        int index = test.lane() % 16, first = test.lane() / 16 * 8, places = 0;                    \
        vec<f16, 4> left;                                                                          \
        for (int i = 0; i < 2; i++) {                                                              \
            int k = first + 4 * i;                                                                 \
            left[2 * i] = element(test, 0, 0, index, k);                                           \
            left[2 * i + 1] = element(test, 0, 0, index, k + second_place(index, k));              \
            places |= second_place(index, k) << (4 * i + 2);                                       \
        }                                                                                          \
        DEVICE(                                                                                    \
            auto d = __builtin_amdgcn_smfmac_f32_16x16x32_f16(                                     \
                left, fragment<f16, 8>(test, 1, 0, index, first), float4v(0), places << 8, 0, 1);) \
        MODEL(float, d[3], sparse_product(test, test.lane() / 16 * 4 + 3, index, 32));             \
    } while (0)

using half4 = vec<f16, 4>;
using float4v = vec<float, 4>;
using short2v = vec<i16, 2>;
using short4v = vec<i16, 4>;

// Element `item` of a lane's part of A (matrix 0) or B lies at depth `k(item)`.
template <class In, int N, class Depth>
SHARED_CODE auto scattered(const Case &test, int matrix, int index, Depth k)
{
    Operand<decltype(encode(0, In())), N> part;
    for (int i = 0; i < N; i++)
        part.items[i] = fragment<In, 1>(test, matrix, 0, index, k(i)).items[0];
    return part;
}

// Of a sparse A, whose `4 * group`th dense element in this lane lies at depth `k(4 * group)`.
template <class In, int N, class Depth>
SHARED_CODE auto compressed(const Case &test, int row, Depth k, u32 &places)
{
    places = 0;
    for (int group = 0; group < N / 2; group++)
        places |= second_place(row, k(4 * group)) << (4 * group + 2);
    return scattered<In, N>(test, 0, row, [&](int i) {
        return k(i / 2 * 4) + i % 2 * second_place(row, k(i / 2 * 4));
    });
}

// gfx950's instructions with an operand of eight registers, whose halves each cover half the depth.
SHARED_CODE void deep_mfma(Case &test)
{
#if __clang_major__ >= 22
    ON(GFX950)
    {
        int index = test.lane() % 16, run = test.lane() / 16;
        u32 places;
        auto left = compressed<f16, 8>(
            test, index, [=](int i) { return 16 * run + i; }, places);
        auto right =
            scattered<f16, 16>(test, 1, index, [=](int i) { return i / 8 * 32 + 8 * run + i % 8; });
        MODEL(float,
              __builtin_amdgcn_smfmac_f32_16x16x64_f16(left, right, float4v(0), places << 16, 0,
                                                       1)[1],
              sparse_product(test, 4 * run + 1, index, 64));

        // A is fp8 and B is fp4, and each 32 elements of a row of A have a scale.
        auto bytes = scattered<Float8, 32>(test, 0, index,
                                           [=](int i) { return i / 16 * 64 + 16 * run + i % 16; });
        vec<int, 8> nibbles = 0;
        for (int i = 0; i < 32; i++) {
            int value = element(test, 1, 0, 32 * run + i, index);
            nibbles[i / 8] |= ("\0\2\4\5\6"[value < 0 ? -value : value] | (value < 0) * 8)
                              << i % 8 * 4;
        }
        HOST(float sum = 0; for (int k = 0; k < 128; k++) sum += ldexpf(
                                element(test, 0, 0, 4 * run + 2, k) * element(test, 1, 0, k, index),
                                (2 + k / 32) % 4 - index % 2);)
        MODEL(float,
              __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(bytes, nibbles, float4v(0), 0, 4, 2,
                                                               (127 + (index + run) % 4) << 16, 1,
                                                               (127 - index % 2) << 8)[2],
              sum);
    }
#endif
}

FAMILY(mfma)
{
    deep_mfma(test);
#if __clang_major__ >= 22
    ON(GFX950)
    {
        using half8 = vec<f16, 8>;
        using bfloat8 = vec<__bf16, 8>;
        using int4v = vec<int, 4>;
        MFMA(f32_16x16x32_f16, half8, f16, float, 16, 32, 1);
        MFMA(f32_32x32x16_bf16, bfloat8, Bfloat, float, 32, 16, 1);
        MFMA(i32_16x16x64_i8, int4v, i8, int, 16, 64, 1);
        MFMA(f32_16x16x32_fp8_fp8, long, Float8, float, 16, 32, 1);
        SPARSE_MFMA();
    }
#endif
    ON(CDNA)
    {
        MFMA(f32_32x32x1f32, float, float, float, 32, 1, 2);
        MFMA(f32_16x16x1f32, float, float, float, 16, 1, 4);
        MFMA(f32_4x4x1f32, float, float, float, 4, 1, 16);
        MFMA(f32_32x32x2f32, float, float, float, 32, 2, 1);
        MFMA(f32_16x16x4f32, float, float, float, 16, 4, 1);
        MFMA(f32_4x4x4f16, half4, f16, float, 4, 4, 16);
        MFMA(f32_32x32x8f16, half4, f16, float, 32, 8, 1);
        MFMA(f32_16x16x16f16, half4, f16, float, 16, 16, 1);
        MFMA(i32_16x16x4i8, int, i8, int, 16, 4, 4);
        // Block 1 of each two lends its A, and the quarters of the wave pass B on.
        HOST(int lane = test.lane();)
        MODEL(float, __builtin_amdgcn_mfma_f32_4x4x1f32(s, t, float4v(1), 1, 1, 3)[2],
              fmaf(test.of_lane(lane / 8 * 8 + 6).s, test.of_lane((lane + 16) % 64).t, 1));
    }
    ON(GFX908 | GFX90A)
    {
        MFMA(i32_32x32x8i8, int, i8, int, 32, 8, 1);
        MFMA(f32_16x16x8bf16, short2v, Bfloat, float, 16, 8, 1);
    }
    ON(GFX90A | GFX942 | GFX950)
    {
        MFMA(f32_16x16x16bf16_1k, short4v, Bfloat, float, 16, 16, 1);
        MFMA(f64_16x16x4f64, double, double, double, 16, 4, 1);
        MFMA(f64_4x4x4f64, double, double, double, 4, 4, 4);
    }
    ON(GFX942)
    {
        using float2v = vec<float, 2>;
        MFMA(i32_16x16x32_i8, long, i8, int, 16, 32, 1);
        MFMA(f32_16x16x8_xf32, float2v, float, float, 16, 8, 1);
#if __clang_major__ > 15
        MFMA(f32_16x16x32_fp8_fp8, long, Float8, float, 16, 32, 1);
        MFMA(f32_32x32x16_bf8_bf8, long, Bfloat8, float, 32, 16, 1);
        SPARSE_MFMA();
        int whole = a % 9 - 4;
        MODEL(u32, __builtin_amdgcn_cvt_pk_fp8_f32(whole * 1.01f, 1e9f, c, true),
              (c & 0xffff) | encode(whole, Float8()) << 16 | 0x80u << 24);
        MODEL(u32, __builtin_amdgcn_cvt_sr_fp8_f32(8.5f, b, c, 2),
              (c & ~0xff0000u) | encode(8 + (b >> 31), Float8()) << 16);
        MODEL(float, __builtin_amdgcn_cvt_f32_bf8(encode(whole, Bfloat8()) << 8, 1), whole);
        MODEL(float, __builtin_amdgcn_cvt_pk_f32_fp8(a & 0x87000000, true)[1],
              a & 0x07000000 ? ldexpf(a >> 24 & 7, -10) * (a >> 31 ? -1 : 1)
              : a >> 31      ? NAN
                             : 0);
#endif
    }
}

// Both halves of the wave hold the inputs; even rows of the result are in the first half.
#define WMMA(In, Out, stride, call)                                               \
    do {                                                                          \
        int index = test.lane() % 16, sum = 0;                                    \
        vec<Out, 8 *stride> d = 0;                                                \
        for (int i = 0; i < 8; i++) {                                             \
            int row = 2 * i + test.lane() / 16;                                   \
            DEVICE(d[i * stride + stride - 1] = element(test, 2, 0, row, index);) \
            HOST(d[i * stride + stride - 1] = product(test, 0, row, index, 16);)  \
        }                                                                         \
        DEVICE(auto left = fragment<In, 16>(test, 0, 0, index, 0);                \
               auto right = fragment<In, 16>(test, 1, 0, index, 0); d = call;)    \
        for (int i = 0; i < 8; i++)                                               \
            sum += (int)d[i * stride + stride - 1] * (2 * i + 1);                 \
        SAME(sum);                                                                \
    } while (0)

// On gfx12 each half of the wave holds half the depth, in runs of 64 bits, and eight rows of D.
#define WMMA12(In, Out, call)                                                                  \
    do {                                                                                       \
        constexpr int run = 8 / sizeof(encode(0, In()));                                       \
        int index = test.lane() % 16, half = test.lane() / 16, sum = 0;                        \
        auto k = [=](int i) { return (i / run * 2 + half) * run + i % run; };                  \
        vec<Out, 8> d;                                                                         \
        for (int i = 0; i < 8; i++) {                                                          \
            DEVICE(d[i] = element(test, 2, 0, 8 * half + i, index);)                           \
            HOST(d[i] = product(test, 0, 8 * half + i, index, 16);)                            \
        }                                                                                      \
        DEVICE(auto left = scattered<In, 8>(test, 0, index, k);                                \
               auto right = scattered<In, 8>(test, 1, index, k); d = __builtin_amdgcn_##call;) \
        for (int i = 0; i < 8; i++)                                                            \
            sum += (int)d[i] * (2 * i + 1);                                                    \
        SAME(sum);                                                                             \
    } while (0)

FAMILY(wmma)
{
#if __clang_major__ >= 22
    ON(GFX1201)
    {
        WMMA12(f16, float, wmma_f32_16x16x16_f16_w32_gfx12(left, right, d));
        WMMA12(Bfloat, float, wmma_f32_16x16x16_bf16_w32_gfx12(left, right, d));
        WMMA12(f16, f16, wmma_f16_16x16x16_f16_w32_gfx12(left, right, d));
        WMMA12(Bfloat8, float, wmma_f32_16x16x16_bf8_bf8_w32_gfx12(left, right, d));
        WMMA12(i8, int, wmma_i32_16x16x16_iu8_w32_gfx12(true, left, true, right, d, false));
        using float8v = vec<float, 8>;
        int index = test.lane() % 16, half = test.lane() / 16;
        auto k = [=](int i) { return i / 8 * 16 + 8 * half + i % 8; };
        u32 places;
        auto left = compressed<f16, 8>(test, index, k, places);
        auto right = scattered<f16, 16>(test, 1, index, k);
        MODEL(float,
              __builtin_amdgcn_swmmac_f32_16x16x32_f16_w32(left, right, float8v(0), places)[5],
              sparse_product(test, 8 * half + 5, index, 32));
    }
#endif
#if __clang_major__ > 15
    ON(GFX11)
    {
        WMMA(f16, float, 1, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(left, right, d));
        WMMA(Bfloat, float, 1, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(left, right, d));
        WMMA(f16, f16, 2, __builtin_amdgcn_wmma_f16_16x16x16_f16_w32(left, right, d, true));
        WMMA(i8, int, 1,
             __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, left, true, right, d, false));
    }
#endif
}
