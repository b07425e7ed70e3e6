// Loads, stores and atomics in each address space, and control flow.
#pragma once
#include "integer.h"

// Each thread stores its record in pieces of every width, and reads another's in other pieces.
union Record {
    vec<u32, 4> quads[3];
    vec<u32, 3> triple;
    u64 longs[6];
    u32 words[12];
    u16 shorts[24];
    i16 signed_shorts[24];
    u8 bytes[48];
    i8 signed_bytes[48];
};

__attribute__((always_inline)) SHARED_CODE void store_record(Record &to, const Input &in)
{
    to.quads[0] = vec<u32, 4>{in.a, in.b, in.c, in.a ^ in.b};
    to.longs[2] = in.x;
    to.longs[3] = in.y;
    to.quads[2] = in.c;
    to.shorts[16 + in.a % 8] = in.b >> 16;
    to.bytes[32 + in.b % 16] = in.a;
    to.words[in.c % 12] = in.a + 1;
}

__attribute__((always_inline)) SHARED_CODE void load_record(Case &test, const Record &from, u32 a,
                                                            u32 b)
{
    SAME(from.bytes[a % 48]);
    SAME((int)from.signed_bytes[b % 48]);
    SAME(from.shorts[a % 24]);
    SAME((int)from.signed_shorts[b % 24]);
    SAME(from.words[a % 6] - from.words[a % 6 + 5]);
    SAME(from.longs[b % 3] ^ from.longs[b % 3 + 3]);
    vec<u32, 4> quad = from.quads[a % 3];
    SAME(quad.x + 3 * quad.y + 5 * quad.z + 7 * quad.w);
    SAME(bits<u32>(vec<u16, 2>{from.shorts[b % 24], from.shorts[(a >> 8) % 24]}));
}

__device__ Record global_records[2][THREADS];
__constant__ u32 constants[8] = {3, 1, 4, 1, 5, 9, 2, 6};

FAMILY(load_store)
{
    int self = test.id % BLOCK, other = (self + 37) % BLOCK;
#ifdef __HIP_DEVICE_COMPILE__
    __shared__ Record lds[2][BLOCK];
    Record *global = global_records[0] + blockIdx.x * BLOCK, own;
    Record *flat = blockIdx.x ? lds[1] : global_records[1];
    store_record(lds[0][self], test.all[test.id]);
    store_record(global[self], test.all[test.id]);
    store_record(flat[self], test.all[test.id]);
    store_record(own, test.of_thread(other));
    __syncthreads();
    load_record(test, lds[0][other], a, b);
    load_record(test, global[other], a, b);
    load_record(test, flat[other], a, b);
    load_record(test, own, a, b);
    load_record(test, *(c % 3 == 0 ? &own : c % 3 == 1 ? &lds[0][other] : &global[other]), a, b);
#else
    Record record;
    store_record(record, test.of_thread(other));
    for (int space = 0; space < 5; space++)
        load_record(test, record, a, b);
#endif
    MODEL(u32, constants[a % 8], "\3\1\4\1\5\11\2\6"[a % 8]);
}

struct Cells {
    u32 add, sub, all, any, odd, low, high, count, swapped;
    int signed_low, signed_high;
    u64 wide_add, wide_high, wide_odd;
    float sum, fast_sum;
    double wide_sum;
};

#define RELAXED(operation, cell, value) __atomic_fetch_##operation(&cell, value, __ATOMIC_RELAXED)

