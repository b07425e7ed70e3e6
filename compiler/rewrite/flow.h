/* A kernel's optimised LLVM IR, read into instructions, blocks and loops. */
#ifndef GAIA_COMPILER_REWRITE_FLOW_H
#define GAIA_COMPILER_REWRITE_FLOW_H

#include "base/strvec.h"

#include <stdint.h>

/* Values and blocks share one series of numbers. */
#define FLOW_NONE SIZE_MAX

struct flow_operand {
    size_t value; /* FLOW_NONE for a constant */
    int64_t constant;
    size_t from;   /* of a phi: the label of the block that it comes from */
    int64_t scale; /* of a getelementptr: the bytes of one step, roughly */
};

struct flow_instruction {
    const char *text; /* from its operation on, such as "add nsw i32 %4, 1" */
    size_t result;    /* or FLOW_NONE */
    size_t block;     /* an index */
    struct flow_operand *operands;
    size_t count;
};

struct flow_block {
    size_t label;
    size_t first, end; /* instructions */
    size_t *next;      /* the indices of its successors, in the order of the text */
    size_t next_count;
};

struct flow_source {
    unsigned line, column;
};

struct flow_loop {
    size_t header, latch; /* blocks */
    bool *holds;          /* by block */
    bool is_unrolled;     /* the compiler has done so, or was told not to */
    struct flow_source source;
};

/* A variable that the compiler keeps in memory, by where its declaration starts. */
struct flow_local {
    int64_t bytes;
    struct flow_source source;
};

/* `{0}` has no instructions. */
struct flow {
    struct strvec lines; /* of the whole module */
    struct flow_instruction *instructions;
    struct flow_block *blocks;
    struct flow_loop *loops;
    struct flow_local *locals;
    size_t count, block_count, loop_count, local_count;
    int64_t shared_bytes;               /* of its static variables, roughly */
    size_t value_count, argument_count; /* the arguments are the first values */
};

/* Reads the module's first kernel, whose values must have numbers for names. */
void flow_read(struct flow *flow, const char *module);
void flow_release(struct flow *flow);
/* Whether the instruction is this operation, such as "load". */
bool flow_is(const struct flow_instruction *instruction, const char *operation);
/* The operand that a load, a store or an atomic goes to; or NULL. `space` gets its address space. */
const struct flow_operand *flow_address(const struct flow_instruction *instruction, int *space);

#endif
