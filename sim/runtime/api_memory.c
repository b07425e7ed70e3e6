/* HIP's entry points that allocate memory and answer questions about it. */
#include "sim/runtime/allocator.h"
#include "sim/runtime/stream.h"

#define PITCH_ALIGNMENT 256

/* hipMemoryType, as HIP 6 numbers it. */
enum memory_type {
    MEMORY_UNREGISTERED,
    MEMORY_HOST,
    MEMORY_DEVICE,
    MEMORY_MANAGED
};

/* hipPointer_attribute */
enum {
    POINTER_MEMORY_TYPE = 2,
    POINTER_DEVICE_POINTER = 3,
    POINTER_HOST_POINTER = 4,
    POINTER_BUFFER_ID = 7,
    POINTER_IS_MANAGED = 8,
    POINTER_DEVICE_ORDINAL = 9,
    POINTER_RANGE_START = 11,
    POINTER_RANGE_SIZE = 12,
};

struct hip_pointer_attributes {
    int type, device;
    const void *device_pointer, *host_pointer;
    int is_managed;
    unsigned flags;
};

static enum hip_error allocate_now(void **out, enum sim_memory_kind kind, size_t size,
                                   unsigned flags)
{
    enum hip_error status = stream_check_uncaptured();
    return status == HIP_OK ? allocator_take(out, kind, size, flags) : status;
}

HIP_API(hipMalloc, allocate_now(pointer, SIM_MEMORY_DEVICE, size, 0), void **pointer, size_t size);
HIP_ALIAS(hipExtMallocWithFlags, hipMalloc);
HIP_API(hipHostMalloc, allocate_now(pointer, SIM_MEMORY_PINNED, size, flags), void **pointer,
        size_t size, unsigned flags);
HIP_ALIAS(hipHostAlloc, hipHostMalloc);
HIP_API(hipMallocHost, allocate_now(pointer, SIM_MEMORY_PINNED, size, 0), void **pointer,
        size_t size);
HIP_ALIAS(hipMemAllocHost, hipMallocHost);
HIP_API(hipMallocManaged, allocate_now(pointer, SIM_MEMORY_MANAGED, size, flags), void **pointer,
        size_t size, unsigned flags);

static enum hip_error allocate_pitched(void **out, size_t *pitch, struct hip_size3 extent)
{
    size_t size;
    if (!pitch || __builtin_add_overflow(extent.x, -extent.x % PITCH_ALIGNMENT, pitch))
        return HIP_INVALID_VALUE;
    if (__builtin_mul_overflow(*pitch, extent.y, &size) ||
        __builtin_mul_overflow(size, extent.z, &size))
        return HIP_OUT_OF_MEMORY;
    return allocate_now(out, SIM_MEMORY_DEVICE, size, 0);
}

HIP_API(hipMallocPitch, allocate_pitched(pointer, pitch, (struct hip_size3){width, height, 1}),
        void **pointer, size_t *pitch, size_t width, size_t height);
HIP_ALIAS(hipMemAllocPitch, hipMallocPitch);

static enum hip_error allocate_3d(struct hip_pitched_pointer *out, struct hip_size3 extent)
{
    *out = (struct hip_pitched_pointer){.width = extent.x, .height = extent.y};
    return allocate_pitched(&out->pointer, &out->pitch, extent);
}

HIP_API(hipMalloc3D, out ? allocate_3d(out, extent) : HIP_INVALID_VALUE,
        struct hip_pitched_pointer *out, struct hip_size3 extent);

static enum hip_error release_now(const void *pointer)
{
    enum hip_error status = stream_check_uncaptured();
    return status == HIP_OK ? allocator_release(pointer) : status;
}

HIP_API(hipFree, release_now(pointer), const void *pointer);
HIP_ALIAS(hipHostFree, hipFree);
HIP_ALIAS(hipFreeHost, hipFree);

static enum hip_error register_host(void *pointer, size_t size, unsigned flags)
{
    if (!pointer || size == 0)
        return HIP_INVALID_VALUE;
    struct sim_allocation *allocation = sim_memory_register(pointer, size);
    if (!allocation)
        return HIP_ALREADY_REGISTERED;
    allocation->flags = flags;
    return HIP_OK;
}

HIP_API(hipHostRegister, register_host(pointer, size, flags), void *pointer, size_t size,
        unsigned flags);

static enum hip_error unregister_host(const void *pointer)
{
    struct sim_allocation *allocation = allocator_find(pointer);
    if (!allocation || allocation->kind != SIM_MEMORY_REGISTERED)
        return HIP_NOT_REGISTERED;
    sim_memory_free(allocation);
    return HIP_OK;
}

