/*
 * Schedules: the ways to run a step as a launch. Each has three parts. choose*.c list the choices
 * that suit a step, write_*.c print a kernel for each, and
 * cost*.c say how long that takes. schedule.c has the table of them, and keeps the fastest.
 */
#ifndef GAIA_COMPILER_CODEGEN_SCHEDULE_H
#define GAIA_COMPILER_CODEGEN_SCHEDULE_H

#include "compiler/codegen/draft.h"
#include "compiler/codegen/moves.h"

enum {
    MAX_BIN_BYTES = 32 << 10,
    LEAST_SLOTS = 32, /* of teams that run across the rows, in a workgroup */
    LEAST_PACKED_SLOTS = 8,
};

/* The best way to run a step that is not lowered, or NULL if there is none. */
const struct launch *schedule(struct codegen *codegen, const struct step *step);

/* The launches found so far for one step. */
struct offers {
    struct codegen *codegen;
    const struct schedule *schedule; /* the one that is choosing */
    unsigned skipped;                /* as in the variant that it is choosing for */
    bool has_hazard;                 /* see step_has_hazard() */
    const struct launch *best[1 + LAUNCH_MAX_RIVALS]; /* fastest first, one for each strategy */
    const struct launch *general;                     /* the fastest without a condition */
};

/* Returns whether the launch is among the best so far. */
bool offers_add(struct offers *offers, const struct launch *added);
/* In stages.c: offers ways to run the step in up to that many launches. */
void offer_stages(struct offers *offers, const struct step *step, unsigned stages);
/* In assume.c: offers a plainer step for the launches that are like the planned one. */
void offer_assumed(struct offers *offers, const struct step *step);
/* In tighten.c: offers to walk an index only as far as data let the step store along it. */
void offer_ragged(struct offers *offers, const struct step *step);
/* schedule() with such a limit, and without its memory. */
const struct launch *schedule_stages(struct codegen *codegen, const struct step *step,
                                     unsigned stages);
/* Has a choice written and priced. The step has the indices that the choice does not name. */
void offers_try(struct offers *offers, const char *strategy, const struct step *step,
                const void *choice);

/* A thread for each tile of `lines` x `width` points. */
struct map_choice {
    unsigned width, lines;
    unsigned tall;  /* the position of the index along which the lines lie */
    unsigned outer; /* how many indices, from the first, are the same in a whole workgroup */
    bool stacks; /* a workgroup's tiles lie in rows along the index at `stack`, and share its L1 */
    unsigned stack;
    bool slabs;    /* workgroups go along the outer indices a slab at a time, and share an L2 */
    bool interior; /* whole tiles are those that no border affects, so that loads stay packs */
    bool bins, cache;
    unsigned block; /* where not 0, one that fits the rows */
};

/* In write_slots.c. The store whose target a cache in shared memory could serve; or NULL. */
const struct store *slots_choose(const struct step *step);
/* These stand around all that a workgroup does. */
void slots_open(struct draft *draft);
void slots_close(struct draft *draft);

/* A team of threads for each value of the step's indices, which some reduction depends on. */
struct rows_choice {
    node_ref column;  /* the other indices, joined; or NULL */
    node_ref longest; /* the index whose range decides the size of a team */
    bool in_place, reads_target;
    unsigned width, block;
    unsigned packs; /* that each lane holds; 0 for loops */
    unsigned team;  /* 0 where the host chooses it */
    bool across;    /* these two as in struct team */
    enum team_stages stages;
    /* Where set, each team across the rows has a pack of them, and this is how many there are. */
    node_ref packed_rows;
    unsigned scanned; /* where there are scans along the column, the packs of a lane in a pass */
};

/* Gives each point of the launch's step the team that the kernel's emitter describes, and starts a
 * group. The host has declared `rows` and `team`. The kernel then has `lane` and `live`. */
void team_place(struct draft *draft);
/* The least power of two that reaches `wanted`, or `most`. */
double team_size(double wanted, double most);
/* How many lanes of a wave each point of a step would need to fill the GPU. */
double team_to_fill(const struct step *step);

/* A team for each point, which shares out one of the step's inner indices. */
struct walk_choice {
    unsigned level; /* the position of that index */
    unsigned team;
    bool across; /* as in struct team */
};

/* Tiles of `moved` pass through shared memory, read along one index and written along the last. */
struct transpose_choice {
    node_ref moved;
    unsigned position, tile;
};

/* A move like those of fuse.h: where the step at `second` reduces to one value over the points of the
 * step at `first`, that one makes the partial results as it stores. No other move may follow it. */
bool schedule_join_total(struct codegen *codegen, struct steps *steps, size_t first, size_t second);

void choose_map(struct offers *offers, const struct step *step);
void choose_rows(struct offers *offers, const struct step *step);
void choose_scans(struct offers *offers, const struct step *step);
void choose_staged(struct offers *offers, const struct step *step); /* in write_staged.c */
void choose_transpose(struct offers *offers, const struct step *step);
void choose_product(struct offers *offers, const struct step *step);
void choose_stream(struct offers *offers, const struct step *step);
void choose_chain(struct offers *offers, const struct step *step); /* in write_chain.c */
void choose_walk(struct offers *offers, const struct step *step);  /* in write_walk.c */

void write_map(struct draft *draft, const void *choice);
void write_rows(struct draft *draft, const void *choice);
void write_staged(struct draft *draft, const void *choice);
void write_transpose(struct draft *draft, const void *choice);
void write_product(struct draft *draft, const void *choice);
void write_stream(struct draft *draft, const void *choice);
void write_chain(struct draft *draft, const void *choice);
void write_walk(struct draft *draft, const void *choice);

/* These add what the emitter could not count. */
void cost_rows(struct draft *draft, const void *choice);
void cost_transpose(struct draft *draft, const void *choice);
void cost_tiles(struct draft *draft, const void *choice);
double cost_seconds(const struct draft *draft);

#endif
