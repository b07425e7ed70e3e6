/*
 * The device code that the process has brought along: fat binaries, which load when first used,
 * and modules. The first to load also settles which GPU the device is.
 */
#ifndef GAIA_SIM_RUNTIME_PROGRAM_H
#define GAIA_SIM_RUNTIME_PROGRAM_H

#include "sim/loader/code_object.h"
#include "sim/runtime/runtime.h"

/* A kernel, in which case it is a hipFunction_t, or a variable. */
struct symbol {
    struct program *program;
    const void *host; /* the address by which host code names it; NULL in a module */
    char *name;
    const struct code_kernel *kernel; /* set by the look-ups below */
    size_t managed_size;              /* of a __managed__ variable, whose storage `host` is */
};

/* A hipModule_t. */
struct program {
    const void *image; /* of a fat binary; borrowed */
    struct sim_module *module;
    struct symbol **symbols;
    size_t symbol_count;
};

/* The GPU that the device is or, while no code is loaded, is most likely to become. */
const struct gpu *program_gpu(void);

struct program *program_register(const void *image);
/* Loads at once, and keeps no pointer into the image. `size` may be BUNDLE_SIZE_UNKNOWN. */
enum hip_error program_load_module(struct program **program, const void *image, size_t size);
void program_destroy(struct program *program);

struct symbol *program_add(struct program *program, const void *host, const char *name);

/* These load the program if need be. `stub` may also be a hipFunction_t; `address` and `size` may be NULL. */
enum hip_error program_find_kernel(const void *stub, struct symbol **function);
enum hip_error program_find_named_kernel(struct program *program, const char *name,
                                         struct symbol **function);
enum hip_error program_find_variable(const void *host, void **address, size_t *size);
enum hip_error program_find_named_variable(struct program *program, const char *name,
                                           void **address, size_t *size);

bool program_images_changed(void);
/* Unloads the fat binaries, so that their variables start afresh. */
void program_reset_all(void);

#endif
