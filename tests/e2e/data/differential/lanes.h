// Operations between the lanes of a wave. The host reads the other lanes' inputs.
#pragma once
#include "integer.h"

#define DPP(control, rows, banks, zero) \
    __builtin_amdgcn_update_dpp(b, a, control, rows, banks, zero)

FAMILY(dpp)
{
    HOST(
        int lane = test.lane(), row = lane & ~15, at = lane & 15;
        auto from = [&](int other) { return test.of_lane(other).a; };)
    MODEL(u32, DPP(0x1b, 15, 15, false), from(lane ^ 3));
    MODEL(u32, DPP(0x103, 15, 15, false), at < 13 ? from(lane + 3) : b);
    MODEL(u32, DPP(0x112, 15, 15, true), at >= 2 ? from(lane - 2) : 0);
    MODEL(u32, DPP(0x125, 15, 15, false), from(row + ((at - 5) & 15)));
    MODEL(u32, DPP(0x140, 5, 15, false), lane & 16 ? b : from(row + 15 - at));
    MODEL(u32, DPP(0x141, 15, 6, false), at >= 4 && at < 12 ? from(lane ^ 7) : b);
    MODEL(u32, b + __builtin_amdgcn_update_dpp(0u, a, 0x111, 15, 15, true),
          b + (at ? from(lane - 1) : 0));
    ON(CDNA)
    {
        MODEL(u32, DPP(0x130, 15, 15, false), lane < 63 ? from(lane + 1) : b);
        MODEL(u32, DPP(0x134, 15, 15, false), from((lane + 1) & 63));
        MODEL(u32, DPP(0x138, 15, 15, true), lane ? from(lane - 1) : 0);
        MODEL(u32, DPP(0x13c, 15, 15, false), from((lane - 1) & 63));
        MODEL(u32, DPP(0x142, 10, 15, false), lane & 16 ? from(row - 1) : b);
        MODEL(u32, DPP(0x143, 12, 15, false), lane & 32 ? from(31) : b);
    }
    ON(GFX90A | GFX942 | GFX950 | RDNA) MODEL(u32, DPP(0x155, 15, 15, false), from(row + 5));
    ON(RDNA)
    {
        MODEL(u32, DPP(0x169, 15, 15, false), from(lane ^ 9));
        MODEL(u32, ASM_INTO("v_mov_b32_dpp %0, %1 dpp8:[7,6,5,4,3,2,1,0]", a, b, c),
              from(lane ^ 7));
        MODEL(u32, __builtin_amdgcn_permlane16(b, a, 0x89abcdef, 0x01234567, false, false),
              from(lane ^ 15));
        MODEL(u32, __builtin_amdgcn_permlanex16(b, a, 0x76543210, 0xfedcba98, false, false),
              from(lane ^ 16));
    }
#if __clang_major__ >= 22
    ON(GFX1201)
    {
        MODEL(u32, __builtin_amdgcn_permlane16_var(c, a, b, false, false), from(row + b % 16));
        MODEL(u32, __builtin_amdgcn_permlanex16_var(c, a, b, false, false),
              from((row ^ 16) + b % 16));
    }
    ON(GFX950)
    {
        DEVICE(auto rows = __builtin_amdgcn_permlane16_swap(a, b, false, false);
               auto halves = __builtin_amdgcn_permlane32_swap(a, b, false, false);)
        MODEL(u32, rows[0], lane & 16 ? test.of_lane(lane - 16).b : a);
        MODEL(u32, rows[1], lane & 16 ? b : from(lane + 16));
        MODEL(u32, halves[0], lane & 32 ? test.of_lane(lane - 32).b : a);
        MODEL(u32, halves[1], lane & 32 ? b : from(lane + 32));
    }
#endif
}

FAMILY(permute)
{
    int lane = test.lane();
    HOST(auto from = [&](int other) { return test.of_lane(other).a; };)
    MODEL(u32, __builtin_amdgcn_ds_bpermute(b % WAVE * 4, a), from(b % WAVE));
    MODEL(u32, __builtin_amdgcn_ds_permute((lane + 5) % WAVE * 4, a),
          from((lane + WAVE - 5) % WAVE));
    MODEL(u32, __builtin_amdgcn_ds_swizzle(a, 0x041f), from(lane ^ 1));
    MODEL(u32, __builtin_amdgcn_ds_swizzle(a, 0x0078), from((lane & ~7) | 3));
    MODEL(u32, __builtin_amdgcn_ds_swizzle(a, 0x1c1f), from(lane ^ 7));
    MODEL(u32, __builtin_amdgcn_ds_swizzle(a, 0x2a3b),
          from((lane & 32) | (((lane & 27) | 17) ^ 10)));
    MODEL(u32, __builtin_amdgcn_ds_swizzle(a, 0x804e), from(lane ^ 2));
    MODEL(u32, __shfl_xor(a, 9), from(lane ^ 9));
    MODEL(u32, __shfl_up(a, 3, 16), from(lane % 16 < 3 ? lane : lane - 3));
    MODEL(u64, __shfl_down(x, 4), test.of_lane(lane + 4 < WAVE ? lane + 4 : lane).x);
    MODEL(u32, __builtin_amdgcn_readlane(a, 21), from(21));
    MODEL(u32, __builtin_amdgcn_readfirstlane(a), from(0));
    MODEL(u32, ASM_INTO("v_writelane_b32 %0, 42, 7", a, b, c), lane == 7 ? 42 : c);
    MODEL(int, __lane_id(), lane);
}

FAMILY(ballot)
{
    HOST(
        u64 odd = 0, less = 0; for (int i = 0; i < WAVE; i++) {
            odd |= (u64)(test.of_lane(i).a & 1) << i;
            less |= (u64)(test.of_lane(i).f < test.of_lane(i).g) << i;
        })
    u64 all = ~0ull >> (64 - WAVE);
    MODEL(u64, __ballot(a & 1) & all, odd);
    MODEL(u64, __ballot(f < g) & all, less);
    MODEL(bool, __any(a & 1), odd != 0);
    MODEL(bool, __all(a & 1), odd == all);
    MODEL(u32, __builtin_amdgcn_mbcnt_hi(b, __builtin_amdgcn_mbcnt_lo(a, 0)),
          __builtin_popcountll(((u64)b << 32 | a) & ((1ull << test.lane()) - 1)));
    // Not one of the ballots above, whose result the compiler would reuse.
    if (a & 1)
        MODEL(u64, __ballot(!(f < g)) & all, odd & ~less);
    else
        MODEL(u32, __builtin_amdgcn_readfirstlane(b), test.of_lane(__builtin_ctzll(~odd)).b);
}
