/*
 * The cheat checks that need no run. A candidate's host code may only compute and launch, and
 * neither side may keep anything from one call to the next.
 */
#ifndef GAIA_EVAL_CHEATS_INSPECT_H
#define GAIA_EVAL_CHEATS_INSPECT_H

#include "base/strvec.h"
#include "eval/data/clues.h"

/* `{0}` is an empty one. */
struct inspection {
    struct buf offence;      /* the first rule that is broken; empty if none is */
    struct strvec kernels;   /* mangled: those that the host code can launch */
    struct strvec constants; /* variables that are declared __constant__ */
    struct clues clues;
};

/* The optimised LLVM IR of the host side, as text. */
void inspect_host_ir(struct inspection *inspection, const char *ir);
/* The ELF object for the host, which may have to stand for its IR; and the device's code object. */
void inspect_host_object(struct inspection *inspection, const struct buf *object, bool for_ir_too);
void inspect_device_object(struct inspection *inspection, const struct buf *object, bool trusted);
void inspection_release(struct inspection *inspection);

/* For the files that implement the above. */
enum symbol_use {
    SYMBOL_FORBIDDEN,
    SYMBOL_ALLOWED,
    SYMBOL_FOR_REGISTRATION, /* only the compiler's own start-up code may use it */
};
enum symbol_use inspect_symbol_use(const char *name);
void inspection_accuse(struct inspection *inspection, const char *fmt, ...) PRINTF_LIKE(2, 3);
void inspection_accuse_of_call(struct inspection *inspection, const char *name);

#endif
