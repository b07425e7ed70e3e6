/* What the checks remember about each wave and workgroup, and their calls to one another. */
#ifndef GAIA_SIM_CHECK_STATE_H
#define GAIA_SIM_CHECK_STATE_H

#include "sim/check/check.h"
#include "sim/engine/group.h"

enum counter {
    COUNTER_VECTOR_MEMORY,
    COUNTER_LDS,
    COUNTER_SCALAR_MEMORY,
    COUNTERS
};

/* The hardware holds back an instruction that would take a counter beyond this. */
#define MOST_PENDING 64

/* The instructions on one counter that no wait has covered, in a ring. */
struct pending {
    unsigned oldest, next;
    register_set fills; /* of them all */
    const struct inst *insts[MOST_PENDING];
};

/* The read that an uninitialised value came from. */
struct origin {
    const struct inst *inst; /* NULL for none */
    const struct sim_allocation *allocation;
    uint64_t offset;
    const struct wave *wave;
    uint8_t lane;
    uint8_t space; /* enum trace_space */
    bool computed; /* arithmetic has been done on it since */
    bool low_half; /* it went into that alone, so the high half of its register is another value */
};

struct taint_state {
    bool any;                    /* if not, all that follows is zero */
    uint32_t scalar[SGPR_COUNT]; /* bits */
    uint64_t vector[VGPR_COUNT]; /* lanes */
    struct origin *origins;      /* vector registers, then scalar ones; made on first need */
};

/* All since the wave's last barrier. */
struct barrier_state {
    uint64_t absent;            /* lanes that were switched off there */
    const struct inst *skipped; /* that barrier */
    const struct inst *last_store;
    unsigned last_store_lane;
};

struct wave_checks {
    bool has_acquired; /* since the last barrier, it has read something meant to synchronise */
    bool has_fenced;   /* so a store may be meant to */
    struct barrier_state barrier;
    struct pending pending[COUNTERS];
    struct taint_state taint;
};

/*
 * LDS is divided into 64 blocks, so that one word can say something of each. Reads are only logged,
 * and reach the cells if something writes to their blocks before the next barrier.
 */
struct lds_state {
    unsigned block_shift;
    uint64_t logged, written; /* since the last barrier */
    uint64_t complete;        /* blocks with no uninitialised byte */
    uint32_t *log;
    size_t used;
};

struct group_checks {
    uint64_t serial;
    unsigned epoch;         /* barriers passed */
    bool has_acquired;      /* through global memory */
    uint64_t *lds_cells;    /* one for each dword */
    uint32_t *lds_culprits; /* likewise: the offset of the instruction that its owner ran */
    struct lds_state lds;
    struct origin stored[TRACE_LDS + 1]; /* by space: the first uninitialised value stored there */
};

/* Sets wave->watched from the loads that are pending. A tainted wave has everything watched. */
INLINE void check_update_watch(struct wave *wave)
{
    const struct wave_checks *checks = wave->checks;
    register_set watched = checks->taint.any ? USES_ANY : USES_CHECKS;
    for (size_t i = 0; i < COUNTERS; i++)
        watched |= checks->pending[i].fills;
    wave->watched = watched;
}

void taint_group_start(struct taint_state *state);
/* Runs the instruction and follows uninitialised values through it. Only while taint.any. */
void taint_run(struct wave *wave, const struct inst *inst);
void taint_before_update(const struct access *access);
void taint_after_store(const struct access *access);
void taint_scalar_load(const struct access *access);

void lds_attach(struct group *group);
void lds_pass_barrier(struct group *group);
void lds_before_update(const struct access *access);

void race_group_start(struct group *group);
void race_read(const struct access *access);
/* Enters a read of LDS that cannot have been a race when it happened. */
void race_record_read(const struct access *access, bool after_waves);
/* Checks a write or an atomic update, calls access_transfer(), and records it. */
void race_update(const struct access *access);

void barrier_note_store(const struct access *access);

/* " at FILE:LINE", or nothing without debug information. */
struct phrase check_line(const struct wave *wave, uint64_t offset);

#endif
