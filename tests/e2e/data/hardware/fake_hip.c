/*
 * A HIP runtime that passes for a GPU's. The simulator, which it is linked with, runs the kernels.
 * The clock is made up: a launch takes a nanosecond for each thread, with noise and drift, and ten
 * times as long if it is the first of its process or a tenth if the caches were not emptied. One
 * in blocks of 13 threads never ends.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))
#define FLUSH_BYTES (16 << 20)
#define NOISE 0.1
#define NO_BINARY 209
#define NOT_READY 600
#define ENDLESS_BLOCK 13

struct dim3 {
    unsigned x, y, z;
};

static double now, pace = 1;
static bool is_cold, has_launched, is_endless;

const void *gaia_sim_control(unsigned version)
{
    (void)version;
    return NULL;
}

int hipDeviceGetPCIBusId(char *text, int size, int device)
{
    snprintf(text, (size_t)size, "%s.%d", BUS_ID, device);
    return 0;
}

/* As a runtime does that meets code for the other mode. */
int hipModuleLoadData(void **module, const void *image)
{
    const char *due = getenv("HSA_DUE_XNACK"), *mode = getenv("HSA_XNACK");
    return due && (!mode || *mode != *due) ? NO_BINARY : NEXT(hipModuleLoadData)(module, image);
}

int hipEventCreate(double **event)
{
    *event = calloc(1, sizeof(**event));
    return 0;
}

int hipEventRecord(double *event, void *stream)
{
    (void)stream;
    *event = now;
    return 0;
}

int hipEventQuery(void *event)
{
    (void)event;
    return is_endless ? NOT_READY : 0;
}

int hipFree(void *pointer)
{
    while (is_endless)
        pause();
    return NEXT(hipFree)(pointer);
}

int hipEventElapsedTime(float *milliseconds, const double *start, const double *stop)
{
    *milliseconds = (float)((*stop - *start) * 1e3);
    return 0;
}

int hipMemsetAsync(void *to, int byte, size_t bytes, void *stream)
{
    is_cold = bytes >= FLUSH_BYTES;
    return is_cold ? 0 : NEXT(hipMemsetAsync)(to, byte, bytes, stream);
}

static void spend(double threads)
{
    if (!has_launched)
        srand48((long)threads);
    pace *= 1.0002;
    double factor = !has_launched ? 10 : is_cold ? 1 : 0.1;
    now += threads * 1e-9 * factor * pace * (1 + NOISE * (2 * drand48() - 1));
    has_launched = true;
    is_cold = false;
}

int hipLaunchKernel(const void *handle, struct dim3 grid, struct dim3 block, void **arguments,
                    size_t shared, void *stream)
{
    spend((double)grid.x * block.x);
    is_endless = block.x == ENDLESS_BLOCK;
    return NEXT(hipLaunchKernel)(handle, grid, block, arguments, shared, stream);
}

int hipModuleLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                          void *stream, void **arguments, void **extra)
{
    spend((double)grid_x * block_x);
    return NEXT(hipModuleLaunchKernel)(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                       shared, stream, arguments, extra);
}
