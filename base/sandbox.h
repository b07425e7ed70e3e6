/*
 * Confinement of untrusted work, by Landlock and seccomp. A confined process reads only the
 * system's programs and libraries and what it is granted, writes only where it is granted, makes
 * no connection, touches no other process, and cannot leave its process group, so it dies with it.
 */
#ifndef GAIA_BASE_SANDBOX_H
#define GAIA_BASE_SANDBOX_H

#include "base/process.h"

#include <stdint.h>

/* `{0}` grants the least. The owner releases it with sandbox_release(). */
struct sandbox {
    struct strvec readable; /* files or trees, to read and execute; missing ones are skipped */
    struct strvec writable; /* the first is a child's TMPDIR */
    uint64_t memory_bytes;  /* of writable memory in each process; 0: no cap */
    bool may_spawn;         /* start further programs, as a compiler's driver does */
    bool gpu;               /* open the GPU's device files */
};

void sandbox_release(struct sandbox *box);

/* Whether this system can confine a process. If not, `why` (may be NULL) says what it lacks. */
bool sandbox_available(struct error *why);

/*
 * process_run() inside the sandbox, which needs `may_spawn`. A NULL `spec->env` gives the few
 * variables of sandbox_environment(); `spec->prepare` must be NULL. Where sandbox_available() is
 * false this applies what it can, so callers decide beforehand whether that is enough.
 */
int sandbox_run(const struct sandbox *box, const struct process_spec *spec,
                struct process_result *result, struct error *err);

/* process_start() in the same way. */
int sandbox_start(const struct sandbox *box, const struct process_spec *spec, struct process *child,
                  struct error *err);

/*
 * Sets up both for a user's script, whose interpreter, modules and data may lie anywhere. It reads
 * what the user can, writes only in `scratch`, and has the environment without its secrets.
 */
void sandbox_for_script(struct sandbox *box, struct strvec *env, const char *scratch);

/* Confines this process for good, as far as the system can. Call it before starting threads. */
int sandbox_enter(const struct sandbox *box, struct error *err);

/* Appends the only variables that confined work sees: paths to tools and the GPU's settings. */
void sandbox_environment(struct strvec *env);

#endif
