/* HIP's entry points for errors, versions, and choosing and setting up the one device. */
#include "sim/runtime/stream.h"

/* hipLimit_t */
enum {
    LIMIT_STACK,
    LIMIT_PRINTF_BUFFER,
    LIMIT_HEAP
};
#define MAX_STACK_BYTES (128 * 1024)

static const struct error_text {
    enum hip_error code;
    const char *name, *description;
} error_texts[] = {
#define HIP_ERROR(id, code, name, description) {id, name, description},
#include "sim/runtime/hip_errors.def"
#undef HIP_ERROR
};

static unsigned device_flags;

/* The last entry is for unknown errors. */
static const struct error_text *text_of(enum hip_error code)
{
    size_t i = 0;
    while (i + 1 < ARRAY_SIZE(error_texts) && error_texts[i].code != code)
        i++;
    return &error_texts[i];
}

HIP_FUNCTION(const char *, hipGetErrorName, enum hip_error code)
{
    return text_of(code)->name;
}

HIP_FUNCTION(const char *, hipGetErrorString, enum hip_error code)
{
    return text_of(code)->description;
}

HIP_API(hipDrvGetErrorName, HIP_PUT(name, text_of(code)->name), enum hip_error code,
        const char **name);
HIP_API(hipDrvGetErrorString, HIP_PUT(description, text_of(code)->description), enum hip_error code,
        const char **description);

HIP_FUNCTION(enum hip_error, hipGetLastError, void)
{
    return runtime_last_error(true);
}
HIP_ALIAS(hipExtGetLastError, hipGetLastError);

HIP_FUNCTION(enum hip_error, hipPeekAtLastError, void)
{
    return runtime_last_error(false);
}

HIP_API(hipRuntimeGetVersion, HIP_PUT(version, sim_hip_major * 10000000 + 2 * 100000),
        int *version);
HIP_ALIAS(hipDriverGetVersion, hipRuntimeGetVersion);

/* Calls with nothing to do: the device is always ready, and AMD GPUs ignore these hints. */
HIP_API(hipInit, HIP_OK, void);
HIP_ALIAS(hipDeviceSetCacheConfig, hipInit);
HIP_ALIAS(hipDeviceSetSharedMemConfig, hipInit);
HIP_ALIAS(hipCtxSetCacheConfig, hipInit);
HIP_ALIAS(hipCtxSetSharedMemConfig, hipInit);
HIP_ALIAS(hipDeviceGraphMemTrim, hipInit);
HIP_ALIAS(hipProfilerStart, hipInit);
HIP_ALIAS(hipProfilerStop, hipInit);
HIP_API(hipGetDeviceCount, HIP_PUT(count, 1), int *count);
HIP_API(hipSetDevice, device == 0 ? HIP_OK : HIP_INVALID_DEVICE, int device);
HIP_ALIAS(hipDevicePrimaryCtxRelease, hipSetDevice);
HIP_API(hipGetDevice, HIP_PUT(device, 0), int *device);
HIP_ALIAS(hipCtxGetDevice, hipGetDevice);
HIP_ALIAS(hipDeviceGetByPCIBusId, hipGetDevice);
HIP_ALIAS(hipChooseDevice, hipGetDevice);
HIP_ALIAS(hipChooseDeviceR0000, hipGetDevice);
HIP_ALIAS(hipChooseDeviceR0600, hipGetDevice);
HIP_API(hipSetValidDevices,
        count > 0 && devices && devices[count - 1] ? HIP_INVALID_DEVICE : HIP_OK,
        const int *devices, int count);
HIP_API(hipDeviceGet, ordinal == 0 ? HIP_PUT(device, 0) : HIP_INVALID_DEVICE, int *device,
        int ordinal);
HIP_API(hipDeviceGetCacheConfig, HIP_PUT(preference, 0), int *preference);
HIP_ALIAS(hipCtxGetCacheConfig, hipDeviceGetCacheConfig);
HIP_API(hipDeviceGetSharedMemConfig, HIP_PUT(four_byte_banks, 1), int *four_byte_banks);
HIP_API(hipDeviceCanAccessPeer, device == 0 && peer == 0 ? HIP_PUT(can, 0) : HIP_INVALID_DEVICE,
        int *can, int device, int peer);
HIP_API(hipDeviceEnablePeerAccess, HIP_INVALID_DEVICE, void);
HIP_ALIAS(hipDeviceDisablePeerAccess, hipDeviceEnablePeerAccess);
HIP_API(hipSetDeviceFlags, (device_flags = flags, HIP_OK), unsigned flags);
HIP_API(hipGetDeviceFlags, HIP_PUT(flags, device_flags), unsigned *flags);
HIP_API(hipDevicePrimaryCtxGetState,
        device == 0 && flags ? (*flags = device_flags, HIP_PUT(active, 1)) : HIP_INVALID_VALUE,
        int device, unsigned *flags, int *active);
HIP_API(hipDeviceSynchronize, stream_check_uncaptured(), void);
HIP_ALIAS(hipCtxSynchronize, hipDeviceSynchronize);
HIP_API(hipDeviceReset, (sim_memory_free_all(), program_reset_all(), HIP_OK), void);

static enum hip_error get_limit(size_t *value, unsigned limit)
{
    if (limit > LIMIT_HEAP)
        return HIP_UNSUPPORTED_LIMIT;
    return HIP_PUT(value, limit == LIMIT_STACK ? runtime.stack_bytes : program_gpu()->memory_bytes);
}

HIP_API(hipDeviceGetLimit, get_limit(value, limit), size_t *value, unsigned limit);

static enum hip_error set_limit(unsigned limit, size_t value)
{
    if (limit != LIMIT_STACK)
        return limit <= LIMIT_HEAP ? HIP_OK : HIP_UNSUPPORTED_LIMIT;
    if (value > MAX_STACK_BYTES)
        return HIP_INVALID_VALUE;
    runtime.stack_bytes = value;
    return HIP_OK;
}

HIP_API(hipDeviceSetLimit, set_limit(limit, value), unsigned limit, size_t value);

/* The driver API's contexts all stand for the one device. */
HIP_API(hipCtxGetCurrent, HIP_PUT(context, &runtime), void **context);
HIP_ALIAS(hipCtxCreate, hipCtxGetCurrent);
HIP_ALIAS(hipCtxPopCurrent, hipCtxGetCurrent);
HIP_ALIAS(hipDevicePrimaryCtxRetain, hipCtxGetCurrent);
HIP_API(hipCtxSetCurrent, !context || context == &runtime ? HIP_OK : HIP_INVALID_CONTEXT,
        const void *context);
HIP_ALIAS(hipCtxPushCurrent, hipCtxSetCurrent);
HIP_ALIAS(hipCtxDestroy, hipCtxSetCurrent);
