/* Whether a kernel can bear the quicker maths of calls.h, whose last digits differ. */
#ifndef GAIA_COMPILER_REWRITE_ROUNDING_H
#define GAIA_COMPILER_REWRITE_ROUNDING_H

#include "compiler/generator.h"

/* True only if it has such calls, and their last digits decide nothing. This runs the compiler. */
bool rounding_may_change(const struct generator_input *input);

#endif
