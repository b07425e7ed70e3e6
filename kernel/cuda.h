/*
 * CUDA beside HIP. Inside Gaia a candidate may use the names of either: each compiler gets headers
 * that supply the other's. Both directions come from the one table in assets/hip_on_cuda.hip.
 */
#ifndef GAIA_KERNEL_CUDA_H
#define GAIA_KERNEL_CUDA_H

#include "base/buf.h"
#include "base/error.h"

/* Writes, under `state_dir`, the headers that give nvcc HIP's names. Returns their folder or NULL. */
char *cuda_write_hip_headers(const char *state_dir, struct error *err);
/* The same for the headers that give clang for AMD CUDA's names. */
char *cuda_write_cuda_headers(const char *state_dir, struct error *err);

/* Appends a source as plain nvcc takes it, with no name or header of HIP's left. */
void cuda_spell(const char *source, struct buf *out);

/*
 * The kernel in a cubin whose symbol is nearest to `symbol`, which clang gave it: vector types are
 * mangled differently in CUDA. It points into the cubin, and is NULL where two are as near.
 */
const char *cuda_find_kernel(const struct buf *cubin, const char *symbol);

struct cuda_resources {
    unsigned registers;
    unsigned spill_bytes, stack_bytes; /* for a thread */
    unsigned shared_bytes;             /* static, for a block */
};

/* Reads nvcc's --resource-usage for one kernel, or with no such name, the most that any uses. */
struct cuda_resources cuda_read_resources(const char *report, const char *kernel);

#endif
