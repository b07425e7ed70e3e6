/* Calls of the toolchain's functions that have a quicker equal. */
#ifndef GAIA_COMPILER_REWRITE_CALLS_H
#define GAIA_COMPILER_REWRITE_CALLS_H

#include "compiler/rewrite/edit.h"
#include "kernel/kernel.h"

enum call_kind {
    CALL_SHUFFLE, /* assets/shuffles.hip gives the same bits */
    CALL_MATHS,   /* assets/maths.hip may round otherwise, as generated code does */
};

/* Renames the calls of this kind in a part of the kernel's text, and says whether there is any. */
bool calls_replace(struct edit *text, enum call_kind kind, const struct kernel_syntax *syntax);

#endif
