/* The reference kernel's code object, which is remembered so that a second evaluation starts sooner. */
#ifndef GAIA_EVAL_REFERENCE_CODE_H
#define GAIA_EVAL_REFERENCE_CODE_H

#include "kernel/kernel.h"

/* As kernel_compile_reference(), into an empty `out`. */
int reference_code_get(const struct kernel *kernel, const struct toolchain *toolchain,
                       struct buf *out, struct error *err);

#endif
