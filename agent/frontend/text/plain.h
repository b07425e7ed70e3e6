/* A reference in plain C: the oracle on the host, and in one GPU thread, the baseline. */
#ifndef GAIA_AGENT_FRONTEND_TEXT_PLAIN_H
#define GAIA_AGENT_FRONTEND_TEXT_PLAIN_H

#include "agent/frontend/text/manifest.h"

/* Gives a kernel, which has its signature, its key, source and oracle. */
int plain_load(struct kernel *kernel, const struct text_manifest *manifest,
               const struct toolchain *toolchain, const struct settings *settings,
               struct error *err);
/*
 * Adds the baseline, and an estimate of its work. Where one thread would take too long on the
 * contract's timed shapes, a smaller one takes their place.
 */
int plain_add_baseline(struct reading *reading, const char *source,
                       const struct toolchain *toolchain, struct error *err);

#endif
