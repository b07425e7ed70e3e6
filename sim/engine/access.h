/*
 * One wave's access to memory: finds the bytes, checks the bounds, moves the data, and shows it to
 * the cost model and the checks.
 *
 * Most accesses are regular: within each run of 16 lanes the address steps by one stride, often 0
 * or the element's size. Those are checked and moved a run at a time.
 */
#ifndef GAIA_SIM_ENGINE_ACCESS_H
#define GAIA_SIM_ENGINE_ACCESS_H

#include "sim/isa/number.h"
#include "sim/timing/trace.h"

#define RUN 16
#define RUN_STARTS UINT64_C(0x0001000100010001)

/* An allocation, a workgroup's LDS, or a wave's scratch. */
struct region {
    uint8_t *host;
    uint8_t *written; /* a bit for each byte, or NULL; see struct sim_allocation */
    uint64_t size;
    struct sim_allocation *allocation; /* of global memory */
};

struct access {
    /* The instruction fills these in. */
    struct wave *wave;
    const struct inst *inst;
    struct memory_form form;
    unsigned reg;   /* the first vector register loaded or stored */
    uint64_t lanes; /* that take part */

    /* access_aim() fills these in, and `at`. */
    uint64_t runs; /* the lanes of the complete runs, if all of those step by `stride`; else 0 */
    int64_t stride;
    int64_t lowest, highest; /* of `at` */

    /* The engine fills these in. */
    enum trace_space space;
    struct region region;
    uint64_t bias; /* at[lane] + bias is the offset in the region */

    uint32_t at[ROW] ALIGNED_ROWS;
};

/* Visits the first lane of each run in a lane mask. */
#define FOR_RUNS(first, runs) \
    UNROLLED for (size_t first = 0; first < ROW; first += RUN) if ((runs) >> first & 1)

/* Added to addresses in LDS and scratch, which may be negative before their displacement. */
#define ACCESS_LOCAL_SHIFT UINT32_C(0x80000000)

void access_aim_irregular(struct access *access);

/* Takes the low halves of the addresses from a row, each plus `shift`. Some lane must be active. */
INLINE void access_aim(struct access *access, const uint32_t *row, uint32_t shift)
{
    uint64_t lanes = access->lanes;
    int32_t stride = (int32_t)(row[1] - row[0]);
    u32x8 steps[2] = {VECTOR_RAMP * (uint32_t)stride, (VECTOR_RAMP + 8) * (uint32_t)stride};
    u32x8 uneven = {0};
    uint32_t lowest = UINT32_MAX;
    uint32_t highest = 0;
    FOR_VECTORS (i, lanes >> 32 ? 64 : 32) {
        u32x8 addresses = VECTOR_AT(row + i);
        uint32_t first = row[i - i % RUN];
        uneven |= (addresses - steps[i / 8 % 2]) ^ first;
        lowest = MIN(lowest, first + shift);
        highest = MAX(highest, first + shift);
        VECTOR_AT(access->at + i) = addresses + shift;
    }
    int64_t span = (int64_t)stride * (RUN - 1);
    access->runs = lanes;
    access->stride = stride;
    access->lowest = lowest + MIN(span, 0);
    access->highest = highest + MAX(span, 0);
    if ((lanes != UINT64_MAX && lanes != UINT32_MAX) || vector_fold(&uneven) ||
        (access->lowest | access->highest) >> 32)
        access_aim_irregular(access);
}

/*
 * These carry out an access that is aimed, with `displacement` added to every address. The first
 * leaves it fit for another use.
 */
void access_lds(struct access *access, uint64_t displacement);
void access_global(struct access *access, uint64_t displacement);
void access_scratch(struct access *access, uint64_t displacement);

/* A faster handler for a plain read of LDS, or NULL. It obeys inst->aim and inst->is_aimed. */
isa_handler access_lds_reader(const struct inst *inst);

/* Gives these lanes of the result the value zero. */
void access_read_zeros(struct access *access, uint64_t lanes);

/* Loads into the instruction's scalar destination. */
void access_scalar(struct wave *wave, const struct inst *inst, uint64_t address, unsigned bytes);

INLINE uint64_t access_offset(const struct access *access, size_t lane)
{
    return access->at[lane] + access->bias;
}

/* The offset after its last byte. */
INLINE uint64_t access_end(const struct access *access)
{
    return (uint64_t)access->highest + access->bias + access->form.bytes;
}

/* The runs, if the bytes of each are one range without gaps that starts at its first lane. */
INLINE uint64_t access_dense_runs(const struct access *access)
{
    return access->stride == 0 || access->stride == access->form.bytes ? access->runs : 0;
}

/* The length of that range. */
INLINE uint64_t access_run_bytes(const struct access *access)
{
    return (uint64_t)access->stride * (RUN - 1) + access->form.bytes;
}

/* Its lanes, less some that only repeat the addresses of earlier ones. */
INLINE uint64_t access_distinct_lanes(const struct access *access)
{
    uint64_t repeats = access->stride ? 0 : access->runs & ~RUN_STARTS;
    for (size_t first = RUN; first < ROW; first += RUN)
        if ((access->runs & access->runs << RUN) >> first & 1 &&
            access->at[first] == access->at[first - RUN])
            repeats |= low_bits(RUN) << first;
    return access->lanes & ~repeats;
}

/* The bytes that a lane stores. */
INLINE void access_data(const struct access *access, size_t lane, uint32_t data[4])
{
    for (unsigned i = 0; i * 4 < access->form.bytes; i++)
        data[i] = access->wave->v[access->reg + i][lane];
    data[0] >>= access->form.part == PART_WORD_1 ? 16 : 0;
}

/* As transfer(), and notes whether the wave makes progress or waits for another. */
void access_transfer(const struct access *access);

/* Moves the data of an access whose bounds are checked. Returns whether memory may have changed. */
bool transfer(const struct access *access);
void transfer_store(const struct access *access);

/* The lanes of a store whose data is what memory holds. */
uint64_t transfer_unchanged_lanes(const struct access *access);

/* Makes a range of LDS or scratch count as not written. */
void region_forget(const struct region *region, uint64_t offset, uint64_t bytes);

#endif
