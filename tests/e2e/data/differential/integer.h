// Integer arithmetic. With inputs that are the same for a whole wave, it becomes scalar code.
#pragma once
#include "harness.h"

template <class T> SHARED_CODE T least(T a, T b)
{
    return a < b ? a : b;
}
template <class T> SHARED_CODE T most(T a, T b)
{
    return a > b ? a : b;
}
template <class T> SHARED_CODE T clamp(T value, T low, T high)
{
    return least(most(value, low), high);
}
SHARED_CODE int sign_extend(u32 value, int width)
{
    return (int)(value << (32 - width)) >> (32 - width);
}

template <class T> SHARED_CODE u32 order(T a, T b)
{
    return (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a >= b) << 4 | (a > b) << 5;
}

FAMILY(integer32)
{
    int i = a, j = b;
    SAME(a + b);
    SAME(a - b);
    SAME(17 - a);
    SAME(a + b + c);
    SAME(a * b);
    SAME(a * b + c);
    SAME(a & b);
    SAME(a | b);
    SAME(a ^ b);
    SAME(~a);
    SAME(a & ~b);
    SAME(a | ~b);
    SAME(~(a ^ b));
    SAME(~(a & c));
    SAME(~(a | c));
    SAME(a | b | c);
    SAME(a ^ b ^ c);
    SAME((a & b) | c);
    SAME((a ^ c) + b);
    SAME((b & c) | (~b & a));
    SAME(a << (b & 31));
    SAME(a >> (b & 31));
    SAME(i >> (b & 31));
    SAME((a << 3) + b);
    SAME((a + c) << 5);
    SAME(a << 7 | c);
    SAME(__builtin_rotateleft32(a, b));
    SAME((a >> 5) & 0x3ff);
    SAME(sign_extend(a >> 7, 11));
    SAME((int)(i8)a);
    SAME((int)(i16)a);
    SAME(((1u << (a & 31)) - 1) << (b & 31));
    SAME(a | 1u << (b & 31));
    SAME((u32)((u64)a * b >> 32));
    SAME((int)((i64)i * j >> 32));
    SAME((a & 0xffffff) * (b & 0xffffff));
    SAME((a & 0xfff) * (b & 0xffff) + c);
    SAME((i64)sign_extend(a, 24) * sign_extend(b, 24));
    SAME((u64)(a & 0xffffff) * (b >> 8));
    SAME(least(a, b));
    SAME(most(a, b));
    SAME(least(i, j));
    SAME(most(i, j));
    SAME(least(least(i, j), (int)c));
    SAME(most(most(a, b), c));
    SAME(clamp(i, -5, 900));
    SAME(clamp(a, 3u, 70u));
    SAME(i < 0 ? 0 - a : a);
    SAME(a > b ? a - b : b - a);
    SAME(__builtin_popcount(a));
    SAME(a ? __builtin_clz(a) : 32);
    SAME(a ? __builtin_ctz(a) : -1);
    SAME(__builtin_bitreverse32(a));
    SAME(__builtin_bswap32(a));
    SAME(order(a, b));
    SAME(order(i, j));
    SAME(order(i, -3));
    SAME(order(a, 4000u));
    SAME(a < b ? c : a);
    SAME(a + b < a ? ~0u : a + b);
    SAME(a > b ? a - b : 0);
    SAME((int)clamp((i64)i + j, (i64)INT32_MIN, (i64)INT32_MAX));
    SAME(c + (a < b));
    SAME(c - (i < j));
    SAME(a / (b | 1));
    SAME(a % (b | 1));
    SAME((i | 1) / (j | 1));
    SAME((i | 1) % (j | 1));
    SAME(a / 7);
    SAME(i / 10);
    SAME(i % 48);
    SAME((a & 0xffff) / ((b & 0xff) + 1));
}

FAMILY(integer64)
{
    i64 i = x, j = y;
    SAME(x + y);
    SAME(x - y);
    SAME(x * y);
    SAME((u64)a * b + x);
    SAME((u64)((i64)(int)a * (int)b) + x);
    SAME((x << 2) + y);
    SAME(x & y);
    SAME(x | ~y);
    SAME(x ^ y);
    SAME(~x);
    SAME(x << (a & 63));
    SAME(x >> (a & 63));
    SAME(i >> (a & 63));
    SAME((u32)(x >> (a & 31)));
    SAME((i64)(int)a);
    SAME((i64)(x << 20) >> 31);
    SAME(least(x, y));
    SAME(most(i, j));
    SAME(__builtin_popcountll(x));
    SAME(x ? __builtin_clzll(x) : 64);
    SAME(x ? __builtin_ctzll(x) : 64);
    SAME(__builtin_bitreverse64(x));
    SAME(order(x, y));
    SAME(order(i, j));
    SAME(a & 1 ? x : y);
    SAME(x / (y | 1));
    SAME((i | 1) % (j | 1));
    SAME(x / 1000);
    SAME((u64)((unsigned __int128)x * y >> 64));
}

