/* HIP's entry points that launch a kernel. */
#include "sim/runtime/stream.h"

#include <string.h>

#define MAX_NESTED_LAUNCHES 64
#define MAX_ARG_BYTES 4096
#define ATTRIBUTE_COOPERATIVE 2

/* What stands between <<< and >>>. Launches nest where one's argument calls another. */
static _Thread_local struct configuration {
    struct hip_dim3 grid, block;
    size_t lds_bytes;
    const void *stream;
} configurations[MAX_NESTED_LAUNCHES];
static _Thread_local size_t configuration_count;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): clang calls these names.
HIP_API(__hipPushCallConfiguration, struct hip_dim3 grid, struct hip_dim3 block, size_t lds_bytes,
        const void *stream)
{
    if (configuration_count == MAX_NESTED_LAUNCHES)
        return HIP_CALL(runtime_unsupported(HIP_NOT_SUPPORTED, "launches are nested too deeply"));
    configurations[configuration_count++] = (struct configuration){grid, block, lds_bytes, stream};
    return HIP_OK;
}

HIP_API(__hipPopCallConfiguration, struct hip_dim3 *grid, struct hip_dim3 *block, size_t *lds_bytes,
        const void **stream)
{
    if (configuration_count == 0)
        return HIP_CALL(HIP_MISSING_CONFIGURATION);
    const struct configuration *top = &configurations[--configuration_count];
    *grid = top->grid;
    *block = top->block;
    *lds_bytes = top->lds_bytes;
    *stream = top->stream;
    return HIP_OK;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static enum hip_error submit(struct launch launch, void **params, void **extra, const void *stream)
{
    enum hip_error status = launch_prepare(&launch, params, extra);
    if (status != HIP_OK)
        return status;
    return stream_submit(stream, (struct work){WORK_LAUNCH, .launch = launch});
}

static enum hip_error submit_between(struct event *start, struct event *stop, struct launch launch,
                                     void **params, void **extra, const void *stream)
{
    enum hip_error status = start ? event_record(start, stream) : HIP_OK;
    if (status == HIP_OK)
        status = submit(launch, params, extra, stream);
    return status == HIP_OK && stop ? event_record(stop, stream) : status;
}

HIP_API(hipLaunchKernel, const void *stub, struct hip_dim3 grid, struct hip_dim3 block,
        void **params, size_t lds_bytes, const void *stream)
{
    struct launch launch = {stub, grid, block, .lds_bytes = lds_bytes};
    return HIP_CALL(submit(launch, params, NULL, stream));
}

HIP_API(hipLaunchKernel_spt, const void *stub, struct hip_dim3 grid, struct hip_dim3 block,
        void **params, size_t lds_bytes, const void *stream)
{
    return hipLaunchKernel(stub, grid, block, params, lds_bytes, stream_or_per_thread(stream));
}

HIP_API(hipExtLaunchKernel, const void *stub, struct hip_dim3 grid, struct hip_dim3 block,
        void **params, size_t lds_bytes, const void *stream, struct event *start,
        struct event *stop)
{
    struct launch launch = {stub, grid, block, .lds_bytes = lds_bytes};
    return HIP_CALL(submit_between(start, stop, launch, params, NULL, stream));
}

HIP_API(hipLaunchCooperativeKernel, const void *stub, struct hip_dim3 grid, struct hip_dim3 block,
        void **params, unsigned lds_bytes, const void *stream)
{
    struct launch launch = {stub, grid, block, .lds_bytes = lds_bytes, .cooperative = true};
    return HIP_CALL(submit(launch, params, NULL, stream));
}

HIP_API(hipLaunchCooperativeKernel_spt, const void *stub, struct hip_dim3 grid,
        struct hip_dim3 block, void **params, unsigned lds_bytes, const void *stream)
{
    return hipLaunchCooperativeKernel(stub, grid, block, params, lds_bytes,
                                      stream_or_per_thread(stream));
}

/* hipLaunchConfig_t */
struct hip_launch_configuration {
    struct configuration basic;
    const struct {
        int id;
        _Alignas(8) int value[16];
    } * attributes;
    unsigned attribute_count;
};

static enum hip_error submit_configured(const struct hip_launch_configuration *configuration,
                                        const void *stub, void **params)
{
    if (!configuration)
        return HIP_INVALID_VALUE;
    const struct configuration *basic = &configuration->basic;
    struct launch launch = {stub, basic->grid, basic->block, .lds_bytes = basic->lds_bytes};
    for (unsigned i = 0; configuration->attributes && i < configuration->attribute_count; i++)
        if (configuration->attributes[i].id == ATTRIBUTE_COOPERATIVE)
            launch.cooperative = configuration->attributes[i].value[0];
    return submit(launch, params, NULL, basic->stream);
}

HIP_API(hipLaunchKernelExC, const struct hip_launch_configuration *configuration, const void *stub,
        void **params)
{
    return HIP_CALL(submit_configured(configuration, stub, params));
}

/* What clang emits under -fno-hip-new-launch-api: the arguments arrive one by one. */
static _Thread_local uint8_t staged_args[MAX_ARG_BYTES];

HIP_ALIAS(hipConfigureCall, __hipPushCallConfiguration);

HIP_API(hipSetupArgument, const void *arg, size_t size, size_t offset)
{
    if (!arg || offset > MAX_ARG_BYTES || size > MAX_ARG_BYTES - offset)
        return HIP_CALL(HIP_INVALID_VALUE);
    memcpy(staged_args + offset, arg, size);
    return HIP_OK;
}

HIP_API(hipLaunchByPtr, const void *stub)
{
    struct launch launch = {stub};
    const void *stream = NULL;
    size_t size = MAX_ARG_BYTES;
    void *extra[] = {sim_memory_pointer(EXTRA_BUFFER), staged_args, sim_memory_pointer(EXTRA_SIZE),
                     &size, sim_memory_pointer(EXTRA_END)};
    enum hip_error status =
        __hipPopCallConfiguration(&launch.grid, &launch.block, &launch.lds_bytes, &stream);
    return status == HIP_OK ? HIP_CALL(submit(launch, NULL, extra, stream)) : status;
}

#define MODULE_LAUNCH_PARAMETERS(lds_type)                                                 \
    const struct function *function, uint32_t x, uint32_t y, uint32_t z, uint32_t block_x, \
        uint32_t block_y, uint32_t block_z, lds_type lds_bytes, const void *stream, void **params

#define MODULE_LAUNCH                                                            \
    {                                                                            \
        function, {x, y, z}, {block_x, block_y, block_z}, .lds_bytes = lds_bytes \
    }

HIP_API(hipModuleLaunchKernel, MODULE_LAUNCH_PARAMETERS(unsigned), void **extra)
{
    struct launch launch = MODULE_LAUNCH;
    return HIP_CALL(submit(launch, params, extra, stream));
}

HIP_API(hipModuleLaunchCooperativeKernel, MODULE_LAUNCH_PARAMETERS(unsigned))
{
    struct launch launch = MODULE_LAUNCH;
    launch.cooperative = true;
    return HIP_CALL(submit(launch, params, NULL, stream));
}

static uint32_t groups_for(uint32_t threads, uint32_t block)
{
    return block ? threads / block + (threads % block != 0) : 0;
}

/* This one gives the grid in threads. */
HIP_API(hipExtModuleLaunchKernel, MODULE_LAUNCH_PARAMETERS(size_t), void **extra,
        struct event *start, struct event *stop)
{
    struct launch launch = MODULE_LAUNCH;
    launch.grid_threads = launch.grid;
    launch.grid =
        (struct hip_dim3){groups_for(x, block_x), groups_for(y, block_y), groups_for(z, block_z)};
    return HIP_CALL(submit_between(start, stop, launch, params, extra, stream));
}
HIP_ALIAS(hipHccModuleLaunchKernel, hipExtModuleLaunchKernel);

/* HIP 5 declared it with C++ linkage. */
HIP_EXPORT extern __typeof__(hipExtModuleLaunchKernel) mangled_ext_module_launch __asm__(
    "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_"
    "j") __attribute__((alias("hipExtModuleLaunchKernel")));
HIP_EXPORT extern __typeof__(hipExtModuleLaunchKernel)
    mangled_hcc_module_launch __asm__("_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_"
                                      "tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_")
        __attribute__((alias("hipExtModuleLaunchKernel")));