HIP_API(hipHostUnregister, unregister_host(pointer), const void *pointer);
HIP_API(hipHostGetDevicePointer, allocator_find(host) ? HIP_PUT(device, host) : HIP_INVALID_VALUE,
        void **device, void *host);
HIP_API(hipHostGetFlags,
        allocator_find(host) ? HIP_PUT(flags, allocator_find(host)->flags) : HIP_INVALID_VALUE,
        unsigned *flags, const void *host);

/* Where managed memory lives makes no difference here. */
HIP_API(hipMemPrefetchAsync,
        sim_memory_bytes((uintptr_t)pointer, size) ? HIP_OK : HIP_INVALID_VALUE,
        const void *pointer, size_t size);
HIP_ALIAS(hipMemAdvise, hipMemPrefetchAsync);
HIP_ALIAS(hipMemAdvise_v2, hipMemPrefetchAsync);
HIP_ALIAS(hipMemPrefetchAsync_v2, hipMemPrefetchAsync);
HIP_API(hipStreamAttachMemAsync,
        stream_find(stream) && allocator_find(pointer) ? HIP_OK : HIP_INVALID_VALUE,
        const void *stream, const void *pointer);
HIP_API(hipMemGetInfo,
        ((void)HIP_OFFER(free_bytes, allocator_free_device_bytes()),
         HIP_OFFER(total_bytes, program_gpu()->memory_bytes)),
        size_t *free_bytes, size_t *total_bytes);

static enum hip_error address_range(void **base, size_t *size, const void *pointer)
{
    const struct sim_allocation *allocation = allocator_find(pointer);
    if (!allocation)
        return HIP_NOT_FOUND;
    HIP_OFFER(base, sim_memory_pointer(allocation->base));
    return HIP_OFFER(size, allocation->size);
}

HIP_API(hipMemGetAddressRange, address_range(base, size, pointer), void **base, size_t *size,
        const void *pointer);
HIP_API(hipMemPtrGetInfo, address_range(NULL, size, pointer), const void *pointer, size_t *size);

static int memory_type_of(const struct sim_allocation *allocation)
{
    bool on_device = allocation->kind < SIM_MEMORY_PINNED;
    if (sim_hip_major < 6)
        return on_device; /* it had only host and device, as 0 and 1 */
    if (allocation->kind == SIM_MEMORY_MANAGED)
        return MEMORY_MANAGED;
    return on_device ? MEMORY_DEVICE : MEMORY_HOST;
}

static enum hip_error pointer_attributes(struct hip_pointer_attributes *out, const void *pointer)
{
    const struct sim_allocation *allocation = allocator_find(pointer);
    if (!out || (!allocation && sim_hip_major < 6))
        return HIP_INVALID_VALUE;
    *out = (struct hip_pointer_attributes){MEMORY_UNREGISTERED, .device = -2};
    if (allocation)
        *out = (struct hip_pointer_attributes){
            .type = memory_type_of(allocation),
            .device_pointer = pointer,
            .host_pointer = allocation->kind < SIM_MEMORY_PINNED ? NULL : pointer,
            .is_managed = allocation->kind == SIM_MEMORY_MANAGED,
            .flags = allocation->flags,
        };
    return HIP_OK;
}

HIP_API(hipPointerGetAttributes, pointer_attributes(attributes, pointer),
        struct hip_pointer_attributes *attributes, const void *pointer);

static enum hip_error pointer_attribute(void *out, int which, const void *pointer)
{
    struct hip_pointer_attributes all;
    if (!allocator_find(pointer) || pointer_attributes(&all, pointer) != HIP_OK)
        return HIP_INVALID_VALUE;
    switch (which) {
    case POINTER_MEMORY_TYPE:
        return HIP_PUT((int *)out, all.type);
    case POINTER_DEVICE_POINTER:
        return HIP_PUT((const void **)out, all.device_pointer);
    case POINTER_HOST_POINTER:
        return HIP_PUT((const void **)out, all.host_pointer);
    case POINTER_BUFFER_ID:
        return HIP_PUT((uint32_t *)out, (uint32_t)allocator_find(pointer)->serial);
    case POINTER_IS_MANAGED:
        return HIP_PUT((int *)out, all.is_managed);
    case POINTER_DEVICE_ORDINAL:
        return HIP_PUT((int *)out, all.device);
    case POINTER_RANGE_START:
        return address_range(out, NULL, pointer);
    case POINTER_RANGE_SIZE:
        return address_range(NULL, out, pointer);
    default:
        return runtime_unsupported(HIP_NOT_SUPPORTED, "attribute %d is not simulated", which);
    }
}

HIP_API(hipPointerGetAttribute, pointer_attribute(value, which, pointer), void *value, int which,
        const void *pointer);
