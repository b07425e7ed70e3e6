/*
 * A CUDA runtime and driver that pass for an H100's. Nothing here can run nvcc's device code, so
 * every kernel is taken to be axpy(n, a, x, y) and is computed on the host; one with "short" in its
 * name leaves out the last element. A launch takes a nanosecond for each thread. Like the real
 * driver, it does not start unless it can name its threads and make a local socket.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define SUCCEEDS(name) \
    int name()         \
    {                  \
        return 0;      \
    }
#define FLUSH_BYTES (16 << 20)

enum {
    OPERATING_SYSTEM_ERROR = 304,
    INVALID_IMAGE = 200,
    MAJOR_ATTRIBUTE = 75,
    MAX_KERNELS = 16,
};

struct dim3 {
    unsigned x, y, z;
};

static double now;
static struct {
    const void *handle;
    const char *name;
} kernels[MAX_KERNELS];
static struct {
    struct dim3 grid, block;
    size_t shared;
    void *stream;
} pushed;

SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cuMemsetD32Async)
SUCCEEDS(__cudaRegisterFatBinary)
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(__cudaInitModule)

int cudaSetDevice(int device)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/task/%d/comm", getpid());
    if (open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666) < 0 ||
        socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) < 0)
        return OPERATING_SYSTEM_ERROR;
    return device;
}

const char *cudaGetErrorString(int status)
{
    return status == OPERATING_SYSTEM_ERROR ? "OS call failed" : "error";
}

int cudaGetDeviceCount(int *count)
{
    *count = 1;
    return 0;
}

int cudaGetDeviceProperties(char *properties, int device)
{
    snprintf(properties, 256, "NVIDIA H100 80GB HBM3");
    return device;
}

int cudaDeviceGetAttribute(int *value, int attribute, int device)
{
    *value = attribute == MAJOR_ATTRIBUTE ? 9 : 0;
    return device;
}

int cudaDeviceGetPCIBusId(char *text, int size, int device)
{
    snprintf(text, (size_t)size, "%s.%d", BUS_ID, device);
    return 0;
}

int cudaMalloc(void **pointer, size_t bytes)
{
    return posix_memalign(pointer, 256, bytes);
}

int cudaFree(void *pointer)
{
    free(pointer);
    return 0;
}

int cudaMemcpy(void *to, const void *from, size_t bytes)
{
    memmove(to, from, bytes);
    return 0;
}

int cudaMemcpyAsync(void *to, const void *from, size_t bytes)
{
    return cudaMemcpy(to, from, bytes);
}

int cudaMemsetAsync(void *to, int byte, size_t bytes)
{
    memset(to, byte, bytes < FLUSH_BYTES ? bytes : 0);
    return 0;
}

int cudaStreamCreate(void **stream)
{
    *stream = &pushed;
    return 0;
}

int cudaEventCreate(double **event)
{
    *event = calloc(1, sizeof(**event));
    return 0;
}

int cudaEventRecord(double *event)
{
    *event = now;
    return 0;
}

int cudaEventElapsedTime(float *milliseconds, const double *start, const double *stop)
{
    *milliseconds = (float)((*stop - *start) * 1e3);
    return 0;
}

int cuModuleLoadData(const void **module, const void *image)
{
    *module = image;
    return memcmp(image, "\177ELF", 4) == 0 ? 0 : INVALID_IMAGE;
}

int cuModuleGetFunction(char **function, const void *module, const char *name)
{
    *function = strdup(name);
    return module ? 0 : INVALID_IMAGE;
}

static int run(const char *name, double threads, void **arguments)
{
    int n = *(int *)arguments[0] - (strstr(name, "short") != NULL);
    float a = *(float *)arguments[1], *x = *(float **)arguments[2], *y = *(float **)arguments[3];
    for (int i = 0; i < n; i++)
        y[i] = a * x[i] + y[i];
    now += threads * 1e-9;
    return 0;
}

int cuLaunchKernel(const char *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                   void *stream, void **arguments)
{
    return run(function, (double)grid_x * block_x, arguments);
}

void __cudaRegisterFunction(void *binary, const void *handle, char *function, const char *name)
{
    size_t free_place = 0;
    while (kernels[free_place].handle)
        free_place++;
    kernels[free_place].handle = handle;
    kernels[free_place].name = name;
}

int cudaLaunchKernel(const void *handle, struct dim3 grid, struct dim3 block, void **arguments)
{
    for (size_t i = 0; i < MAX_KERNELS; i++) {
        if (kernels[i].handle == handle)
            return run(kernels[i].name, (double)grid.x * block.x, arguments);
    }
    return INVALID_IMAGE;
}

int __cudaPushCallConfiguration(struct dim3 grid, struct dim3 block, size_t shared, void *stream)
{
    pushed = (__typeof__(pushed)){grid, block, shared, stream};
    return 0;
}

int __cudaPopCallConfiguration(struct dim3 *grid, struct dim3 *block, size_t *shared, void **stream)
{
    *grid = pushed.grid;
    *block = pushed.block;
    *shared = pushed.shared;
    *stream = pushed.stream;
    return 0;
}
