/* Moves that change which steps there are, and keep what they compute. A move that fails may leave
 * the steps half changed, so try it on a copy. */
#ifndef GAIA_COMPILER_CODEGEN_FUSE_H
#define GAIA_COMPILER_CODEGEN_FUSE_H

#include "compiler/codegen/step.h"

/* The temporary that a step defines, if that is all it does; else NULL. */
const struct ir_tensor *fuse_temporary(const struct step *step);
/* Computes the temporary of the step at `at` wherever it is used, and removes that step. */
bool fuse_inline(struct codegen *codegen, struct steps *steps, size_t at);
/* Makes two steps over the same space one, which stands where either stood. */
bool fuse_merge(struct codegen *codegen, struct steps *steps, size_t first, size_t second);
/* Where the step at `at` is a sum that its one user sums again, does the outer sum first. */
bool fuse_reassociate(struct codegen *codegen, struct steps *steps, size_t at);
/* Where a temporary is the same all along an axis, puts a step without that axis before it, and
 * makes it a view of that one. */
bool fuse_shrink(struct codegen *codegen, struct steps *steps, size_t at);
/* Gives a step to each reduction that many points share. False if there is none. */
bool fuse_outline(struct codegen *codegen, struct steps *steps);

#endif
