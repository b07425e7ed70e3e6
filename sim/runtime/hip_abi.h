/*
 * The parts of HIP's binary interface that several files need, restated so that Gaia builds without
 * ROCm, and the form of an entry point. Each api_*.c file is a table of these:
 *
 *     HIP_API(hipFree, release_now(pointer), void *pointer);
 *
 * that is: the name, the work, which gives the status, and the parameters. Trailing parameters that
 * mean nothing to the simulator are left out.
 */
#ifndef GAIA_SIM_RUNTIME_HIP_ABI_H
#define GAIA_SIM_RUNTIME_HIP_ABI_H

#include <stddef.h>
#include <stdint.h>

enum hip_error {
#define HIP_ERROR(id, code, name, text) id = (code),
#include "sim/runtime/hip_errors.def"
#undef HIP_ERROR
};

/* The major version of HIP that this copy of the library stands in for: 5, 6 or 7. */
extern const int sim_hip_major;

struct hip_dim3 {
    uint32_t x, y, z;
};

struct hip_pitched_pointer {
    void *pointer;
    size_t pitch, width, height;
};

/* hipExtent and hipPos. The first is in bytes. */
struct hip_size3 {
    size_t x, y, z;
};

struct hip_copy_3d {
    void *from_array;
    struct hip_size3 from_position;
    struct hip_pitched_pointer from;
    void *to_array;
    struct hip_size3 to_position;
    struct hip_pitched_pointer to;
    struct hip_size3 extent;
    int kind;
};

struct hip_kernel_node {
    struct hip_dim3 block;
    void **extra;
    const void *stub;
    struct hip_dim3 grid;
    void **params;
    unsigned lds_bytes;
};

struct hip_fill_node {
    void *to;
    unsigned element_bytes;
    size_t height, pitch;
    unsigned value;
    size_t width; /* in elements */
};

#define HIP_EXPORT __attribute__((visibility("default")))

#define HIP_FUNCTION(type, name, ...)  \
    HIP_EXPORT type name(__VA_ARGS__); \
    type name(__VA_ARGS__)

/* Evaluates `work` under the runtime's lock, and keeps a failure for hipGetLastError(). */
#define HIP_CALL(work) (runtime_enter(__func__), runtime_leave(work))

#define HIP_API(name, work, ...)                    \
    HIP_FUNCTION(enum hip_error, name, __VA_ARGS__) \
    {                                               \
        return HIP_CALL(work);                      \
    }

/* Also defines NAME_spt, in which a null `stream` means the calling thread's own. */
#define HIP_STREAM_API(name, work, ...) \
    HIP_API(name, work, __VA_ARGS__)    \
    HIP_API(name##_spt, (stream = stream_or_per_thread(stream), work), __VA_ARGS__)

#define HIP_ALIAS(name, original) \
    HIP_EXPORT extern __typeof__(original)(name) __attribute__((alias(#original)))

/* The work of a getter. `out` is evaluated twice. */
#define HIP_PUT(out, value) ((out) ? (*(out) = (value), HIP_OK) : HIP_INVALID_VALUE)
/* The same for a result that the caller need not want. */
#define HIP_OFFER(out, value) ((out) ? (*(out) = (value), HIP_OK) : HIP_OK)

#endif
