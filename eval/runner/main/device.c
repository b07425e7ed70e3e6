/*
 * The vendors' runtimes: HIP of ROCm 5, 6 and 7, and CUDA, whose calls differ mostly by name. They
 * are opened at run time, so that Gaia installs on a machine without one.
 */
#include "eval/runner/main/device.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/candidate.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    /* Every version's device properties are smaller than this, and start with the name. */
    PROPERTIES_BYTES = 8192,
    NAME_BYTES = 256,
    /* Where gcnArchName is in hipDeviceProp_t, before ROCm 6 and since. */
    ARCH_OFFSET_R0000 = 396,
    ARCH_OFFSET_R0600 = 1160,
    CUDA_ATTRIBUTE_MAJOR = 75,
    CUDA_ATTRIBUTE_MINOR = 76,
    NO_DEVICE = 100,
};

#define AT(member) offsetof(struct device_api, member)

/* By vendor. CUDA has modules only in its driver, whose functions start with plain "cu". */
static const struct {
    size_t offset;
    const char *names[2];
} functions[] = {
    {AT(device_count), {"hipGetDeviceCount", "cudaGetDeviceCount"}},
    {AT(select), {"hipSetDevice", "cudaSetDevice"}},
    {AT(bus_id), {"hipDeviceGetPCIBusId", "cudaDeviceGetPCIBusId"}},
    {AT(allocate), {"hipMalloc", "cudaMalloc"}},
    {AT(release), {"hipFree", "cudaFree"}},
    {AT(copy), {"hipMemcpy", "cudaMemcpy"}},
    {AT(copy_async), {"hipMemcpyAsync", "cudaMemcpyAsync"}},
    {AT(fill_async), {"hipMemsetAsync", "cudaMemsetAsync"}},
    {AT(fill_words_async), {"hipMemsetD32Async", "cuMemsetD32Async"}},
    {AT(synchronise), {"hipDeviceSynchronize", "cudaDeviceSynchronize"}},
    {AT(last_error), {"hipGetLastError", "cudaGetLastError"}},
    {AT(error_text), {"hipGetErrorString", "cudaGetErrorString"}},
    {AT(stream_create), {"hipStreamCreate", "cudaStreamCreate"}},
    {AT(event_create), {"hipEventCreate", "cudaEventCreate"}},
    {AT(event_record), {"hipEventRecord", "cudaEventRecord"}},
    {AT(event_query), {"hipEventQuery", "cudaEventQuery"}},
    {AT(event_elapsed), {"hipEventElapsedTime", "cudaEventElapsedTime"}},
    {AT(module_load), {"hipModuleLoadData", "cuModuleLoadData"}},
    {AT(module_function), {"hipModuleGetFunction", "cuModuleGetFunction"}},
    {AT(module_launch), {"hipModuleLaunchKernel", "cuLaunchKernel"}},
    {AT(launch), {"hipLaunchKernel", "cudaLaunchKernel"}},
    {AT(register_function), {"__hipRegisterFunction", "__cudaRegisterFunction"}},
};

static const struct {
    const char *title, *variable, *root, *folder, *files[3];
} installations[] = {
    [GPU_VENDOR_AMD] = {"HIP",
                        "ROCM_PATH",
                        "/opt/rocm",
                        "lib",
                        {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}},
    [GPU_VENDOR_NVIDIA] = {"CUDA",
                           "CUDA_HOME",
                           "/usr/local/cuda",
                           "lib64",
                           {"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"}},
};

/* A NULL root leaves the search to the dynamic loader. */
static void *open_under(enum gpu_vendor vendor, const char *root)
{
    void *library = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(installations[vendor].files) && !library; i++) {
        const char *file = installations[vendor].files[i];
        SCOPED_TEXT *path =
            root ? xasprintf("%s/%s/%s", root, installations[vendor].folder, file) : xstrdup(file);
        library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    }
    return library;
}

static void *open_installed(enum gpu_vendor vendor)
{
    const char *named = getenv(installations[vendor].variable);
    void *library = named ? open_under(vendor, named) : NULL;
    library = library ? library : open_under(vendor, NULL);
    return library ? library : open_under(vendor, installations[vendor].root);
}

static int take_control(struct device *device, bool simulated, struct error *err)
{
    sim_control_entry entry = (sim_control_entry)dlsym(device->library, SIM_CONTROL_SYMBOL);
    device->sim = entry ? entry(SIM_CONTROL_VERSION) : NULL;
    if (simulated != (device->sim != NULL))
        return error_set(err, ERROR_SYSTEM,
                         simulated ? "the simulator is from another version of Gaia"
                                   : "the HIP runtime that was found is Gaia's simulator");
    if (simulated && !device->sim->select_gpu(device->gpu->name))
        return error_set(err, ERROR_UNSUPPORTED, "the simulator cannot be a %s", device->gpu->name);
    if (simulated)
        device->sim->configure(&(struct sim_settings){0});
    return 0;
}

