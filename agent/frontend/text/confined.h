/* A function in plain C that a model wrote, compiled and run in the sandbox. */
#ifndef GAIA_AGENT_FRONTEND_TEXT_CONFINED_H
#define GAIA_AGENT_FRONTEND_TEXT_CONFINED_H

#include "kernel/contract.h"
#include "kernel/toolchain.h"

struct confined {
    /* Set it for `const char *check(...)`, which returns a fault or NULL; else `void reference(...)`. */
    bool is_check;
    char *dir;
};

/* Source that does not compile is an ERROR_INPUT with the compiler's errors. Release it either way. */
int confined_build(struct confined *program, const char *source, const struct signature *signature,
                   const struct toolchain *toolchain, const struct settings *settings,
                   struct error *err);
void confined_release(struct confined *program);

/* `args` is as for a kernel's oracle. A crash, a hang or a fault that a check returns is an
 * ERROR_INPUT. `steps` (may be NULL) gets the turns that its loops took. Safe from any thread. */
int confined_run(const struct confined *program, const struct contract *contract,
                 const struct shape *shape, void *const *args, uint64_t *steps, struct error *err);

/* Appends "const float *x, int n". The 16-bit floating types are written as float. */
void confined_format_parameters(const struct signature *signature, struct buf *out);

#endif
