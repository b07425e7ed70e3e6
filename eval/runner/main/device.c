/* Makes a GPU or the simulator ready for jobs, and loads the program. */
#include "eval/runner/main/device.h"

#include "base/file.h"
#include "eval/runner/main/vendor.h"
#include "kernel/candidate.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>

char *device_simulator_path(void)
{
    char *self = path_absolute("/proc/self/exe"), *folder = path_dir(self);
    char *path = path_join(folder, "sim/libamdhip64.so.5");
    free(folder);
    free(self);
    return path;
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

int device_require(const struct device *device, const char *what, int status,
                   struct job_result *result)
{
    if (status == 0)
        return 0;
    return job_result_fail(result, JOB_UNSUPPORTED, "runtime", "%s failed: %s", what,
                           device->api.error_text(status));
}

int device_open(struct device *device, const struct device_choice *choice, struct error *err)
{
    *device = (struct device){.gpu = choice->gpu};
    struct device_api *api = &device->api;
    void *library = (choice->simulated ? vendor_open : vendor_open_gpu)(api, choice->gpu->vendor,
                                                                        choice->library, err);
    if (!library || (choice->simulated && take_control(device, library, err) < 0))
        return -1;
    int status = api->select(choice->number);
    if (status == 0)
        status = api->stream_create(&device->stream);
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
