/* Opens a runtime at run time, so that Gaia installs on a machine without one. */
#include "eval/runner/main/vendor.h"

#include "base/file.h"
#include "base/text.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
        char *path =
            root ? xasprintf("%s/%s/%s", root, installations[vendor].folder, file) : xstrdup(file);
        library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
        free(path);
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

static void *find_function(void *library, enum gpu_vendor vendor, const char *name)
{
    void *address = dlsym(library, name);
    if (address || vendor != GPU_VENDOR_NVIDIA)
        return address;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver ? dlsym(driver, name) : NULL;
}

void *vendor_open(struct device_api *api, enum gpu_vendor vendor, const char *path,
                  struct error *err)
{
    const char *title = installations[vendor].title;
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : open_installed(vendor);
    if (!library) {
        (void)error_set(err, ERROR_SYSTEM, "cannot open the %s runtime: %s", title, dlerror());
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        const char *name = functions[i].names[vendor];
        void *address = find_function(library, vendor, name);
        if (!address) {
            (void)error_set(err, ERROR_SYSTEM, "the %s runtime or its driver lacks %s", title,
                            name);
            return NULL;
        }
        memcpy((char *)api + functions[i].offset, &address, sizeof(address));
    }
    return library;
}

void *vendor_open_gpu(struct device_api *api, enum gpu_vendor vendor, const char *path,
                      struct error *err)
{
    void *library = vendor_open(api, vendor, path, err);
    sim_control_entry entry =
        library ? (sim_control_entry)dlsym(library, SIM_CONTROL_SYMBOL) : NULL;
    if (!entry || !entry(SIM_CONTROL_VERSION))
        return library;
    (void)error_set(err, ERROR_SYSTEM, "the HIP runtime that was found is Gaia's simulator");
    return NULL;
}

typedef int (*properties_function)(void *properties, int device);

static void describe_amd(json_t *device, void *library, int index)
{
    static char properties[PROPERTIES_BYTES] __attribute__((aligned(16)));
    properties_function since = (properties_function)dlsym(library, "hipGetDevicePropertiesR0600");
    properties_function get =
        since ? since : (properties_function)dlsym(library, "hipGetDeviceProperties");
    if (!get || get(properties, index) != 0)
        return;
    json_put_text(device, "name", properties);
    json_put_text(device, "target", properties + (since ? ARCH_OFFSET_R0600 : ARCH_OFFSET_R0000));
}

static void describe_nvidia(json_t *device, void *library, int index)
{
    static char properties[PROPERTIES_BYTES] __attribute__((aligned(16)));
    properties_function get = (properties_function)dlsym(library, "cudaGetDeviceProperties");
    int (*attribute)(int *, int, int) =
        (int (*)(int *, int, int))dlsym(library, "cudaDeviceGetAttribute");
    int major, minor;
    if (!get || !attribute || get(properties, index) != 0 ||
        attribute(&major, CUDA_ATTRIBUTE_MAJOR, index) != 0 ||
        attribute(&minor, CUDA_ATTRIBUTE_MINOR, index) != 0)
        return;
    char target[32];
    snprintf(target, sizeof(target), "sm_%d%d", major, minor);
    json_put_text(device, "name", properties);
    json_put_text(device, "target", target);
}

static int add_folder(struct dl_phdr_info *library, size_t size, void *folders)
{
    (void)size;
    if (strchr(library->dlpi_name, '/')) {
        char *real = path_absolute(library->dlpi_name), *folder = path_dir(real);
        strvec_push_unique(folders, folder);
        free(folder);
        free(real);
    }
    return 0;
}

static json_t *list_folders(void)
{
    struct strvec folders = {0};
    dl_iterate_phdr(add_folder, &folders);
    json_t *list = json_array();
    for (size_t i = 0; i < folders.count; i++)
        json_array_append_new(list, json_string(folders.items[i]));
    strvec_release(&folders);
    return list;
}

json_t *vendor_list_devices(enum gpu_vendor vendor, const char *path, struct error *err)
{
    struct device_api api;
    void *library = vendor_open_gpu(&api, vendor, path, err);
    if (!library)
        return NULL;
    int count = 0, status = api.device_count(&count);
    if (status != 0 && status != NO_DEVICE) {
        (void)error_set(err, ERROR_SYSTEM, "%s", api.error_text(status));
        return NULL;
    }
    json_t *devices = json_array();
    for (int i = 0; status == 0 && i < count; i++) {
        json_t *device = json_push_object(devices);
        (vendor == GPU_VENDOR_AMD ? describe_amd : describe_nvidia)(device, library, i);
        char bus_id[NAME_BYTES] = "";
        api.bus_id(bus_id, sizeof(bus_id) - 1, i);
        json_put_text(device, "bus_id", bus_id);
    }
    return json_pack("{soso}", "devices", devices, "folders", list_folders());
}
