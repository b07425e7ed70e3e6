/* Source text around gaia_launch(). */
#ifndef GAIA_AGENT_LAUNCH_H
#define GAIA_AGENT_LAUNCH_H

#include "agent/tune.h"

/* Appends the head of gaia_launch(), in the language of the request's GPU. */
void launch_format_signature(const struct tune_request *request, struct buf *out);
/* The name of its last parameter. Caller frees. */
char *launch_stream_name(const struct kernel *kernel, const struct contract *contract);
/* Appends its parameters' names, as the arguments of a call. */
void launch_format_arguments(const struct kernel *kernel, const struct contract *contract,
                             struct buf *out);
/*
 * Appends a HIP reference as a candidate: its source, and a gaia_launch() with the contract's
 * geometry. Where that does not follow from the arguments, only the source, and returns false.
 */
bool launch_format_original(const struct tune_request *request, struct buf *out);

#endif
