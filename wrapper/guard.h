/* The payload that joins a user's object: the tuned code, and the guard that decides when it runs. */
#ifndef GAIA_WRAPPER_GUARD_H
#define GAIA_WRAPPER_GUARD_H

#include "base/json.h"
#include "kernel/kernel.h"

#define GUARD_MAX_ARGUMENTS 256
#define GUARD_MAX_CANDIDATES 3
#define GUARD_MAX_MEMBERS 12
/* Takes the place of all other launches in a function that may hold one. */
#define GUARD_HOLD_ON "gaia_hold_on"

struct guard_candidate {
    struct buf object;
    struct hash source; /* runs_digest() of it */
};

enum guard_call {
    GUARD_LAUNCH,
    GUARD_FILL,
    GUARD_ASYNC_FILL,
    GUARD_CALL_COUNT
};

/* The runtime's name for each. Defined here, since guard.c would bring gaia-cc six more libraries. */
static const char *const guard_callees[GUARD_CALL_COUNT] = {"hipLaunchKernel", "hipMemset",
                                                            "hipMemsetAsync"};

/* One launch of a sequence, or a fill with zeros. */
struct guard_member {
    const struct kernel *kernel; /* for a fill: one that has a pointer and a count, and no symbol */
    const struct contract *contract;
    enum guard_call call;
    /* For each argument, and then each number of the geometry: the sequence's parameter, or -1. */
    int parameters[GUARD_MAX_ARGUMENTS];
};

struct guard_sequence {
    char *
        hook; /* the payload defines HOOK_N, to be called in place of launch number N, but the last */
    struct guard_member members[GUARD_MAX_MEMBERS];
    size_t count;
    bool has_dead_buffer; /* which it need not write, though the user has not called it scratch */
    /* The same without its leading fills, whose hooks the calls after those go to; or NULL. It comes earlier among the variants. */
    const struct guard_sequence *rest;
};

/* One kernel on one target. */
struct guard_variant {
    const struct kernel *kernel;
    const struct guard_sequence *sequence; /* that the kernel stands for; or NULL */
    const char *target;
    const char *entry_id; /* left in the object for `gaia report`; may be NULL */
    const char *absent;   /* why there is no tuned code, in which case the rest is unset */

    struct contract contract; /* every candidate passed under it */
    struct contract region;   /* narrower: where the winner should gain; or empty, for everywhere */
    struct guard_candidate candidates[GUARD_MAX_CANDIDATES];
    size_t candidate_count;
    /* 0; or 2 where it may print. After a sole candidate then come what a trial runs in place of the
     * original and of that one. */
    size_t twin_count;
    struct hash name;      /* of all that a trial's verdict depends on */
    bool first_is_winner;  /* it may run untried where the user turns trials off */
    bool is_measured;      /* the first runs untried */
    const char *untriable; /* why the kernel must not run more often than it is launched; or NULL */
    const json_t *trials;  /* a report's: the verdicts that the team has shared; or NULL */
    struct strvec singles; /* buffers whose doubles a trial holds only to a float's tolerance */
    struct buf instruments; /* from guard_compile_instruments() */
};

void guard_variant_release(struct guard_variant *variant);
/* The guard's own kernels, for the toolchain's target. */
int guard_compile_instruments(const struct toolchain *toolchain, struct buf *object,
                              struct error *err);
/*
 * Fills `payload` with an object that exports nothing, and refers to the kernels through
 * OBJECT_BIND_PREFIX. The toolchain's clang compiles the guard.
 */
int guard_build(const struct guard_variant *const *variants, size_t count,
                const struct toolchain *toolchain, struct buf *payload, struct error *err);

#endif
