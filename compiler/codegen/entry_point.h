/* The C function through which a program calls a generated kernel, and its header. */
#ifndef GAIA_COMPILER_CODEGEN_ENTRY_POINT_H
#define GAIA_COMPILER_CODEGEN_ENTRY_POINT_H

#include "kernel/kernel.h"

/* "k", for the output k.hip; the functions are k_launch and k_check. Caller frees. */
char *entry_point_name(const struct kernel *kernel, const char *output);
/*
 * Appends the functions to a source that guarded_launch_add() has guarded with the same contract,
 * and writes the header beside the output. One that Gaia did not write stays, with a warning.
 */
int entry_point_add(const struct contract *contract, const char *name, const char *output,
                    struct buf *source, struct error *err);

#endif
