/* Source text around gaia_launch(). */
#ifndef GAIA_AGENT_LAUNCH_H
#define GAIA_AGENT_LAUNCH_H

#include "kernel/kernel.h"

/* The names of its parameters before the stream; with no contract, the kernel's alone. Caller frees. */
char *launch_arguments(const struct kernel *kernel, const struct contract *contract);
const char *launch_stream(const struct kernel *kernel);
/*
 * Appends a gaia_launch() that passes the kernel's parameters to `callee`, in one thread or else with
 * the `geometry` of a struct launch_facts.
 */
void launch_define(const struct kernel *kernel, const struct contract *contract, const char *callee,
                   const char *geometry, struct buf *out);
/*
 * Appends a HIP reference as a candidate: its source, and a gaia_launch() with the contract's
 * geometry. Where that does not follow from the arguments, only the source, and returns false.
 */
bool launch_format_original(const struct kernel *kernel, const struct contract *contract,
                            struct buf *out);
/* For a reference with no code that is worth timing: makes an empty launch its baseline. */
void launch_set_empty_baseline(struct kernel *kernel);
/* The candidate that stands in where no other wins; NULL for a HIP kernel. */
char *launch_fallback(const struct kernel *kernel);

#endif
