/* Makes one candidate of two, behind a condition on the launch's integers. */
#ifndef GAIA_AGENT_JOIN_H
#define GAIA_AGENT_JOIN_H

#include "kernel/kernel.h"

/*
 * `first` runs where the condition, in a contract's syntax, holds. Nothing of `second` can be seen
 * from another file. NULL if the condition is unreadable or never holds. Caller frees.
 */
char *join_sources(const struct contract *contract, const char *first, const char *condition,
                   const char *second);
bool join_made(const char *source);

#endif
