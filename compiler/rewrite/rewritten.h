/* The text of a rewritten kernel: the user's, with its changes, inside a layout and a launcher. */
#ifndef GAIA_COMPILER_REWRITE_REWRITTEN_H
#define GAIA_COMPILER_REWRITE_REWRITTEN_H

#include "compiler/rewrite/layout.h"
#include "compiler/rewrite/pack.h"
#include "compiler/rewrite/usual.h"

/* A sketch's text has the thread function's three parts at this line, at twice it, and so on. */
enum {
    REWRITTEN_PART_LINES = 1000000
};

struct rewritten {
    const struct generator_input *input;
    struct launch_facts facts;
    struct thread_function thread;
    struct usual usual;
    struct packing packing;
    double shared_bytes; /* of one block, roughly */
    bool may_round;      /* otherwise than the original does */
    /* What its text has been given. */
    bool pads, unrolls, moves_arrays, has_shuffles, has_maths;
    bool needs_maths; /* they are much of its work */
};

/* A candidate. */
void rewritten_write(const struct rewritten *rewritten, const struct layout *layout,
                     struct buf *out);
/* What a sketch is made of, before the text is given anything. */
void rewritten_write_timed(const struct rewritten *rewritten, struct buf *out);
void rewritten_release(struct rewritten *rewritten);

#endif
