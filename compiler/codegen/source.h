/* Writes plans as a candidate: the helpers, a kernel for each launch, and gaia_launch(). */
#ifndef GAIA_COMPILER_CODEGEN_SOURCE_H
#define GAIA_COMPILER_CODEGEN_SOURCE_H

#include "compiler/codegen/plan.h"

struct source {
    struct codegen *codegen;

    bool with_knobs;

    struct buf kernels, calls;
    unsigned helpers, launch_count, knob_count;
};

/* Adds a plan, which runs where `condition` (C text, or NULL for always) holds and no earlier one did. */
void source_add(struct source *source, const struct plan *plan, const char *condition);
/* Appends the whole file, and releases the source. */
void source_finish(struct source *source, struct buf *out);

#endif
