/* What `gaia ir` can show of a reference. */
#ifndef GAIA_COMPILER_INSPECT_H
#define GAIA_COMPILER_INSPECT_H

#include "base/buf.h"
#include "compiler/generator.h"

/* With none of these, the IR and its floor. */
struct inspection {
    const char *shape;   /* the outputs at it, given every buffer in order on stdin */
    const char *code;    /* a candidate by its number, "baseline", or the "list" of candidates */
    const char *rewrite; /* the same, of the rewrites */
    const char *pass;    /* the steps after it */
};

int inspect(const struct generator_input *input, struct inspection wanted, struct buf *out,
            struct error *err);

#endif
