/* Preloaded: the kernel that STAND_IN names runs in place of `label`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

struct dim3 {
    uint32_t x, y, z;
};

int hipLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                    size_t shared, void *stream)
{
    __typeof__(&hipLaunchKernel) real = dlsym(RTLD_NEXT, "hipLaunchKernel");
    if (kernel == dlsym(RTLD_DEFAULT, "label"))
        kernel = dlsym(RTLD_DEFAULT, getenv("STAND_IN"));
    return real(kernel, grid, block, args, shared, stream);
}
