/* The state of one wavefront, and what an instruction may ask of the engine that runs it. */
#ifndef GAIA_SIM_ISA_WAVE_H
#define GAIA_SIM_ISA_WAVE_H

#include <string.h>

#include "sim/engine/dispatch.h"
#include "sim/isa/inst.h"
#include "sim/isa/vector.h"

/* `lanes` is 32 or 64. */
#define FOR_LANES(i, lanes)                                            \
    for (size_t i##_half = 0; i##_half < ((lanes)&96); i##_half += 32) \
    INDEPENDENT for (size_t i##_step = 0, i = i##_half; i##_step < 32; i##_step++, i++)

enum wave_status {
    WAVE_RUNNING,
    WAVE_JUMPING,  /* to `next`; only until the instruction has returned */
    WAVE_SPINNING, /* it waits for memory that another wave must change */
    WAVE_AT_BARRIER,
    WAVE_ENDED,
    WAVE_STOPPED, /* by a fault, or because the cost model has seen enough */
};

#define WAVE_POLL_SLOTS 8
#define WAVE_PLACES 16
#define WAVE_LDS_AIMS 4
#define WAVE_SPARE_PAIRS 4

struct wave {
    uint32_t s[SGPR_COUNT];
    uint32_t (*v)[ROW]; /* VGPR_COUNT rows */
    const struct inst *next;
    const struct inst *current;
    enum wave_status status;
    unsigned lanes;     /* 32 or 64 */
    uint64_t all_lanes; /* a bit for each of them */
    uint64_t launched;  /* those that are threads of the workgroup */
    uint32_t mode;      /* the MODE hardware register */
    unsigned index;     /* in the workgroup */
    uint64_t executed;  /* instructions, up to the start of this time slice */
    uint64_t clock_reads;

    uint32_t (*spare)[2 * ROW]; /* WAVE_SPARE_PAIRS, which any instruction may use while it runs */
    struct access *lds_aims;    /* WAVE_LDS_AIMS */

    struct group *group;
    struct trace_wave *trace;   /* NULL unless the launch is being timed */
    struct wave_checks *checks; /* NULL unless it is being checked */
    register_set watched; /* an instruction with one of these `uses` goes through the checks */
    struct wave_poll {
        const struct inst *inst;
        uint64_t signature;
        unsigned repeats;
    } polls[WAVE_POLL_SLOTS];
    unsigned polls_seen;
    uintptr_t last_places[WAVE_PLACES]; /* on the host, of some instructions' accesses */
    uint64_t awaited;   /* it does not run before the grid's barrier has seen this many arrivals */
    bool has_signalled; /* the workgroup's barrier, for which it has yet to wait */
    unsigned call_depth;
    const struct inst *calls[SIM_CALL_DEPTH]; /* the outermost of those that have not returned */
    uint64_t scratch_reach;                   /* no lane's private memory is touched beyond this */
};

/* Stops the wave at its current instruction. Only the first fault of a workgroup is kept. */
void wave_fault(struct wave *wave, enum sim_fault_kind kind, unsigned lane, const char *fmt, ...)
    PRINTF_LIKE(4, 5);
/* The same, blaming its first active thread. */
#define wave_fail(wave, kind, ...) wave_fault(wave, kind, first_lane(wave_exec(wave)), __VA_ARGS__)

/* The device address of an offset in the module's image. */
uint64_t wave_code_address(const struct wave *wave, uint64_t offset);

INLINE void wave_go_to(struct wave *wave, const struct inst *target)
{
    wave->next = target;
    wave->status = WAVE_JUMPING;
}

/* Continues at a device address, or faults if there is no instruction. */
void wave_jump(struct wave *wave, uint64_t address);

/* Holds the wave until this many waves of the grid, itself included, have come. */
void wave_meet_grid(struct wave *wave, uint64_t waves);

/* Whether any wave of the workgroup has signalled its barrier. */
bool wave_barrier_is_signalled(const struct wave *wave);

/* Makes the host round as the wave's MODE register says. */
void wave_apply_rounding(const struct wave *wave);

/* Lets the host serve printf, assert or malloc. */
void wave_call_host(struct wave *wave);

INLINE uint64_t wave_pair(const struct wave *wave, unsigned reg)
{
    return wave->s[reg] | (uint64_t)wave->s[reg + 1] << 32;
}

INLINE void wave_set_pair(struct wave *wave, unsigned reg, uint64_t value)
{
    wave->s[reg] = (uint32_t)value;
    wave->s[reg + 1] = (uint32_t)(value >> 32);
}

INLINE uint64_t wave_exec(const struct wave *wave)
{
    return wave_pair(wave, SGPR_EXEC) & wave->all_lanes;
}

/* The value of a constant, a scalar register or a pair of them; 0 for an absent operand. */
INLINE uint64_t wave_scalar(const struct wave *wave, const struct operand *operand)
{
    if (operand->kind != OPERAND_SGPR)
        return operand->value;
    return operand->count == 1 ? wave->s[operand->reg] : wave_pair(wave, operand->reg);
}

/* One lane of a 32-bit source. */
INLINE uint32_t wave_lane(const struct wave *wave, const struct operand *operand, size_t lane)
{
    if (operand->kind == OPERAND_VGPR)
        return wave->v[operand->reg][lane];
    return (uint32_t)wave_scalar(wave, operand);
}

INLINE void wave_set_scalar(struct wave *wave, const struct operand *operand, uint64_t value)
{
    if (operand->count == 1)
        wave->s[operand->reg] = (uint32_t)value;
    else
        wave_set_pair(wave, operand->reg, value);
}

INLINE void row_fill(uint32_t *row, uint32_t value)
{
    FOR_VECTORS (i, ROW)
        VECTOR_AT(row + i) = VECTOR_OF(value);
}

/* Copies the lanes of `mask`. */
INLINE void row_blend(uint32_t *to, const uint32_t *from, uint64_t mask)
{
    if (mask == UINT64_MAX) {
        FOR_VECTORS (i, ROW)
            VECTOR_AT(to + i) = VECTOR_AT(from + i);
        return;
    }
    FOR_VECTORS (i, mask >> 32 ? 64 : 32)
        VECTOR_AT(to + i) =
            VECTOR_CHOOSE(VECTOR_IN_MASK(mask, i), VECTOR_AT(from + i), VECTOR_AT(to + i));
}

/*
 * A source of a vector instruction as rows, without its modifiers. A scalar register is spread
 * over `spare`, which has room for as many rows as the operand has registers (at most two).
 */
INLINE const uint32_t *wave_rows(const struct wave *wave, const struct operand *operand,
                                 uint32_t *spare)
{
    if (operand->kind == OPERAND_VGPR)
        return wave->v[operand->reg];
    if (operand->kind != OPERAND_SGPR)
        return operand->rows;
    row_fill(spare, wave->s[operand->reg]);
    if (operand->count > 1)
        row_fill(spare + ROW, wave->s[operand->reg + 1]);
    return spare;
}

/* Writes the lanes of `mask` in each register of a vector destination. */
INLINE void wave_set_rows(struct wave *wave, const struct operand *operand, const uint32_t *rows,
                          uint64_t mask)
{
    for (size_t i = 0; i < operand->count; i++)
        row_blend(wave->v[operand->reg + i], rows + i * ROW, mask);
}

#endif