// The order of the threads makes no difference to any of these.
__attribute__((always_inline)) SHARED_CODE void update_cells(Cells &cells, const Input &in)
{
    RELAXED(add, cells.add, in.a);
    RELAXED(sub, cells.sub, in.b);
    RELAXED(and, cells.all, in.a | 0xf0f0f0f);
    RELAXED(or, cells.any, in.a & in.b & 0xff00ff);
    RELAXED(xor, cells.odd, in.c);
    RELAXED(min, cells.low, in.a | 64);
    RELAXED(max, cells.high, in.b >> 1);
    RELAXED(min, cells.signed_low, (int)in.a / 2);
    RELAXED(max, cells.signed_high, (int)in.b / 2);
    RELAXED(add, cells.wide_add, in.x);
    RELAXED(max, cells.wide_high, in.y >> 1);
    RELAXED(xor, cells.wide_odd, in.x);
    u32 seen = 0;
    while (!__atomic_compare_exchange_n(&cells.swapped, &seen, seen + in.c, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
        ;
    float whole = (int)in.s;
    DEVICE(__builtin_amdgcn_atomic_inc32(&cells.count, 49, __ATOMIC_RELAXED, "agent");
           atomicAdd(&cells.sum, whole); atomicAdd(&cells.wide_sum, (double)whole);)
    HOST(cells.count = (cells.count + 1) % 50; cells.sum += whole; cells.wide_sum += whole;)
}

__attribute__((always_inline)) SHARED_CODE void read_cells(Case &test, const Cells &cells)
{
    SAME(cells.add);
    SAME(cells.sub);
    SAME(cells.all);
    SAME(cells.any);
    SAME(cells.odd);
    SAME(cells.low);
    SAME(cells.high);
    SAME(cells.count);
    SAME(cells.swapped);
    SAME(cells.signed_low);
    SAME(cells.signed_high);
    SAME(cells.wide_add);
    SAME(cells.wide_high);
    SAME(cells.wide_odd);
    SAME(cells.sum);
    SAME(cells.wide_sum);
}

__device__ Cells global_cells[THREADS / BLOCK];
__device__ u32 global_words[THREADS];

FAMILY(atomics)
{
    Cells start = {};
    start.all = start.low = ~0u;
#ifdef __HIP_DEVICE_COMPILE__
    __shared__ Cells lds;
    Cells &global = global_cells[blockIdx.x];
    if (threadIdx.x == 0)
        lds = global = start;
    __syncthreads();
    update_cells(lds, test.all[test.id]);
    update_cells(global, test.all[test.id]);
    __syncthreads();
    read_cells(test, lds);
    read_cells(test, global);
    u32 *own = &global_words[test.id];
    *own = a;
#else
    for (int i = 0; i < BLOCK; i++)
        update_cells(start, test.of_thread(i));
    read_cells(test, start);
    read_cells(test, start);
#endif
    MODEL(u32, atomicExch(own, b), a);
    MODEL(u32, atomicAdd(own, c), b);
    MODEL(u32, __builtin_amdgcn_atomic_dec32(own, a, __ATOMIC_RELAXED, "agent"), b + c);
    MODEL(u32, atomicCAS(own, a, 0), b + c == 0 || b + c > a ? a : b + c - 1);
}

#define IN_SPACE(space, type, pointer) ((__attribute__((address_space(space))) type *)(pointer))

// Loads that hand each lane a column of the rows that its neighbours name, and that go to LDS.
FAMILY(transposed)
{
#if __clang_major__ >= 22
    int lane = test.lane();
    HOST(
        auto byte_of = [&](int other, int i) { return ((const u8 *)&test.of_lane(other))[i]; };
        auto short_of =
            [&](int other, int i) {
                return byte_of(other, 2 * i) | byte_of(other, 2 * i + 1) << 8;
            };)
    using shorts4 = vec<i16, 4>;
    using shorts8 = vec<i16, 8>;
    using ints2 = vec<int, 2>;
    using bytes8 = vec<u8, 8>;
    ON(GFX1201)
    {
        DEVICE(const Input *row = &test.all[test.id];)
        MODEL(u16, __builtin_amdgcn_global_load_tr_b128_v8i16(IN_SPACE(1, shorts8, row))[c % 8],
              short_of(lane / 8 * 8 + c % 8, lane % 8));
        MODEL(
            u8,
            bits<bytes8>(__builtin_amdgcn_global_load_tr_b64_v2i32(IN_SPACE(1, ints2, row)))[c % 8],
            byte_of(lane / 8 * 8 + c % 8, lane % 8));
    }
    ON(GFX950)
    {
        DEVICE(__shared__ vec<u32, 4> rows[BLOCK]; auto *row = &rows[threadIdx.x];
               __builtin_amdgcn_global_load_lds(IN_SPACE(1, void, &test.all[test.id]),
                                                IN_SPACE(3, void, &rows[threadIdx.x / 64 * 64]),
                                                TARGET == GFX950 ? 16 : 4, 0, 0);
               __syncthreads();)
        MODEL(u32, row->z, c);
        MODEL(u16, __builtin_amdgcn_ds_read_tr16_b64_v4i16(IN_SPACE(3, shorts4, row))[c % 4],
              short_of(lane / 16 * 16 + c % 4 * 4 + lane / 4 % 4, lane % 4));
        MODEL(u8,
              bits<bytes8>(__builtin_amdgcn_ds_read_tr8_b64_v2i32(IN_SPACE(3, ints2, row)))[c % 8],
              byte_of(lane / 16 * 16 + c % 8 * 2 + lane / 8 % 2, lane % 8));
    }
#endif
}

__attribute__((noinline)) SHARED_CODE u32 ackermann(u32 m, u32 n)
{
    return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}
__attribute__((noinline)) SHARED_CODE u32 twice(u32 value)
{
    return 2 * value;
}
__attribute__((noinline)) SHARED_CODE u32 square(u32 value)
{
    return value * value;
}

FAMILY(control)
{
    u32 steps = 0;
    for (u32 n = a % 97 + 1; n != 1 && steps < b % 64; steps++)
        n = n & 1 ? 3 * n + 1 : n / 2;
    SAME(steps);
    switch (c % 5) {
    case 0:
        steps += a;
        break;
    case 1:
        steps ^= b;
        [[fallthrough]];
    case 3:
        steps = steps / (a | 1);
        break;
    default:
        steps = ackermann(a % 3, b % 3);
    }
    SAME(steps);
    u32 (*volatile function)(u32) = a & 4 ? twice : square;
    SAME(function(b));
    u32 table[70];
    for (int i = 0; i < 70; i++)
        table[i] = a * i + b;
    table[b % 70] = c;
    SAME(table[a % 70] + table[c % 70]);
    // Small enough for registers, which are then indexed.
    vec<u32, 16> registers = a;
    registers[b % 16] = c;
    registers[test.id / BLOCK + 3] += b;
    SAME(registers[c % 16] + registers[test.id / BLOCK + 2]);
}
