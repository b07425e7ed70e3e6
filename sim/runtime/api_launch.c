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

static enum hip_error push(struct configuration configuration)
{
    if (configuration_count == MAX_NESTED_LAUNCHES)
        return runtime_unsupported(HIP_NOT_SUPPORTED, "launches are nested too deeply");
    configurations[configuration_count++] = configuration;
    return HIP_OK;
}

static enum hip_error pop(struct hip_dim3 *grid, struct hip_dim3 *block, size_t *lds_bytes,
                          const void **stream)
{
    if (configuration_count == 0)
        return HIP_MISSING_CONFIGURATION;
    const struct configuration *top = &configurations[--configuration_count];
    *grid = top->grid;
    *block = top->block;
    *lds_bytes = top->lds_bytes;
    *stream = top->stream;
    return HIP_OK;
}

HIP_API(__hipPushCallConfiguration, push((struct configuration){grid, block, lds_bytes, stream}),
        struct hip_dim3 grid, struct hip_dim3 block, size_t lds_bytes, const void *stream);
HIP_API(__hipPopCallConfiguration, pop(grid, block, lds_bytes, stream), struct hip_dim3 *grid,
        struct hip_dim3 *block, size_t *lds_bytes, const void **stream);

static enum hip_error submit(struct launch launch, void **params, void **extra, const void *stream)
{
    return stream_submit(stream, work_launch(launch, params, extra));
}

static enum hip_error submit_between(struct event *start, struct event *stop, struct launch launch,
                                     void **params, void **extra, const void *stream)
{
    enum hip_error status = start ? event_record(start, stream) : HIP_OK;
    if (status == HIP_OK)
        status = submit(launch, params, extra, stream);
    return status == HIP_OK && stop ? event_record(stop, stream) : status;
}

#define LAUNCH_PARAMETERS(lds_type)                                               \
    const void *stub, struct hip_dim3 grid, struct hip_dim3 block, void **params, \
        lds_type lds_bytes, const void *stream
#define LAUNCH(...) ((struct launch){stub, grid, block, .lds_bytes = lds_bytes, __VA_ARGS__})

HIP_STREAM_API(hipLaunchKernel, submit(LAUNCH(), params, NULL, stream), LAUNCH_PARAMETERS(size_t));
HIP_STREAM_API(hipLaunchCooperativeKernel,
               submit(LAUNCH(.cooperative = true), params, NULL, stream),
               LAUNCH_PARAMETERS(unsigned));
HIP_API(hipExtLaunchKernel, submit_between(start, stop, LAUNCH(), params, NULL, stream),
        LAUNCH_PARAMETERS(size_t), struct event *start, struct event *stop);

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

HIP_API(hipLaunchKernelExC, submit_configured(configuration, stub, params),
        const struct hip_launch_configuration *configuration, const void *stub, void **params);

/* What clang emits under -fno-hip-new-launch-api: the arguments arrive one by one. */
static _Thread_local uint8_t staged_args[MAX_ARG_BYTES];

static enum hip_error stage(const void *arg, size_t size, size_t offset)
{
    if (!arg || offset > MAX_ARG_BYTES || size > MAX_ARG_BYTES - offset)
        return HIP_INVALID_VALUE;
    memcpy(staged_args + offset, arg, size);
    return HIP_OK;
}

static enum hip_error submit_staged(const void *stub)
{
    struct launch launch = {stub};
    const void *stream = NULL;
    size_t size = MAX_ARG_BYTES;
    void *extra[] = {sim_memory_pointer(EXTRA_BUFFER), staged_args, sim_memory_pointer(EXTRA_SIZE),
                     &size, sim_memory_pointer(EXTRA_END)};
    enum hip_error status = pop(&launch.grid, &launch.block, &launch.lds_bytes, &stream);
    return status == HIP_OK ? submit(launch, NULL, extra, stream) : status;
}

HIP_ALIAS(hipConfigureCall, __hipPushCallConfiguration);
HIP_API(hipSetupArgument, stage(arg, size, offset), const void *arg, size_t size, size_t offset);
HIP_API(hipLaunchByPtr, submit_staged(stub), const void *stub);

static uint32_t groups_for(uint32_t threads, uint32_t block)
{
    return block ? threads / block + (threads % block != 0) : 0;
}

/* For a launch whose grid is given in threads. */
static struct launch in_groups(struct launch launch)
{
    struct hip_dim3 all = launch.grid_threads = launch.grid, block = launch.block;
    launch.grid = (struct hip_dim3){groups_for(all.x, block.x), groups_for(all.y, block.y),
                                    groups_for(all.z, block.z)};
    return launch;
}

#define MODULE_PARAMETERS(lds_type)                                                      \
    const struct symbol *function, uint32_t x, uint32_t y, uint32_t z, uint32_t block_x, \
        uint32_t block_y, uint32_t block_z, lds_type lds_bytes, const void *stream, void **params
#define MODULE_LAUNCH(...) \
    ((struct launch){      \
        function, {x, y, z}, {block_x, block_y, block_z}, .lds_bytes = lds_bytes, __VA_ARGS__})

HIP_API(hipModuleLaunchKernel, submit(MODULE_LAUNCH(), params, extra, stream),
        MODULE_PARAMETERS(unsigned), void **extra);
HIP_API(hipModuleLaunchCooperativeKernel,
        submit(MODULE_LAUNCH(.cooperative = true), params, NULL, stream),
        MODULE_PARAMETERS(unsigned));
HIP_API(hipExtModuleLaunchKernel,
        submit_between(start, stop, in_groups(MODULE_LAUNCH()), params, extra, stream),
        MODULE_PARAMETERS(size_t), void **extra, struct event *start, struct event *stop);
HIP_ALIAS(hipHccModuleLaunchKernel, hipExtModuleLaunchKernel);

/* HIP 5 declared it with C++ linkage. */
HIP_EXPORT extern __typeof__(hipExtModuleLaunchKernel) mangled_ext_module_launch __asm__(
    "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_"
    "j") __attribute__((alias("hipExtModuleLaunchKernel")));
HIP_EXPORT extern __typeof__(hipExtModuleLaunchKernel)
    mangled_hcc_module_launch __asm__("_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_"
                                      "tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_")
        __attribute__((alias("hipExtModuleLaunchKernel")));
