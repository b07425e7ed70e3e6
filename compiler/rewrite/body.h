/* Knobs inside a kernel's body: the unrolling of its loops and the padding of its shared arrays. */
#ifndef GAIA_COMPILER_REWRITE_BODY_H
#define GAIA_COMPILER_REWRITE_BODY_H

#include "base/buf.h"

#include <stdbool.h>

struct tunable_body {
    struct buf text;
    bool uses_unroll; /* the knob GAIA_UNROLL; 0 leaves the choice to the compiler */
    bool uses_pad;    /* the knob GAIA_PAD, in elements */
    bool reads_block_size;
};

void tunable_body_init(struct tunable_body *body, const char *text);
void tunable_body_release(struct tunable_body *body);

#endif
