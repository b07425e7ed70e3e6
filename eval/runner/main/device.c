/* Opens a HIP runtime at run time, so that Gaia installs on a machine without one. */
#include "eval/runner/main/device.h"

#include "base/file.h"
#include "kernel/candidate.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const struct {
    size_t offset;
    const char *name;
} functions[] = {
    {offsetof(struct device_api, allocate), "hipMalloc"},
    {offsetof(struct device_api, release), "hipFree"},
    {offsetof(struct device_api, copy), "hipMemcpy"},
    {offsetof(struct device_api, copy_async), "hipMemcpyAsync"},
    {offsetof(struct device_api, fill_async), "hipMemsetAsync"},
    {offsetof(struct device_api, fill_words_async), "hipMemsetD32Async"},
    {offsetof(struct device_api, synchronise), "hipDeviceSynchronize"},
    {offsetof(struct device_api, last_error), "hipGetLastError"},
    {offsetof(struct device_api, error_text), "hipGetErrorString"},
    {offsetof(struct device_api, stream_create), "hipStreamCreate"},
    {offsetof(struct device_api, event_create), "hipEventCreate"},
    {offsetof(struct device_api, event_record), "hipEventRecord"},
    {offsetof(struct device_api, event_elapsed), "hipEventElapsedTime"},
    {offsetof(struct device_api, module_load), "hipModuleLoadData"},
    {offsetof(struct device_api, module_function), "hipModuleGetFunction"},
    {offsetof(struct device_api, module_launch), "hipModuleLaunchKernel"},
    {offsetof(struct device_api, launch), "hipLaunchKernel"},
    {offsetof(struct device_api, register_function), "__hipRegisterFunction"},
};

char *device_simulator_path(void)
{
    char *self = path_absolute("/proc/self/exe"), *folder = path_dir(self);
    char *path = path_join(folder, "sim/libamdhip64.so.5");
    free(folder);
    free(self);
    return path;
}

static void *open_rocm(void)
{
    static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                        "/opt/rocm/lib/libamdhip64.so"};
    void *library = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(names) && !library; i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_GLOBAL);
    return library;
}

static int find_functions(struct device *device, void *library, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return error_set(err, ERROR_SYSTEM, "the runtime lacks %s", functions[i].name);
        memcpy((char *)&device->api + functions[i].offset, &address, sizeof(address));
    }
    return 0;
}

static int take_control(struct device *device, void *library, struct error *err)
{
    sim_control_entry entry = (sim_control_entry)dlsym(library, SIM_CONTROL_SYMBOL);
    device->sim = entry ? entry(SIM_CONTROL_VERSION) : NULL;
    if (!device->sim)
        return error_set(err, ERROR_SYSTEM, "the simulator is from another version of Gaia");
    if (!device->sim->select_gpu(device->gpu->name))
        return error_set(err, ERROR_UNSUPPORTED, "the simulator cannot be a %s", device->gpu->name);
    device->sim->configure(&(struct sim_settings){0});
    return 0;
}

int device_open(struct device *device, const struct gpu *gpu, const char *simulator,
                struct error *err)
{
    *device = (struct device){.gpu = gpu};
    void *library = simulator ? dlopen(simulator, RTLD_NOW | RTLD_GLOBAL) : open_rocm();
    if (!library)
        return error_set(err, ERROR_SYSTEM, "cannot open the HIP runtime: %s", dlerror());
    if (find_functions(device, library, err) < 0 ||
        (simulator && take_control(device, library, err) < 0))
        return -1;
    const struct device_api *api = &device->api;
    int status = api->stream_create(&device->stream);
    if (status == 0)
        status = api->event_create(&device->start);
    if (status == 0)
        status = api->event_create(&device->stop);
    if (status != 0)
        return error_set(err, ERROR_SYSTEM, "cannot use the GPU: %s", api->error_text(status));
    return 0;
}

static int load_candidate(struct device *device, const void *program, size_t size,
                          struct error *err)
{
    int fd = memfd_create("candidate", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, program, size) < 0)
        return error_errno(err, "cannot hold the candidate in memory");
    char *path = xasprintf("/proc/self/fd/%d", fd);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    device->entry = library ? (int (*)(void **, void *))dlsym(library, CANDIDATE_ENTRY) : NULL;
    if (!device->entry)
        return error_set(err, ERROR_SYSTEM, "cannot load the candidate: %s", dlerror());
    return 0;
}

int device_load(struct device *device, const void *program, size_t size, const char *symbol,
                struct error *err)
{
    if (!symbol)
        return load_candidate(device, program, size, err);
    void *module;
    int status = device->api.module_load(&module, program);
    if (status == 0)
        status = device->api.module_function(&device->function, module, symbol);
    if (status == 0)
        return 0;
    const char *cause = device->api.error_text(status);
    if (device->sim && device->sim->report_count() > 0)
        cause = device->sim->report(0)->problem.message;
    return error_set(err, ERROR_SYSTEM, "cannot load the kernel '%s': %s", symbol, cause);
}