int device_open_runtime(struct device *device, bool simulated, const char *path, struct error *err)
{
    enum gpu_vendor vendor = device->gpu->vendor;
    const char *title = installations[vendor].title;
    device->library = path ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : open_installed(vendor);
    if (!device->library)
        return error_set(err, ERROR_SYSTEM, "cannot open the %s runtime: %s", title, dlerror());
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        const char *name = functions[i].names[vendor];
        void *address = dlsym(device->library, name), *driver;
        if (!address && vendor == GPU_VENDOR_NVIDIA && (driver = dlopen("libcuda.so.1", RTLD_NOW)))
            address = dlsym(driver, name);
        if (!address)
            return error_set(err, ERROR_SYSTEM, "the %s runtime or its driver lacks %s", title,
                             name);
        memcpy((char *)&device->api + functions[i].offset, &address, sizeof(address));
    }
    return take_control(device, simulated, err);
}

static void describe(const struct device *device, int index, json_t *about)
{
    static char properties[PROPERTIES_BYTES] __attribute__((aligned(16)));
    bool is_amd = device->gpu->vendor == GPU_VENDOR_AMD;
    void *since = dlsym(device->library, "hipGetDevicePropertiesR0600");
    int (*get)(void *, int) = since ? since
                                    : dlsym(device->library, is_amd ? "hipGetDeviceProperties"
                                                                    : "cudaGetDeviceProperties");
    int (*attribute)(int *, int, int) = dlsym(device->library, "cudaDeviceGetAttribute");
    int major, minor;
    char bus_id[NAME_BYTES] = "";
    device->api.bus_id(bus_id, sizeof(bus_id) - 1, index);
    json_put_text(about, "bus_id", bus_id);
    if (!get || get(properties, index) != 0)
        return;
    json_put_text(about, "name", properties);
    if (is_amd)
        json_put_text(about, "target",
                      properties + (since ? ARCH_OFFSET_R0600 : ARCH_OFFSET_R0000));
    else if (attribute && attribute(&major, CUDA_ATTRIBUTE_MAJOR, index) == 0 &&
             attribute(&minor, CUDA_ATTRIBUTE_MINOR, index) == 0)
        json_object_set_new(about, "target", json_sprintf("sm_%d%d", major, minor));
}

static int add_folder(struct dl_phdr_info *library, size_t size, void *folders)
{
    (void)size;
    if (strchr(library->dlpi_name, '/')) {
        SCOPED_TEXT *real = path_absolute(library->dlpi_name), *folder = path_dir(real);
        strvec_push_unique(folders, folder);
    }
    return 0;
}

int device_list(const struct device *device, json_t *answer, struct error *err)
{
    int count = 0, status = device->api.device_count(&count);
    if (status != 0 && status != NO_DEVICE)
        return error_set(err, ERROR_SYSTEM, "%s", device->api.error_text(status));
    json_t *devices = json_put_array(answer, "devices");
    for (int i = 0; status == 0 && i < count; i++)
        describe(device, i, json_push_object(devices));
    SCOPED(strvec) folders = {0};
    dl_iterate_phdr(add_folder, &folders);
    message_put_texts(answer, "folders", &folders);
    return 0;
}

static int load_candidate(struct device *device, const struct bytes *program, struct error *err)
{
    int fd = memfd_create("candidate", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, program->data, program->size) < 0)
        return error_errno(err, "cannot hold the candidate in memory");
    SCOPED_TEXT *path = xasprintf("/proc/self/fd/%d", fd);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library || !(device->entry = dlsym(library, CANDIDATE_ENTRY)))
        return error_set(err, ERROR_SYSTEM, "cannot load the candidate: %s", dlerror());
    return 0;
}

/* Few kernels need this function, so a runtime may lack it. */
static int find_variables(struct device *device, void *module, struct error *err)
{
    bool is_amd = device->gpu->vendor == GPU_VENDOR_AMD;
    device->variables = xcalloc(device->map.count + 1, sizeof(*device->variables));
    for (size_t i = 0; i < device->map.count; i++) {
        const char *name = device->map.slots[i].variable;
        struct bytes *place = &device->variables[i];
        if (!name)
            continue;
        int (*find)(uint8_t **, size_t *, void *, const char *) =
            is_amd ? dlsym(device->library, "hipModuleGetGlobal")
                   : dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuModuleGetGlobal_v2");
        if (!find || find(&place->data, &place->size, module, name) != 0)
            return error_set(err, ERROR_UNSUPPORTED,
                             "the runtime cannot find the device variable '%s'; if it is static, "
                             "take that away or make it constexpr",
                             name);
    }
    return 0;
}

int device_load(struct device *device, int number, const struct bytes *program, const char *symbol,
                struct error *err)
{
    const struct device_api *api = &device->api;
    void *module;
    int status;
    if ((status = api->select(number)) || (status = api->stream_create(&device->stream)) ||
        (status = api->event_create(&device->start)) || (status = api->event_create(&device->stop)))
        return error_set(err, ERROR_SYSTEM, "cannot use the GPU: %s", api->error_text(status));
    if (!symbol)
        return load_candidate(device, program, err);
    if (!(status = api->module_load(&module, program->data)) &&
        !(status = api->module_function(&device->function, module, symbol)))
        return find_variables(device, module, err);
    bool has_report = device->sim && device->sim->report_count() > 0;
    return error_set(err, ERROR_SYSTEM, "cannot load the kernel '%s': %s", symbol,
                     has_report ? device->sim->report(0)->problem.message
                                : api->error_text(status));
}
