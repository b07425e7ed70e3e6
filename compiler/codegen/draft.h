/*
 * Launches, and how schedules draft them. A schedule writes a kernel for a lowered step in each way
 * that it knows; what the emitter counted meanwhile gives the estimate by which one is chosen.
 */
#ifndef GAIA_COMPILER_CODEGEN_DRAFT_H
#define GAIA_COMPILER_CODEGEN_DRAFT_H

#include "compiler/codegen/emit.h"

enum {
    LAUNCH_MAX_CONSTANTS = 10,
    LAUNCH_MAX_RIVALS = 3,
    DRAFT_WAVE = 64
};

/* Bits for the assets that a kernel needs beside base.hip, in the order of their inclusion. */
enum launch_helper {
    HELPER_REDUCE = 1,
    HELPER_TRANSPOSE = 2,
    HELPER_MATRIX = 4,
    HELPER_PRODUCT = 8,
    HELPER_STREAM = 16,
};

struct launch_constant {
    const char *name, *value;
    const char *others; /* further values worth trying, such as "128,512"; or NULL */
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
    bool has_team;   /* the host also declares `team`, which the kernel is passed */
    bool persistent; /* the host also declares `blocks`, which share out the groups */
    const struct ir_tensor **used;
    size_t used_count;
    double seconds; /* at the planning shape, with `then` */

    const struct launch *otherwise; /* of a conditional one */
    const struct launch *then;      /* finishes the step, where this one does only a part */
    const struct launch *rivals[LAUNCH_MAX_RIVALS]; /* the best of other strategies */
};

/* The launches found so far for one step. */
struct offers {
    struct codegen *codegen;
    const struct launch *best[1 + LAUNCH_MAX_RIVALS]; /* fastest first, one for each strategy */
    const struct launch *general;                     /* the fastest without a condition */
};

void offers_add(struct offers *offers, const struct launch *launch);

struct draft {
    struct offers *offers;
    struct codegen *codegen;
    struct launch launch;
    struct emitter kernel, host;
    /* At the planning shape. */
    double groups, block;
    double resident;      /* how many waves fit a compute unit */
    double matrix_cycles; /* of the matrix unit, for one wave */
    bool unsuitable;      /* it turned out to be of no use */
    /* Where set, the index in which neighbouring groups differ, and how many values each has. */
    const struct ir_node *edge;
    double edge_count;
    struct scope outer;
};

void draft_open(struct draft *draft, struct offers *offers, const struct step *step,
                const char *strategy);
/* Declares BLOCK. Of `others`, a list or NULL, the tuner tries those that differ from `threads`. */
void draft_block(struct draft *draft, unsigned threads, const char *others);
void draft_constant(struct draft *draft, const char *name, double value, const char *others);
/* A constant that follows from earlier ones. The text must outlive the launch. */
void draft_formula(struct draft *draft, const char *name, const char *formula);
/* Leaves the step to another launch wherever the host's `condition` fails. */
void draft_require(struct draft *draft, const char *condition);
/* The host's text for a size. */
const char *draft_size(struct draft *draft, const struct ir_node *size);
/* These stand around the kernel's work for one group. Set `groups` and `block` first. */
void draft_begin_group(struct draft *draft);
void draft_end_group(struct draft *draft);
/* Binds the indices to their values at the position `flat` (C text) of their row-major order. */
void draft_unflatten(struct draft *draft, const char *flat, const struct ir_node *const *indices,
                     size_t count);
/* Whether much of its traffic would be lines that groups on different dies share. */
bool draft_splits_lines(const struct draft *draft);
/* Estimates the launch, offers it, and releases the draft. */
void draft_close(struct draft *draft);

/* How many elements of the step's narrowest large tensor fill a pack. */
unsigned draft_pack_width(const struct codegen *codegen, const struct step *step);
/* Replaces indices of the step by one that runs over them all, and returns that; it is not listed. */
const struct ir_node *draft_join(struct codegen *codegen, struct step *step,
                                 const struct ir_node *const *indices, size_t count);

/* Replaces a node of the step by a stand-in that depends on `indices`, for the caller to bind. */
const struct ir_node *draft_replace(struct draft *draft, struct step *step,
                                    const struct ir_node *node,
                                    const struct ir_node *const *indices, unsigned count);

/* A function of two indices, for a kernel that a template drives. */
struct draft_function {
    const char *name, *type; /* of the function, and of the values that it returns or is given */
    const struct ir_node *indices[2];
    unsigned along, width; /* it serves `width` neighbouring positions of indices[along] */
    double calls;          /* by one thread */
    struct spread spreads[2];
};

/* Declares `name`, which returns a pack of one value, and `name_pack`. */
void draft_reader(struct draft *draft, const struct draft_function *function,
                  const struct ir_node *value);
/* Declares the same pair, which make the step's stores given a pointer to the values of `given`. */
void draft_writer(struct draft *draft, const struct draft_function *function,
                  const struct step *step, const struct ir_node *given);

/* The schedules. Each offers nothing for a step that it does not suit, but every step without a
 * hazard suits the first. */
void schedule_map(struct offers *offers, const struct step *step);
void schedule_rows(struct offers *offers, const struct step *step, bool has_hazard);
void schedule_transpose(struct offers *offers, const struct step *step);
void schedule_product(struct offers *offers, const struct step *step);
void schedule_stream(struct offers *offers, const struct step *step);

/* The best way to run a step that is not lowered, or NULL if there is none. */
const struct launch *schedule(struct codegen *codegen, const struct step *step);

#endif
