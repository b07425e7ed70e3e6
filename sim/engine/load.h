/* Moves data from memory to registers. It is inline, since loads take more time than all else. */
#ifndef GAIA_SIM_ENGINE_LOAD_H
#define GAIA_SIM_ENGINE_LOAD_H

#include "sim/engine/access.h"

/* Turns eight elements of four dwords, two in each vector, into four rows of eight. */
INLINE void transpose(u32x8 v[4])
{
    u32x8 pairs[4] = {VECTOR_JOIN_FIRST(v[0], v[1]), VECTOR_JOIN_SECOND(v[0], v[1]),
                      VECTOR_JOIN_FIRST(v[2], v[3]), VECTOR_JOIN_SECOND(v[2], v[3])};
    for (size_t i = 0; i < 2; i++) {
        v[2 * i] = VECTOR_SHUFFLE(pairs[i], pairs[i + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        v[2 * i + 1] = VECTOR_SHUFFLE(pairs[i], pairs[i + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
}

/* Loads eight lanes. Each is one move, whatever its width, and shuffles sort them into rows. */
INLINE void gather(uint32_t *to, const uint8_t *base, const uint32_t *at, size_t dwords)
{
#define ELEMENT(type, lane) (*(const type *)(base + at[lane]))
#define TWO(lane)                                                \
    (u32x4)(u64x2)                                               \
    {                                                            \
        ELEMENT(loose_u64, lane), ELEMENT(loose_u64, (lane) + 1) \
    }
#define FOUR(lane)                                                                                \
    (u32x4)                                                                                       \
    {                                                                                             \
        ELEMENT(loose_u32, lane), ELEMENT(loose_u32, (lane) + 1), ELEMENT(loose_u32, (lane) + 2), \
            ELEMENT(loose_u32, (lane) + 3)                                                        \
    }
    if (dwords == 4) {
        u32x8 v[4];
        for (size_t i = 0; i < 4; i++)
            v[i] = VECTOR_OF_HALVES(ELEMENT(loose_u32x4, i), ELEMENT(loose_u32x4, i + 4));
        transpose(v);
        for (size_t k = 0; k < 4; k++)
            VECTOR_AT(to + k * ROW) = v[k];
    } else if (dwords == 2) {
        u32x8 first = VECTOR_OF_HALVES(TWO(0), TWO(4));
        u32x8 second = VECTOR_OF_HALVES(TWO(2), TWO(6));
        VECTOR_AT(to) = VECTOR_LOW_HALVES(first, second);
        VECTOR_AT(to + ROW) = VECTOR_HIGH_HALVES(first, second);
    } else {
        for (size_t k = 0; k < dwords; k++, base += 4)
            VECTOR_AT(to + k * ROW) = VECTOR_OF_HALVES(FOUR(0), FOUR(4));
    }
#undef FOUR
#undef TWO
#undef ELEMENT
}

/* What `at` is relative to. It lies outside the region, so it is no pointer until they are added. */
INLINE uint8_t *base_of(const struct access *access)
{
    return (uint8_t *)((uintptr_t)access->region.host + access->bias); // NOLINT(*-int-to-ptr)
}

/* Loads runs that read one element each, or consecutive dwords. Returns false for any others. */
INLINE bool load_runs(const struct access *access, uint32_t *rows, size_t dwords, uint64_t runs)
{
    const uint8_t *base = base_of(access);
    if (access->stride == 0) {
        FOR_RUNS (first, runs) {
            const loose_u32 *from = (const loose_u32 *)(base + access->at[first]);
            for (size_t k = 0; k < dwords; k++) {
                u32x8 value = VECTOR_OF(from[k]);
                VECTOR_AT(rows + k * ROW + first) = value;
                VECTOR_AT(rows + k * ROW + first + 8) = value;
            }
        }
        return true;
    }
    if (dwords != 1 || access->stride != 4)
        return false;
    FOR_RUNS (first, runs) {
        const uint8_t *from = base + access->at[first];
        u32x8 low = VECTOR_AT(from);
        u32x8 high = VECTOR_AT(from + sizeof(u32x8));
        VECTOR_AT(rows + first) = low;
        VECTOR_AT(rows + first + 8) = high;
    }
    return true;
}

INLINE void load_dwords(const struct access *access, uint32_t *rows, size_t dwords)
{
    const uint8_t *base = base_of(access);
    uint64_t rest = access->lanes;
    if (load_runs(access, rows, dwords, access->runs))
        rest &= ~access->runs;
    for (size_t first = 0; rest; first += 8, rest >>= 8) {
        if ((uint8_t)rest == UINT8_MAX) {
            gather(rows + first, base, access->at + first, dwords);
            continue;
        }
        FOR_ACTIVE (i, (uint8_t)rest)
            for (size_t k = 0; k < dwords; k++)
                rows[k * ROW + first + i] = ((const loose_u32 *)(base + access->at[first + i]))[k];
    }
}

void load_narrow(const struct access *access, uint32_t *row);

INLINE void load_rows(const struct access *access, uint32_t *rows)
{
    if (access->form.bytes == 4)
        load_dwords(access, rows, 1);
    else if (access->form.bytes == 16)
        load_dwords(access, rows, 4);
    else if (access->form.bytes == 8)
        load_dwords(access, rows, 2);
    else if (access->form.bytes == 12)
        load_dwords(access, rows, 3);
    else
        load_narrow(access, rows);
}

#endif
