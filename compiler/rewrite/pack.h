/* New workgroups for a kernel whose waves need nothing from each other. */
#ifndef GAIA_COMPILER_REWRITE_PACK_H
#define GAIA_COMPILER_REWRITE_PACK_H

#include "compiler/generator.h"
#include "compiler/rewrite/thread.h"

struct packing {
    unsigned packed;        /* blocks in one wave; 0 if the waves must keep their workgroups */
    struct buf definitions; /* the layout, which comes before the kernel's text */
    /* That text, in which each shared variable is one of an array, and barriers hold only a wave. */
    struct buf before, body, after;
};

void packing_init(struct packing *packing, const struct generator_input *input,
                  const struct thread_function *thread);
void packing_release(struct packing *packing);

#endif
