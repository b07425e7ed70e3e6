/*
 * A process that cleans up after gaia-cc, however that ends, SIGKILL included. A build tool signals
 * only the process that it started, and hipcc's compiler would go on to write an object that looks
 * finished. So every child joins the keeper's process group. If gaia-cc dies, the keeper ends that
 * group, and removes what is unfinished.
 */
#ifndef GAIA_WRAPPER_KEEPER_H
#define GAIA_WRAPPER_KEEPER_H

/* A file or folder to remove if gaia-cc dies before keeper_dismiss(). Starts the keeper. */
void keeper_watch(const char *path);
/* For process_spec.prepare. Does nothing where there is no keeper. */
int keeper_join(void *unused);
/* All is finished, and no child is left. */
void keeper_dismiss(void);

#endif
