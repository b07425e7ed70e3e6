/* The payload that joins a user's object: the tuned code, and the guard that decides when it runs. */
#ifndef GAIA_WRAPPER_GUARD_H
#define GAIA_WRAPPER_GUARD_H

#include "base/settings.h"
#include "kernel/kernel.h"

#define GUARD_MAX_ARGUMENTS 256

/* One kernel on one target. All is borrowed. */
struct guard_variant {
    const struct kernel *kernel;
    const char *target;
    /* Either a compiled candidate and the contract that it passed under, or why there is none. */
    const struct buf *object;
    const struct contract *contract;
    const char *absent;
    const char *entry_id; /* left in the object for `gaia report`; may be NULL */
};

/*
 * Fills `payload` with an object that exports nothing but the launch hooks, and refers to the kernels through
 * OBJECT_BIND_PREFIX. `clang` compiles the guard.
 */
int guard_build(const struct guard_variant *variants, size_t count, const struct settings *settings,
                const char *clang, struct buf *payload, struct error *err);

#endif
