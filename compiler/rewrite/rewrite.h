/*
 * Rewrites of the user's own kernel. The kernel becomes a device function whose threadIdx,
 * blockIdx, blockDim and gridDim are parameters, so that a new kernel can call it for any thread of
 * the original launch, in whatever arrangement suits the hardware.
 */
#ifndef GAIA_COMPILER_REWRITE_REWRITE_H
#define GAIA_COMPILER_REWRITE_REWRITE_H

#include "compiler/generator.h"

extern const struct generator rewrite_generator;

#endif
