/* The C function through which a program calls a generated kernel, and its header. */
#ifndef GAIA_COMPILER_CODEGEN_ENTRY_POINT_H
#define GAIA_COMPILER_CODEGEN_ENTRY_POINT_H

#include "kernel/kernel.h"

struct entry_point {
    const struct kernel *kernel;
    struct contract contract;
    char *name;   /* "k", for the output k.hip; the functions are k_launch and k_check */
    char *header; /* its path; NULL where the output is no file */
};

/* `clauses` is the verified contract. Release the entry point whether or not this fails. */
int entry_point_open(struct entry_point *entry, const struct kernel *kernel, const char *clauses,
                     const char *output, struct error *err);
/* Appends the functions to a source that guarded_launch_add() has guarded. */
void entry_point_define(const struct entry_point *entry, struct buf *source);
/* Leaves a header that Gaia did not write as it is, with a warning. */
int entry_point_write_header(const struct entry_point *entry, struct error *err);
void entry_point_release(struct entry_point *entry);

#endif
