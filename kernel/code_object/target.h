/* The names of AMDGPU targets, as code objects and bundles record them. */
#ifndef GAIA_KERNEL_CODE_OBJECT_TARGET_H
#define GAIA_KERNEL_CODE_OBJECT_TARGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Writes the target that an ELF header's e_flags name, or "unknown-0xNN". */
void code_target_from_flags(uint32_t flags, char *out, size_t out_size);

/* Whether code built for a generic target ("gfx11-generic") runs on `target` ("gfx1100"). */
bool code_target_covers(const char *generic, const char *target);

#endif
