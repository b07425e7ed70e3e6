/*
 * Preloaded: a runtime on which tuned kernels go wrong. MISCHIEF is "slow", "wrong" or "fatal".
 * It also has a second GPU, of another product, on which they are always slow.
 * Tuned kernels are those that are registered once the program has begun to launch.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

struct dim3 {
    uint32_t x, y, z;
};

static const void *tuned[64], *idle_kernel;
static size_t tuned_count;
static bool has_begun;

static int device;

int hipGetDeviceCount(int *count)
{
    *count = 2;
    return 0;
}

int hipSetDevice(int wanted)
{
    device = wanted;
    return 0;
}

int hipGetDevice(int *current)
{
    *current = device;
    return 0;
}

int hipGetStreamDeviceId(void *stream)
{
    (void)stream;
    return device;
}

int hipGetDevicePropertiesR0600(char *properties, int which)
{
    int (*real)(char *, int) = REAL(hipGetDevicePropertiesR0600);
    int status = real(properties, 0);
    properties[0] += (char)which;
    return status;
}

int hipMemPoolCreate(void **pool, const int *properties)
{
    enum {
        DEVICE = 3
    };
    int first[32] = {properties[0], properties[1], properties[2]};
    return properties[DEVICE] == device ? REAL(hipMemPoolCreate)(pool, first) : 1;
}

int hipPeekAtLastError(void)
{
    has_begun = true;
    return REAL(hipPeekAtLastError)();
}

void __hipRegisterFunction(void *module, const void *handle, char *symbol, const char *name,
                           unsigned limit, void *a, void *b, void *c, void *d, void *e)
{
    static const char *const guards[] = {"gaia_stamp",   "gaia_copy",    "gaia_clear",
                                         "gaia_weigh",   "gaia_largest", "gaia_sum",
                                         "gaia_compare", "gaia_conclude"};
    bool is_tuned = has_begun;
    for (size_t i = 0; i < sizeof guards / sizeof guards[0]; i++)
        is_tuned = is_tuned && !strstr(name, guards[i]);
    if (strstr(name, "nothing"))
        idle_kernel = handle;
    if (is_tuned)
        tuned[tuned_count++] = handle;
    REAL(__hipRegisterFunction)(module, handle, symbol, name, limit, a, b, c, d, e);
}

int hipLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                    size_t shared, void *stream)
{
    const char *mischief = "";
    for (size_t i = 0; i < tuned_count; i++)
        mischief = tuned[i] == kernel ? (device ? "slow" : getenv("MISCHIEF")) : mischief;
    if (strcmp(mischief, "fatal") == 0)
        _exit(134);
    /* One lane of each wave misses its work. */
    block.x -= strcmp(mischief, "wrong") == 0;
    for (int i = 0; strcmp(mischief, "slow") == 0 && i < 100; i++)
        REAL(hipLaunchKernel)(idle_kernel, grid, block, NULL, 0, stream);
    return REAL(hipLaunchKernel)(kernel, grid, block, args, shared, stream);
}
