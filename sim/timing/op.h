/* What one instruction costs, worked out from its disassembly. */
#ifndef GAIA_SIM_TIMING_OP_H
#define GAIA_SIM_TIMING_OP_H

#include "kernel/gpu.h"
#include "sim/common.h"

enum op_kind {
    /* These only take time. */
    OP_VALU,
    OP_MATRIX,
    OP_SALU,
    OP_HINT,
    /* From here on, the scheduler has to look at each. */
    OP_BRANCH,
    OP_WAIT,
    OP_BARRIER,
    OP_SMEM,
    OP_LDS,
    OP_LOAD,
    OP_STORE,
    OP_ATOMIC,
};

enum op_precision {
    OP_FP16,
    OP_FP32,
    OP_FP64,
};

/* The counters of outstanding accesses that s_waitcnt names. */
enum op_counter {
    OP_VMCNT,
    OP_LGKMCNT,
    OP_VSCNT,
    OP_KMCNT, /* scalar loads, where they have their own */
    OP_COUNTERS,
};

#define OP_NO_WAIT UINT8_MAX

struct op_cost {
    enum op_kind kind;
    /* Cycles for which it holds each unit of a SIMD, and until its own wave can go on. */
    uint16_t valu_cycles, matrix_cycles, scalar_cycles, own_cycles;

    uint32_t flops; /* for each lane; for a matrix instruction, for the wave */
    enum op_precision precision;

    uint8_t waits[OP_COUNTERS]; /* how many accesses may stay outstanding, or OP_NO_WAIT */
    bool writes;                /* to LDS or memory */
    bool is_atomic;             /* in LDS or memory */
    bool is_compare_swap;
    bool bypasses_l1;
    bool is_streamed; /* non-temporal: its lines are the first to leave L2 */
};

/* Text that is not understood costs as much as a plain instruction. */
struct op_cost op_cost_of(const char *text, const struct gpu *gpu, unsigned wave_size);

#endif
