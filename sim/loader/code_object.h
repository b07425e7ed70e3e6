/* A code object loaded into simulated device memory, ready to run. */
#ifndef GAIA_SIM_LOADER_CODE_OBJECT_H
#define GAIA_SIM_LOADER_CODE_OBJECT_H

#include "kernel/code_object/code_object.h"
#include "sim/runtime/memory.h"

struct sim_module {
    struct code_object object;
    /*
     * Code, constants and device variables, relocated. An offset in `object` is at the device
     * address image->base + offset, and its bytes are at image->host + offset.
     */
    struct sim_allocation *image;
    struct decoded *decoded; /* the engine's decoded form, made on first use */
};

/* Loads one ELF file. Returns NULL on failure. */
struct sim_module *sim_module_load(const void *elf, size_t size, struct error *err);
void sim_module_unload(struct sim_module *module);

/*
 * "file:line" for the instruction at an image offset, or if that is in a system header, for the
 * first of its callers that is not; those follow it in `offsets`. Empty if the code was built
 * without -g. Slow: for reporting faults.
 */
struct phrase sim_module_source_line(const struct sim_module *module, const uint64_t *offsets,
                                     size_t count);

#endif
