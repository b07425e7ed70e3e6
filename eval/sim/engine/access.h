/*
 * One wave's access to memory: finds the bytes, checks the bounds, moves the data, and shows it to
 * the cost model and the checks.
 *
 * Most accesses are regular: within each run of 16 lanes the address steps by one stride, often 0
 * or the element's size. Those are checked and moved a run at a time.
 */
#ifndef GAIA_EVAL_SIM_ENGINE_ACCESS_H
#define GAIA_EVAL_SIM_ENGINE_ACCESS_H

#include "eval/sim/isa/number.h"
#include "eval/sim/timing/trace.h"

#define RUN 16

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
    unsigned runs;  /* if not 0, the lanes are exactly this many runs, from lane 0 */
    int64_t stride;

    /* The engine fills these in. */
    enum trace_space space;
    struct region region;
    uint64_t bias; /* at[lane] + bias is the offset in the region */

    uint64_t at[ROW] ALIGNED_ROWS; /* by lane; with runs, only the first of each is set */
};

/* Each adds `displacement` to every address. The first two leave the access fit for another use. */
void access_lds(struct access *access, uint64_t displacement);
void access_global(struct access *access, uint64_t displacement);
void access_scratch(struct access *access, uint64_t displacement);
void access_flat(struct access *access, uint64_t displacement);

/* Gives these lanes of the result the value zero. */
void access_read_zeros(struct access *access, uint64_t lanes);

/* Loads into the instruction's scalar destination. */
void access_scalar(struct wave *wave, const struct inst *inst, uint64_t address, unsigned bytes);

INLINE uint64_t access_offset(const struct access *access, size_t lane)
{
    if (!access->runs)
        return access->at[lane] + access->bias;
    return access->at[lane - lane % RUN] + access->bias + (uint64_t)access->stride * (lane % RUN);
}

/* Whether the bytes of each run are one range without gaps, which starts at its first lane. */
INLINE bool access_is_dense(const struct access *access)
{
    return access->runs && (access->stride == 0 || access->stride == access->form.bytes);
}

/* The length of that range. */
INLINE uint64_t access_run_bytes(const struct access *access)
{
    return (uint64_t)access->stride * (RUN - 1) + access->form.bytes;
}

/* The bytes that a lane stores. */
INLINE void access_data(const struct access *access, size_t lane, uint32_t data[4])
{
    for (unsigned i = 0; i * 4 < access->form.bytes; i++)
        data[i] = access->wave->v[access->reg + i][lane];
    data[0] >>= access->form.part == PART_WORD_1 ? 16 : 0;
}

/* "read", "write" or "atomic update" */
const char *access_verb(const struct access *access);

/* Says where an offset in a region is, as in "byte 64 of shared memory". */
void region_describe(enum trace_space space, const struct sim_allocation *allocation,
                     uint64_t offset, char *out, size_t out_size);

/* These move the data of an access whose region is known and whose bounds are checked. */
void transfer_load(const struct access *access);
void transfer_store(const struct access *access);
/* Returns whether memory changed. */
bool transfer_atomic(const struct access *access);

/* Sets or clears the `written` bits of a range. Other threads may be setting bits beside it. */
void region_mark(const struct region *region, uint64_t offset, uint64_t bytes, bool written);

#endif