FAMILY(integer16)
{
    u16 d = a, e = b;
    i16 i = a, j = b;
    SAME((u16)(d + e));
    SAME((u16)(d - e));
    SAME((u16)((u32)d * e));
    SAME((u16)((u32)d * e + c));
    SAME((u16)(d << (e & 15)));
    SAME((u16)(d >> (e & 15)));
    SAME((i16)(i >> (e & 15)));
    SAME(least(d, e));
    SAME(most(i, j));
    SAME(clamp<i16>(i, -9, 99));
    SAME(order(d, e));
    SAME(order(i, j));
    SAME((u8)(a + b));
    SAME((i8)((i8)a * (i8)b));
    SAME((u8)a / ((u8)b | 1));
    SAME((a >> 16) + (b & 0xff));
    SAME((a >> 8 & 0xff) * (b >> 24));
    SAME((a & 0xffff) | b << 16);
    SAME((a >> 16) | (b & 0xffff0000));
    SAME((a >> 24) | (b & 0xff00) | (a << 24));
}

// The 16-bit instructions that a compiler seldom picks.
FAMILY(saturating16)
{
    HOST(int i = (i16)a, j = (i16)b, z = (i16)c; u32 d = (u16)a, e = (u16)b;)
    SAME(__builtin_elementwise_add_sat(bits<vec<u16, 1>>((u16)a), bits<vec<u16, 1>>((u16)b))[0]);
    SAME(__builtin_elementwise_sub_sat(bits<vec<i16, 1>>((u16)a), bits<vec<i16, 1>>((u16)b))[0]);
    MODEL(i16, ASM("v_mad_i16 %0, %1, %2, %3 clamp", a, b, c), clamp(i * j + z, -32768, 32767));
    MODEL(u16, ASM("v_mad_u16 %0, %1, %2, %3 clamp", a, b, c), least(d * e + (u16)c, 65535u));
    MODEL(i16, ASM("v_min3_i16 %0, %1, %2, %3", a, b, c), least(least(i, j), z));
    MODEL(u32, ASM_INTO("v_max3_u16 %0, %1, %2, %1 op_sel:[0,0,1,1]", a, b, c),
          most(most(d, e), a >> 16) << 16 | (u16)c);
    MODEL(u32, ASM("v_mad_i32_i16 %0, %1, %2, %3", a, b, c), (u32)(i * j) + c);
    MODEL(i16, ASM("v_pk_mad_i16 %0, %1, %2, %3 clamp", a, b, c), clamp(i * j + z, -32768, 32767));
    MODEL(u16, ASM("v_sat_pk_u8_i16 %0, %1", a, b, c),
          clamp(i, 0, 255) | clamp((int)a >> 16, 0, 255) << 8);
    MODEL(i16, __builtin_amdgcn_cvt_pk_i16(a, b)[1], clamp<int>(b, -32768, 32767));
    MODEL(i16, __builtin_amdgcn_cvt_pknorm_i16(s, t / 4)[1],
          rint(clamp(t / 4.0, -1.0, 1.0) * 32767));
}

FAMILY(packed_integer)
{
    auto d = bits<vec<u16, 2>>(a), e = bits<vec<u16, 2>>(b), z = bits<vec<u16, 2>>(c);
    auto i = bits<vec<i16, 2>>(a), j = bits<vec<i16, 2>>(b);
    SAME(bits<u32>(d + e));
    SAME(bits<u32>(d - e.yx));
    SAME(bits<u32>(d * e + z));
    SAME(bits<u32>(d + 5));
    SAME(bits<u32>(d << (e & 15)));
    SAME(bits<u32>(d >> (e & 15)));
    SAME(bits<u32>(i >> (j & 15)));
    SAME(bits<u32>(__builtin_elementwise_min(d, e)));
    SAME(bits<u32>(__builtin_elementwise_max(d.yy, e)));
    SAME(bits<u32>(__builtin_elementwise_min(i, j)));
    SAME(bits<u32>(__builtin_elementwise_max(i, j)));
    SAME(bits<u32>(__builtin_elementwise_add_sat(d, e)));
    SAME(bits<u32>(__builtin_elementwise_sub_sat(i, j)));
    SAME(bits<u32>(bits<vec<u8, 4>>(a) + bits<vec<u8, 4>>(b).wzyx));
}

