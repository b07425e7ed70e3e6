/*
 * The device code that the process has brought along: fat binaries, which load when first used,
 * and modules. The first to load also settles which GPU the device is.
 */
#ifndef GAIA_SIM_RUNTIME_PROGRAM_H
#define GAIA_SIM_RUNTIME_PROGRAM_H

#include "sim/loader/code_object.h"
#include "sim/runtime/runtime.h"

/* A hipFunction_t. */
struct function {
    struct program *program;
    const void *stub; /* the host's address of the kernel; NULL in a module */
    char *name;
    const struct code_kernel *kernel; /* set by the look-ups below */
};

struct variable {
    const void *host;
    char *name;
    void *managed; /* for a __managed__ variable, its storage */
    size_t managed_size;
};

/* A hipModule_t. */
struct program {
    const void *image; /* of a fat binary; borrowed */
    struct sim_module *module;
    struct function **functions;
    size_t function_count;
    struct variable *variables;
    size_t variable_count;
};

/* The GPU that the device is or, while no code is loaded, is most likely to become. */
const struct gpu *program_gpu(void);

struct program *program_register(const void *image);
/* Loads at once, and keeps no pointer into the image. `size` may be BUNDLE_SIZE_UNKNOWN. */
enum hip_error program_load_module(struct program **program, const void *image, size_t size);
void program_destroy(struct program *program);

struct function *program_add_function(struct program *program, const void *stub, const char *name);
void program_add_variable(struct program *program, struct variable variable);

/* These load the program if need be. `stub` may also be a hipFunction_t; `address` and `size` may be NULL. */
enum hip_error program_find_kernel(const void *stub, struct function **function);
enum hip_error program_find_named_kernel(struct program *program, const char *name,
                                         struct function **function);
enum hip_error program_find_variable(const void *host, void **address, size_t *size);
enum hip_error program_find_named_variable(struct program *program, const char *name,
                                           void **address, size_t *size);

bool program_images_changed(void);
/* Unloads the fat binaries, so that their variables start afresh. */
void program_reset_all(void);

#endif
