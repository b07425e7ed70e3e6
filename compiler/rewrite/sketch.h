/*
 * A rough picture of a kernel at its timed shape: how often its loops turn, and where each thread's
 * accesses go. It only orders and sizes the rewrites, and nothing that is right depends on it.
 */
#ifndef GAIA_COMPILER_REWRITE_SKETCH_H
#define GAIA_COMPILER_REWRITE_SKETCH_H

#include "compiler/rewrite/flow.h"

enum {
    SKETCH_LANES = 64,
    SKETCH_GLOBAL = 1, /* address spaces */
    SKETCH_SHARED = 3,
};

struct sketch_place {
    int64_t thread[3], block[3];
};

struct sketch_turns {
    unsigned count;  /* a guess where data decide, and cut short where it is very large */
    bool is_fixed;   /* it is exact, and the same for every thread of every usual launch */
    bool tests_data; /* in some branch of the loop */
};

/* `{0}` knows nothing. */
struct sketch {
    struct flow flow;
    uint8_t *operations;        /* by instruction */
    struct sketch_turns *turns; /* by loop */
    double *weights;            /* by block: how often a thread runs it, if it takes every branch */
};

/* `module` is the LLVM IR of the kernel in its original blocks, as usual_init_timed() has it. */
void sketch_init(struct sketch *sketch, const char *module);
void sketch_release(struct sketch *sketch);

/* Roughly the share of its arithmetic that exponentials and powers take. */
double sketch_maths_share(const struct sketch *sketch);

struct sketch_cost {
    double cycles;    /* that the wave takes however few its lanes */
    double traffic;   /* cycles of the first cache, for these lanes */
    double conflicts; /* cycles that banks of shared memory lose */
};

/* Of a wave that runs these threads, which are at most SKETCH_LANES. */
struct sketch_cost sketch_wave(const struct sketch *sketch, const struct sketch_place *places,
                               size_t count);

#endif
