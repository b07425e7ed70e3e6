/* Ways to give the original's threads to lanes, in the order of their promise. */
#ifndef GAIA_COMPILER_REWRITE_LAYOUT_H
#define GAIA_COMPILER_REWRITE_LAYOUT_H

#include "compiler/rewrite/sketch.h"
#include "kernel/contract.h"

enum layout_kind {
    LAYOUT_SAME,   /* the original's blocks */
    LAYOUT_TURNED, /* with their first two axes swapped */
    LAYOUT_PACKED, /* their waves form new workgroups */
    LAYOUT_BOX,    /* all threads form one box, which is cut into new blocks */
};

struct layout {
    enum layout_kind kind;
    const char *strategy;
    char axes[4];   /* of a box, from the fastest to the slowest */
    unsigned fold;  /* a box of one axis is cut into rows of this length; or 0 */
    unsigned width; /* the lanes of a wave along a box's fastest axis; 0 where it has no other */
    double cost;    /* rough cycles, for a wave of the original's threads */
    double waves;   /* of the timed launch, at one thread for each lane */
    bool has_conflicts;
};

/* What is proved of the kernel, and so which layouts are right. */
struct layout_freedom {
    bool threads_are_independent; /* waves do not matter; no barrier or shared memory */
    bool lanes_can_move;          /* waves do not matter, and no helper asks where it is */
    unsigned packed;              /* blocks in a wave, if waves may be regrouped; or 0 */
    bool has_axis[3];
};

enum {
    LAYOUT_MOST = 8
};

/* Fills `layouts`, and returns how many are worth a try. */
size_t layouts_choose(struct layout layouts[LAYOUT_MOST], const struct layout_freedom *freedom,
                      const struct sketch *sketch, const struct shape *timed);

#endif
