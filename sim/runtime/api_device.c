/* HIP's entry points for errors, versions, and choosing and setting up the one device. */
#include "sim/runtime/hip_version.h"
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

HIP_API(hipDrvGetErrorName, enum hip_error code, const char **name)
{
    return HIP_PUT(name, text_of(code)->name);
}

HIP_API(hipDrvGetErrorString, enum hip_error code, const char **description)
{
    return HIP_PUT(description, text_of(code)->description);
}

HIP_API(hipGetLastError, void)
{
    return runtime_last_error(true);
}
HIP_ALIAS(hipExtGetLastError, hipGetLastError);

HIP_API(hipPeekAtLastError, void)
{
    return runtime_last_error(false);
}

HIP_API(hipRuntimeGetVersion, int *version)
{
    return HIP_CALL(HIP_PUT(version, sim_hip_major * 10000000 + 2 * 100000));
}
HIP_ALIAS(hipDriverGetVersion, hipRuntimeGetVersion);

/* Calls with nothing to do: the device is always ready, and AMD GPUs ignore these hints. */
HIP_API(hipInit, void)
{
    return HIP_OK;
}
HIP_ALIAS(hipDeviceSetCacheConfig, hipInit);
HIP_ALIAS(hipDeviceSetSharedMemConfig, hipInit);
HIP_ALIAS(hipCtxSetCacheConfig, hipInit);
HIP_ALIAS(hipCtxSetSharedMemConfig, hipInit);
HIP_ALIAS(hipDeviceGraphMemTrim, hipInit);
HIP_ALIAS(hipProfilerStart, hipInit);
HIP_ALIAS(hipProfilerStop, hipInit);

HIP_API(hipGetDeviceCount, int *count)
{
    return HIP_CALL(HIP_PUT(count, 1));
}

HIP_API(hipSetDevice, int device)
{
    return HIP_CALL(device == 0 ? HIP_OK : HIP_INVALID_DEVICE);
}
HIP_ALIAS(hipDevicePrimaryCtxRelease, hipSetDevice);

HIP_API(hipGetDevice, int *device)
{
    return HIP_CALL(HIP_PUT(device, 0));
}
HIP_ALIAS(hipCtxGetDevice, hipGetDevice);
HIP_ALIAS(hipDeviceGetByPCIBusId, hipGetDevice);
HIP_ALIAS(hipChooseDevice, hipGetDevice);
HIP_ALIAS(hipChooseDeviceR0000, hipGetDevice);
HIP_ALIAS(hipChooseDeviceR0600, hipGetDevice);

HIP_API(hipSetValidDevices, const int *devices, int count)
{
    return count > 0 && devices ? hipSetDevice(devices[count - 1]) : HIP_OK;
}

HIP_API(hipDeviceGet, int *device, int ordinal)
{
    return HIP_CALL(ordinal == 0 ? HIP_PUT(device, 0) : HIP_INVALID_DEVICE);
}

HIP_API(hipDeviceGetCacheConfig, int *preference)
{
    return HIP_CALL(HIP_PUT(preference, 0));
}
HIP_ALIAS(hipCtxGetCacheConfig, hipDeviceGetCacheConfig);

HIP_API(hipDeviceGetSharedMemConfig, int *four_byte_banks)
{
    return HIP_CALL(HIP_PUT(four_byte_banks, 1));
}

HIP_API(hipDeviceCanAccessPeer, int *can, int device, int peer)
{
    return HIP_CALL(device == 0 && peer == 0 ? HIP_PUT(can, 0) : HIP_INVALID_DEVICE);
}

HIP_API(hipDeviceEnablePeerAccess, void)
{
    return HIP_CALL(HIP_INVALID_DEVICE);
}
HIP_ALIAS(hipDeviceDisablePeerAccess, hipDeviceEnablePeerAccess);

HIP_API(hipSetDeviceFlags, unsigned flags)
{
    return HIP_CALL((device_flags = flags, HIP_OK));
}

HIP_API(hipGetDeviceFlags, unsigned *flags)
{
    return HIP_CALL(HIP_PUT(flags, device_flags));
}

HIP_API(hipDevicePrimaryCtxGetState, int device, unsigned *flags, int *active)
{
    return HIP_CALL(device == 0 && flags ? (*flags = device_flags, HIP_PUT(active, 1))
                                         : HIP_INVALID_VALUE);
}

HIP_API(hipDeviceSynchronize, void)
{
    runtime_enter(__func__);
    runtime.totals.synchronisations++;
    return runtime_leave(stream_check_uncaptured());
}
HIP_ALIAS(hipCtxSynchronize, hipDeviceSynchronize);

HIP_API(hipDeviceReset, void)
{
    runtime_enter(__func__);
    sim_memory_free_all();
    program_reset_all();
    return runtime_leave(HIP_OK);
}

static enum hip_error get_limit(size_t *value, unsigned limit)
{
    if (limit > LIMIT_HEAP)
        return HIP_UNSUPPORTED_LIMIT;
    return HIP_PUT(value, limit == LIMIT_STACK ? runtime.stack_bytes : program_gpu()->memory_bytes);
}

HIP_API(hipDeviceGetLimit, size_t *value, unsigned limit)
{
    return HIP_CALL(get_limit(value, limit));
}

static enum hip_error set_limit(unsigned limit, size_t value)
{
    if (limit != LIMIT_STACK)
        return limit <= LIMIT_HEAP ? HIP_OK : HIP_UNSUPPORTED_LIMIT;
    if (value > MAX_STACK_BYTES)
        return HIP_INVALID_VALUE;
    runtime.stack_bytes = value;
    return HIP_OK;
}

HIP_API(hipDeviceSetLimit, unsigned limit, size_t value)
{
    return HIP_CALL(set_limit(limit, value));
}

/* The driver API's contexts all stand for the one device. */
HIP_API(hipCtxGetCurrent, void **context)
{
    return HIP_CALL(HIP_PUT(context, &runtime));
}
HIP_ALIAS(hipCtxCreate, hipCtxGetCurrent);
HIP_ALIAS(hipCtxPopCurrent, hipCtxGetCurrent);
HIP_ALIAS(hipDevicePrimaryCtxRetain, hipCtxGetCurrent);

HIP_API(hipCtxSetCurrent, const void *context)
{
    return HIP_CALL(!context || context == &runtime ? HIP_OK : HIP_INVALID_CONTEXT);
}
HIP_ALIAS(hipCtxPushCurrent, hipCtxSetCurrent);
HIP_ALIAS(hipCtxDestroy, hipCtxSetCurrent);
