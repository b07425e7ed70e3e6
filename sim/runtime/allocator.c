#include "sim/runtime/allocator.h"

#include "sim/runtime/exposure.h"
#include "sim/runtime/program.h"

uint64_t allocator_free_device_bytes(void)
{
    uint64_t total = program_gpu()->memory_bytes, used = sim_memory_device_bytes();
    return used < total ? total - used : 0;
}

enum hip_error allocator_take(void **out, enum sim_memory_kind kind, size_t size, unsigned flags)
{
    if (!out)
        return HIP_INVALID_VALUE;
    *out = NULL;
    if (size == 0)
        return HIP_OK;
    bool on_device = kind == SIM_MEMORY_DEVICE;
    if (on_device && size > allocator_free_device_bytes())
        return HIP_OUT_OF_MEMORY;
    struct sim_allocation *allocation =
        sim_memory_allocate(kind, size, on_device && runtime.settings.check);
    if (!allocation)
        return HIP_OUT_OF_MEMORY;
    allocation->flags = flags;
    /* A candidate's host code has no business with device memory, on any GPU. */
    if (on_device && !runtime.controlled && program_gpu()->has_large_bar)
        exposure_begin(allocation);
    *out = sim_memory_pointer(allocation->base);
    return HIP_OK;
}

enum hip_error allocator_check_release(const void *pointer)
{
    const struct sim_allocation *allocation = allocator_find(pointer);
    if (!pointer || (allocation && allocation->base == (uintptr_t)pointer &&
                     allocation->serial != 0 && allocation->kind != SIM_MEMORY_REGISTERED))
        return HIP_OK;
    return runtime_misuse(HIP_INVALID_VALUE, "invalid-free", "the pointer is %s",
                          sim_memory_describe((uintptr_t)pointer).text);
}

enum hip_error allocator_release(const void *pointer)
{
    enum hip_error status = allocator_check_release(pointer);
    if (pointer && status == HIP_OK)
        sim_memory_free(allocator_find(pointer));
    return status;
}
