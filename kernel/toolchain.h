/*
 * The compiler behind a build, for one target. hipcc is asked once what it runs, and the answer is
 * kept in the cache folder, so that every later call goes straight to clang.
 */
#ifndef GAIA_KERNEL_TOOLCHAIN_H
#define GAIA_KERNEL_TOOLCHAIN_H

#include "base/settings.h"
#include "kernel/driver.h"

enum toolchain_side {
    TOOLCHAIN_DEVICE,
    TOOLCHAIN_HOST,
};

/* Read-only once open, and then safe to share between threads. */
struct toolchain {
    char *target;         /* "gfx90a" or "sm_90", without feature suffixes */
    struct driver driver; /* its `readable` has `state_dir` too */
    const char *compiler; /* the absolute path of the real clang, or of nvcc */
    char *version;        /* "clang 15.0.6", for people */
    char *identity; /* one line; changes with the compiler, device libraries and candidate flags */
    const char *xnack; /* the HSA_XNACK without which the user's code does not load; or NULL */
    bool nvidia;       /* the compiler is nvcc, and clang's options do not apply */
    bool substituted;  /* the default hipcc lacks the target, and a newer compiler stands in */

    /*
     * Both start with the compiler and hold the target and `-x hip` (nvcc: `-x cu`). Add an action,
     * such as `--cuda-device-only -E`, and then the input. Warnings are off in `user_argv`.
     */
    struct strvec user_argv; /* the user's flags: compiles the user's file as the build does */
    struct strvec
        candidate_argv; /* Gaia's flags, and those of the user's that change device code */
    char *state_dir;    /* holds precompiled headers */
    bool state_is_temporary;

    /* Beside nvcc: a clang that takes CUDA, to read C++ and to make code for the simulator. NULL
     * where there is none, and then `portable_fault` says why. */
    struct toolchain *portable;
    char *portable_fault;
};

/*
 * `target` may carry features ("gfx90a:xnack-"). `command` is a build's compiler (hipcc, clang++ or
 * amdclang++) and its flags. NULL means GAIA_HIPCC or the hipcc in PATH, and allows a newer clang
 * where that lacks the target. Costs about a millisecond once the answer is on disk. On failure
 * there is nothing to release.
 */
int toolchain_open(struct toolchain *toolchain, const struct settings *settings, const char *target,
                   const struct strvec *command, struct error *err);
void toolchain_release(struct toolchain *toolchain);

/* Runs a compiler on `input`, which may be NULL, and replaces `out` with its standard output. If the
 * compiler refuses, its messages are an error of kind `kind`. */
int toolchain_run(const struct strvec *argv, const struct buf *input, enum error_kind kind,
                  struct buf *out, struct error *err);

/* The flag that keeps the compiler from fusing a product into a sum. */
static inline const char *toolchain_unfusing_flag(const struct toolchain *toolchain)
{
    return toolchain->nvidia ? "--fmad=false" : "-ffp-contract=off";
}

/* Whether the user's flags promise that there are no NaNs and no infinities. */
bool toolchain_assumes_finite(const struct toolchain *toolchain);

/* Whether they define signed overflow. */
bool toolchain_wraps(const struct toolchain *toolchain);

/* Lets a clang take CUDA's names in the user's file, and perhaps in candidates too. */
int toolchain_accept_cuda(struct toolchain *toolchain, bool in_candidates, struct error *err);

/*
 * Whether a header came with the toolchain or the system (HIP, libc, the C++ library), as against
 * the user's own and those of libraries reached only by the user's -I and -isystem.
 */
bool toolchain_owns_header(const struct toolchain *toolchain, const char *path);

/*
 * Appends the flags that make `argv` compile one side behind a precompiled header of `text`. That is
 * built at first use, in about a second, and again when a changed header has outdated it. Safe from
 * any thread or process. Not for nvcc.
 */
int toolchain_add_pch(const struct toolchain *toolchain, struct strvec *argv,
                      enum toolchain_side side, const char *text, struct error *err);

#endif
