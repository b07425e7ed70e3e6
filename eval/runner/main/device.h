/* The runtime that a runner has opened, a GPU's or the simulator, and the program loaded into it. */
#ifndef GAIA_EVAL_RUNNER_MAIN_DEVICE_H
#define GAIA_EVAL_RUNNER_MAIN_DEVICE_H

#include "base/error.h"
#include "eval/runner/job.h"
#include "kernel/argument_map.h"
#include "kernel/gpu.h"
#include "sim/control.h"

#define DEVICE_NOT_READY 600

struct dim3 {
    uint32_t x, y, z;
};

enum device_copy {
    COPY_TO_DEVICE = 1,
    COPY_TO_HOST = 2,
    COPY_ON_DEVICE = 3,
    COPY_BY_ADDRESS = 4,
};

/* The runtime's functions. Each returns 0 or the runtime's own error number. */
struct device_api {
    int (*device_count)(int *count);
    int (*select)(int device);
    int (*bus_id)(char *text, int size, int device);
    int (*allocate)(void **pointer, size_t bytes);
    int (*release)(void *pointer);
    int (*copy)(void *to, const void *from, size_t bytes, enum device_copy kind);
    int (*copy_async)(void *to, const void *from, size_t bytes, enum device_copy kind,
                      void *stream);
    int (*fill_async)(void *to, int byte, size_t bytes, void *stream);
    int (*fill_words_async)(void *to, int word, size_t words, void *stream);
    int (*synchronise)(void);
    int (*last_error)(void);
    const char *(*error_text)(int status);
    int (*stream_create)(void **stream);
    int (*event_create)(void **event);
    int (*event_record)(void *event, void *stream);
    int (*event_query)(void *event);
    int (*event_elapsed)(float *milliseconds, void *start, void *stop);
    int (*module_load)(void **module, const void *image);
    int (*module_function)(void **function, void *module, const char *name);
    int (*module_launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                         void *stream, void **arguments, void **extra);
    int (*launch)(const void *handle, struct dim3 grid, struct dim3 block, void **arguments,
                  size_t shared, void *stream);
    void (*register_function)(void *binary, const void *handle, char *function, const char *name,
                              int limit, void *thread, void *group, void *block, void *grid,
                              int *wave);
};

/* It lasts as long as the process. Set `gpu` and `map`, and zero the rest. */
struct device {
    const struct gpu *gpu;
    struct argument_map map; /* of the kernel */
    struct bytes *variables; /* by its slots: where each device variable lies */
    void *library;
    struct device_api api;
    const struct sim_control *sim; /* NULL on a GPU */
    void *stream;
    void *start, *stop; /* events */
    bool is_stuck;      /* a kernel is still running, and any call that waits for it would hang */

    /* The program is one of these. */
    void *function;
    int (*entry)(void **arguments, void *stream);
};

/*
 * Opens the simulator or a GPU's runtime, and never one for the other: simulated times must not pass
 * as measured. A NULL `path` means the newest runtime that is installed.
 */
int device_open_runtime(struct device *device, bool simulated, const char *path, struct error *err);
/* Adds "devices", with a name, target and bus_id each, in the runtime's order; and "folders", from
 * which the runtime has loaded libraries. */
int device_list(const struct device *device, json_t *answer, struct error *err);
/* Takes the GPU with this number. Loads a code object and finds `symbol` in it; or, where that is
 * NULL, a candidate's library. */
int device_load(struct device *device, int number, const struct bytes *program, const char *symbol,
                struct error *err);

#endif
