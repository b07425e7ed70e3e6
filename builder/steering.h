/* Which buffers the data have a say in reaching, for a kernel whose body need not lift. */
#ifndef GAIA_BUILDER_STEERING_H
#define GAIA_BUILDER_STEERING_H

#include "kernel/kernel.h"

/*
 * Bit i is clear only where it is proved that the arguments and the geometry alone decide which
 * elements the kernel reaches through its argument i. A struct's pointers count as one.
 */
uint64_t steering_find(const struct kernel *kernel, const struct toolchain *toolchain);

#endif