inline u32 permute_bytes(u32 high, u32 low, u32 selectors)
{
    u64 all = (u64)high << 32 | low;
    u32 result = 0;
    for (int i = 0; i < 4; i++) {
        u32 pick = selectors >> 8 * i & 0xff, byte = pick == 12 ? 0 : 0xff;
        if (pick < 8)
            byte = all >> 8 * pick & 0xff;
        else if (pick < 12)
            byte = all >> (16 * (pick - 8) + 15) & 1 ? 0xff : 0;
        result |= byte << 8 * i;
    }
    return result;
}

// The sum over the `width`-bit fields of two words.
template <class Term> u32 over_fields(u32 a, u32 b, int width, bool is_signed, Term term)
{
    u32 sum = 0;
    for (int at = 0; at < 32; at += width) {
        i64 left = a >> at & ((1u << width) - 1), right = b >> at & ((1u << width) - 1);
        sum += is_signed ? term((i64)sign_extend(left, width), (i64)sign_extend(right, width))
                         : term(left, right);
    }
    return sum;
}

FAMILY(bit_fields)
{
    HOST(auto distance = [](i64 left, i64 right) { return std::abs(left - right); };)
    MODEL(u32, __builtin_amdgcn_perm(a, b, c & 0x0f0f0f0f), permute_bytes(a, b, c & 0x0f0f0f0f));
    MODEL(u32, __builtin_amdgcn_alignbit(a, b, c), ((u64)a << 32 | b) >> (c & 31));
    MODEL(u32, __builtin_amdgcn_alignbyte(a, b, c & 3), ((u64)a << 32 | b) >> 8 * (c & 3));
    MODEL(u32, __builtin_amdgcn_ubfe(a, b, c), a >> (b & 31) & ((1u << (c & 31)) - 1));
    MODEL(u32, __builtin_amdgcn_sbfe(a, b & 15, (c & 15) + 1),
          sign_extend(a >> (b & 15), (c & 15) + 1));
    MODEL(u32, __builtin_amdgcn_sad_u8(a, b, c), c + over_fields(a, b, 8, false, distance));
    MODEL(u32, __builtin_amdgcn_sad_u16(a, b, c), c + over_fields(a, b, 16, false, distance));
    MODEL(u32, __builtin_amdgcn_sad_hi_u8(a, b, c),
          c + (over_fields(a, b, 8, false, distance) << 16));
    MODEL(u32, __builtin_amdgcn_lerp(a, b, 0), (a & b) + ((a ^ b) >> 1 & 0x7f7f7f7f));
    MODEL(u32, bits<u32>(__builtin_amdgcn_cvt_pk_u16(a, b)),
          least(a, 0xffffu) | least(b, 0xffffu) << 16);
    MODEL(u32, ASM("v_mad_u32_u16 %0, %1, %2, %3 op_sel:[1,0,0,0]", a, b, c),
          (a >> 16) * (b & 0xffff) + c);
    MODEL(u32, ASM("v_med3_i32 %0, %1, %2, %3", a, b, c),
          most(least<int>(a, b), least<int>(most<int>(a, b), c)));
}

FAMILY(sdwa)
{
    ON(CDNA | GFX1030)
    {
        MODEL(
            u32,
            ASM("v_xor_b32_sdwa %0, %1, %2 dst_sel:DWORD src0_sel:BYTE_2 src1_sel:WORD_1", a, b, c),
            (a >> 16 & 0xff) ^ b >> 16);
        MODEL(u32,
              ASM("v_max_i32_sdwa %0, sext(%1), sext(%2) src0_sel:BYTE_1 src1_sel:WORD_0", a, b, c),
              most<int>((i8)(a >> 8), (i16)b));
        MODEL(u32, ASM("v_or_b32_sdwa %0, %1, %2 dst_sel:BYTE_1 dst_unused:UNUSED_PAD", a, b, c),
              ((a | b) & 0xff) << 8);
        MODEL(u32, ASM("v_or_b32_sdwa %0, %1, %2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", a, b, c),
              (u32)(i8)(a | b) << 8);
        MODEL(u32,
              ASM_INTO("v_and_b32_sdwa %0, %1, %2 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE", a, b,
                       c),
              (a & b) << 16 | (c & 0xffff));
    }
    SAME((float)(a >> 16 & 0xff));
    SAME((float)(i16)(a >> 16));
    SAME((a >> 24) == (b & 0xff));
}
