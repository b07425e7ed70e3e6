/* Launches, and the parts of a kernel that the schedules share as they draft one. */
#ifndef GAIA_COMPILER_CODEGEN_DRAFT_H
#define GAIA_COMPILER_CODEGEN_DRAFT_H

#include "compiler/codegen/emit.h"

enum {
    LAUNCH_MAX_CONSTANTS = 16,
    LAUNCH_MAX_RIVALS = 3
};

/* Bits for the assets that a kernel needs beside base.hip, in the order of their inclusion. */
enum launch_helper {
    HELPER_REDUCE = 1,
    HELPER_WRITER = 2,
    HELPER_TRANSPOSE = 4,
    HELPER_MATRIX = 8,
    HELPER_STAGE = 16,
    HELPER_PRODUCT = 32,
    HELPER_STREAM = 64,
    HELPER_ATOMIC = 128,
    HELPER_DIVIDE = 256,
    HELPER_TILES = HELPER_WRITER | HELPER_MATRIX | HELPER_STAGE,
};

struct launch_constant {
    const char *name, *value;
    const char *others; /* further values worth trying, such as ",128,512" */
};

/* It lives in the pool. */
struct launch {
    const char *strategy;
    struct step step; /* lowered */
    unsigned helpers;
    struct launch_constant constants[LAUNCH_MAX_CONSTANTS]; /* one of them is BLOCK */
    unsigned constant_count;
    /* The kernel's statements, which see `group` of `groups`. */
    const char *body;
    /* The host's, which declare `groups`. A conditional launch may `return false` there. */
    const char *setup;
    bool conditional;
    bool is_paired;  /* two of its waves must fit the registers of a SIMD */
    bool has_team;   /* the host also declares `team`, which the kernel is passed */
    size_t inverses; /* if not 0, it also declares and passes `inverses`, which has that many */
    bool persistent; /* the host also declares `blocks`, which share out the groups */
    bool can_join;   /* it has little shared memory, so others may run in its grid; see joint.c */
    const char *parameters, *arguments; /* more that the host passes, each after a comma; or NULL */
    const struct ir_tensor **used;
    size_t used_count;
    double seconds; /* at the planning shape, with `then` */

    const struct launch *otherwise; /* of a conditional one */
    const struct launch *then;      /* finishes the step, where this one does only a part */
    const struct launch *rivals[LAUNCH_MAX_RIVALS]; /* the best of other strategies */
};

struct draft {
    struct codegen *codegen;
    struct launch launch;
    struct emitter kernel, host;
    /* At the planning shape. */
    double groups, block;
    double resident;   /* how many waves fit a compute unit */
    double own_cycles; /* of the whole launch, where a template has a model of its own */
    bool unsuitable;   /* it turned out to be of no use */
    /* Where set, the index in which neighbouring groups differ, and how many values each has. */
    node_ref edge;
    double edge_count;
    struct scope outer;
};

/* The launch, with its text in the pool. */
void draft_keep(struct draft *draft, struct launch *launch);
/* Of `others`, a list or NULL, the tuner tries those that differ from the value. */
void draft_block(struct draft *draft, unsigned threads, const char *others);
void draft_constant(struct draft *draft, const char *name, double value, const char *others);
/* A constant that follows from earlier ones. The text must outlive the launch. */
void draft_formula(struct draft *draft, const char *name, const char *formula);
/* Leaves the step to another launch wherever the host's `condition` fails. */
void draft_require(struct draft *draft, const char *condition);
/* The same wherever an input is empty. A kernel that reads ahead clamps into it. */
void draft_require_inputs(struct draft *draft);
/* The host's text for a size. */
const char *draft_size(struct draft *draft, node_ref size);
/* These stand around the kernel's work for one group. Set `groups` and `block` first. */
void draft_begin_group(struct draft *draft);
void draft_end_group(struct draft *draft);
/* Binds the indices to their values at the position `flat` (C text) of their row-major order. */
void draft_unflatten(struct draft *draft, const char *flat, const node_ref *indices, size_t count);
/* Lists an index that the kernel has bound in its own way. */
void draft_add_index(struct draft *draft, node_ref index);

#endif
