/*
 * The places at which a file's host code launches kernels, read from its optimised LLVM IR, and the
 * proof that one launch follows another with nothing between them that could tell if the first is late.
 */
#ifndef GAIA_BUILDER_SEQUENCE_SITES_H
#define GAIA_BUILDER_SEQUENCE_SITES_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/strvec.h"

#define SITE_CALLEE "hipLaunchKernel"

/* A function of the source that holds a site, or a call that was inlined to bring it there. */
struct site_origin {
    const char *name, *file;
    unsigned first_line;   /* of the function */
    unsigned line, column; /* in it */
};

/* The operands of what stands between <<< and >>>, as the host passes them. */
enum {
    SITE_GRID_XY,
    SITE_GRID_Z,
    SITE_BLOCK_XY,
    SITE_BLOCK_Z,
    SITE_SHARED,
    SITE_STREAM,
    SITE_CONFIGURATION_COUNT
};

struct site {
    const char *function; /* the symbol of the machine code that holds it */
    const char *kernel;   /* the symbol; "" where it is not known */
    /* Equal texts suggest equal values. That is no proof, so the guard compares the values. */
    struct strvec arguments;
    const char *configuration[SITE_CONFIGURATION_COUNT];
    struct site_origin *origins; /* the innermost first */
    size_t origin_count;
    size_t position; /* of the callee's name in the listing */

    /* The launch that is sure to come next, if this one succeeds and no HIP error is pending. */
    struct site *next;
    const char *obstacle; /* or else why none is, as in "the host calls hipMemcpy" */

    /* For the caller. */
    bool is_wanted, is_taken;
    int64_t offset;     /* of the call in its function's machine code; -1 if that is not known */
    struct hash digest; /* of that code */
};

/* `{0}` is none. */
struct sites {
    struct site *items;
    size_t count;
    struct arena arena;
};

/* Fills an empty list. What it cannot read has no sites, or none that follow each other. */
void sites_read(struct sites *sites, const char *listing);
void sites_release(struct sites *sites);

#endif
