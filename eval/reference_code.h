/* The reference kernel's code object, which is remembered so that a second evaluation starts sooner. */
#ifndef GAIA_EVAL_REFERENCE_CODE_H
#define GAIA_EVAL_REFERENCE_CODE_H

#include "kernel/kernel.h"

/* Fills an empty `out` with the kernel's own code, or else with what the user's flags make of its
 * real file: a plain ELF, which holds kernel->symbol. */
int reference_code_get(const struct kernel *kernel, const struct toolchain *toolchain,
                       struct buf *out, struct error *err);
/* The same with no product fused into a sum. False where that is the same code, or cannot be had. */
bool reference_code_unfused(const struct kernel *kernel, const struct toolchain *toolchain,
                            struct buf *out);
/* Gives a HIP kernel its code, to which the cache ties a verdict. The evaluator reports a failure. */
void reference_code_attach(struct kernel *kernel, const struct toolchain *toolchain);
/* The same for a slice that has been changed; see unit_compile_slice(). */
int reference_code_of_text(const char *source, const struct toolchain *toolchain, struct buf *out,
                           struct error *err);
/* The kernel's file compiled with line tables, for a message. False if that fails. */
bool reference_code_with_lines(const struct kernel *kernel, const struct toolchain *toolchain,
                               struct buf *out);
/* The same so that a signed overflow traps. False too where the user's flags define it. */
bool reference_code_trapping(const struct kernel *kernel, const struct toolchain *toolchain,
                             struct buf *out);

#endif
