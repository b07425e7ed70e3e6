/*
 * Moves change which points and terms of a lowered step a thread has in hand at once. Each leaves a
 * step, so they compose with each other, and with any schedule that names them.
 */
#ifndef GAIA_COMPILER_CODEGEN_MOVES_H
#define GAIA_COMPILER_CODEGEN_MOVES_H

#include "compiler/codegen/step.h"

enum {
    MAX_UNROLLED_EXTENT = 16
};

enum move_kind {
    MOVE_UNROLL_REDUCTIONS = 1, /* writes out short reductions and folds */
    MOVE_UNROLL_INDICES = 2,    /* turns short indices of a fixed length into more stores */
    MOVE_TILE = 4,              /* the same for a short index of any length, a tile at a time */
    MOVE_TAKE_RUNS = 8, /* a reduction over the arrays in records goes by runs of elements */
    MOVE_TIGHTEN = 16,  /* a reduction leaves out the ends of its range where no term counts */
};

struct variant {
    struct step step;
    unsigned made, skipped; /* the kinds of move that it has had, and that it could have had */
};

struct variants {
    struct variant *items;
    size_t count;
};

/* The step, and what each combination of those kinds of move makes of it. */
struct variants moves_combine(const struct step *step, unsigned kinds);
void variants_release(struct variants *variants);

/* In tighten.c and unroll.c. They return whether the step has changed. */
bool move_tighten_ranges(struct step *step, int64_t unused);
bool move_unroll_loops(struct step *step, int64_t unused);

#endif
