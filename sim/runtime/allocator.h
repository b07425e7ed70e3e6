/* Allocation on the program's behalf, with the limits and the checks that HIP applies. */
#ifndef GAIA_SIM_RUNTIME_ALLOCATOR_H
#define GAIA_SIM_RUNTIME_ALLOCATOR_H

#include "sim/runtime/hip_abi.h"
#include "sim/runtime/memory.h"

uint64_t allocator_free_device_bytes(void);

/* A size of 0 gives a null pointer. */
enum hip_error allocator_take(void **out, enum sim_memory_kind kind, size_t size, unsigned flags);

/* The live allocation that holds the byte at `pointer`, or NULL. */
#define allocator_find(pointer) sim_memory_holding((uintptr_t)(pointer), 1)

/* Whether allocator_release() would accept the pointer. */
enum hip_error allocator_check_release(const void *pointer);

/* Accepts a null pointer. */
enum hip_error allocator_release(const void *pointer);

#endif
