/*
 * What must not outlive this process: temporary folders and children's process groups. They are
 * removed at exit and on SIGINT, SIGTERM and SIGHUP. All calls are safe from any thread.
 */
#ifndef GAIA_BASE_CLEANUP_H
#define GAIA_BASE_CLEANUP_H

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Makes a private folder under $TMPDIR. Its path has no character that a shell would expand,
 * because hipcc passes paths through one. Returns NULL on failure. */
char *tempdir_make(struct error *err);
/* Removes the folder and frees the path. NULL is allowed. */
void tempdir_remove(char *path);

void cleanup_add_group(pid_t group);
void cleanup_forget_group(pid_t group);

/* From now on the first signal only kills the children and sets a flag, so that the caller can
 * save its work; a second one ends the process. */
void cleanup_defer_signals(void);
/* The deferred signal that has arrived, or 0. */
int cleanup_interrupted(void);
/* If one has arrived, cleans up and dies of it. */
void cleanup_resume_signals(void);

#endif
