/* The PyTorch front end. The tracing is done in Python, by assets/gaia_torch. */
#ifndef GAIA_AGENT_FRONTEND_TORCH_TORCH_H
#define GAIA_AGENT_FRONTEND_TORCH_TORCH_H

#include "agent/frontend/frontend.h"

/* Also puts the kernel's interface in the report, as "pytorch". PyTorch is the kernel's oracle. */
int torch_reference_load(struct frontend *frontend, const struct frontend_spec *spec,
                         const char *source, struct error *err);
bool torch_is_reference(const struct kernel *kernel);

/* Sends a request, which is taken, with a shape's sizes. The reply is a new reference, or NULL. */
json_t *torch_ask(const struct frontend *frontend, json_t *request, const struct shape *shape,
                  struct error *err);

/*
 * Times PyTorch itself on this machine's GPU. The result, a new reference, has "device", and seconds
 * in "eager" and, if asked for, "compiled". NULL on failure.
 */
json_t *torch_time(const struct frontend *frontend, const struct frontend_spec *spec,
                   const struct shape *shape, bool compile, struct error *err);

/* Appends the extension that will be saved at `path`. `source` has the entry point `entry`. */
void torch_extension(const struct frontend *frontend, const char *entry, const char *path,
                     const char *source, struct buf *out);

#endif
