/* Work that a stream runs at once, or that a graph keeps for later. */
#ifndef GAIA_SIM_RUNTIME_WORK_H
#define GAIA_SIM_RUNTIME_WORK_H

#include "sim/runtime/program.h"

/* The keys of a launch's `extra` list. */
enum {
    EXTRA_BUFFER = 1,
    EXTRA_SIZE = 2,
    EXTRA_END = 3
};

struct launch {
    const void *stub; /* or a hipFunction_t */
    struct hip_dim3 grid, block;
    struct hip_dim3 grid_threads; /* zero unless the grid was given in threads */
    size_t lds_bytes;
    bool cooperative;
    uint8_t *args; /* the explicit arguments, laid out for the kernel; owned */
    size_t arg_bytes;
};

/* How many such workgroups one core holds at once. `lds` is the dynamic part. */
unsigned launch_resident_groups(const struct code_kernel *kernel, unsigned threads, size_t lds);

/* One end of a transfer: its first byte, and the bytes from one row or plane to the next. */
struct place {
    const void *pointer;
    size_t row_pitch, plane_pitch;
};

/* A copy or a fill. A copy's direction follows from the addresses, as it does in ROCm. */
struct transfer {
    struct place to, from;
    struct hip_size3 extent; /* bytes, rows and planes */
    uint32_t value;          /* a fill repeats the low value_bytes of this */
    unsigned value_bytes;    /* 0 for a copy */
};

/* In the order of hipGraphNodeType. */
enum work_kind {
    WORK_LAUNCH,
    WORK_COPY,
    WORK_FILL,
    WORK_HOST,
    WORK_GRAPH,
    WORK_NOTHING,
    WORK_WAIT_EVENT,
    WORK_RECORD_EVENT,
};

struct host_call {
    void (*function)(void *data);
    void *data;
};

struct work {
    enum work_kind kind;
    enum hip_error refusal; /* why the program's request is no good; such work owns nothing */
    union {
        struct launch launch;
        struct transfer transfer;
        struct host_call host;
        struct graph *graph; /* owned */
        struct event *event;
    };
};

struct place place_in(struct hip_pitched_pointer start, struct hip_size3 position);

#define WORK_REFUSED(status) ((struct work){WORK_NOTHING, status})

/* Copies the arguments from `params`, which has a pointer to each, or from the list `extra`. */
struct work work_launch(struct launch launch, void **params, void **extra);
struct work work_copy(struct place to, struct place from, struct hip_size3 extent);
struct work work_copy_1d(void *to, const void *from, size_t bytes);
struct work work_copy_3d(const struct hip_copy_3d *copy);
/* A null `to` or `from` stands for the place `offset` bytes into a device variable. */
struct work work_copy_symbol(void *to, const void *from, const void *symbol, size_t offset,
                             size_t bytes);
/* The width of `extent` counts values. */
struct work work_fill(struct place to, uint32_t value, unsigned value_bytes,
                      struct hip_size3 extent);
struct work work_host(const struct host_call *call);
/* Holds a copy of the graph. */
struct work work_graph(const struct graph *graph);

struct work work_clone(const struct work *work);
void work_release(struct work *work);

/* These run it to its end. */
enum hip_error work_run(const struct work *work);
enum hip_error launch_run(const struct launch *launch);
enum hip_error transfer_run(const struct transfer *transfer);

#endif
