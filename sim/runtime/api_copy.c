/* HIP's entry points that copy and fill. */
#include "sim/runtime/hip_version.h"
#include "sim/runtime/stream.h"

#define KIND_DEFAULT 4
#define KIND_WITHOUT_COMPUTE_UNITS 1024

static enum hip_error submit(struct transfer transfer, const void *stream)
{
    return stream_submit(stream, work_from_transfer(transfer));
}

static enum hip_error submit_copy(struct transfer transfer, unsigned kind, const void *stream)
{
    if (kind > KIND_DEFAULT && kind != KIND_WITHOUT_COMPUTE_UNITS)
        return HIP_INVALID_DIRECTION;
    return submit(transfer, stream);
}

/* Makes a synchronous call of an asynchronous one on the null stream. */
static enum hip_error then_wait(enum hip_error status)
{
    return status == HIP_OK ? stream_synchronise(NULL) : status;
}

HIP_API(hipMemcpyAsync, void *to, const void *from, size_t bytes, unsigned kind, const void *stream)
{
    return HIP_CALL(submit_copy(transfer_copy(to, from, bytes), kind, stream));
}

HIP_API(hipMemcpyAsync_spt, void *to, const void *from, size_t bytes, unsigned kind,
        const void *stream)
{
    return hipMemcpyAsync(to, from, bytes, kind, stream_or_per_thread(stream));
}

HIP_API(hipMemcpy, void *to, const void *from, size_t bytes, unsigned kind)
{
    return HIP_CALL(then_wait(submit_copy(transfer_copy(to, from, bytes), kind, NULL)));
}
HIP_ALIAS(hipMemcpy_spt, hipMemcpy);

HIP_API(hipMemcpyWithStream, void *to, const void *from, size_t bytes, unsigned kind,
        const void *stream)
{
    enum hip_error status = HIP_CALL(stream_synchronise(stream));
    return status == HIP_OK ? hipMemcpyAsync(to, from, bytes, kind, stream) : status;
}

HIP_API(hipMemcpyDtoD, void *to, const void *from, size_t bytes)
{
    return hipMemcpy(to, from, bytes, KIND_DEFAULT);
}
HIP_ALIAS(hipMemcpyDtoH, hipMemcpyDtoD);
HIP_ALIAS(hipMemcpyHtoD, hipMemcpyDtoD);

HIP_API(hipMemcpyDtoDAsync, void *to, const void *from, size_t bytes, const void *stream)
{
    return hipMemcpyAsync(to, from, bytes, KIND_DEFAULT, stream);
}
HIP_ALIAS(hipMemcpyDtoHAsync, hipMemcpyDtoDAsync);
HIP_ALIAS(hipMemcpyHtoDAsync, hipMemcpyDtoDAsync);

HIP_API(hipMemcpyPeerAsync, void *to, int to_device, const void *from, int from_device,
        size_t bytes, const void *stream)
{
    return HIP_CALL(to_device == 0 && from_device == 0
                        ? submit(transfer_copy(to, from, bytes), stream)
                        : HIP_INVALID_DEVICE);
}

HIP_API(hipMemcpyPeer, void *to, int to_device, const void *from, int from_device, size_t bytes)
{
    return HIP_CALL(then_wait(hipMemcpyPeerAsync(to, to_device, from, from_device, bytes, NULL)));
}

HIP_API(hipMemcpy2DAsync, void *to, size_t to_pitch, const void *from, size_t from_pitch,
        size_t width, size_t height, unsigned kind, const void *stream)
{
    struct transfer transfer = {{to, to_pitch}, {from, from_pitch}, {width, height, 1}};
    return HIP_CALL(submit_copy(transfer, kind, stream));
}
HIP_ALIAS(hipMemcpy2DAsync_spt, hipMemcpy2DAsync);

HIP_API(hipMemcpy2D, void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
        size_t height, unsigned kind)
{
    struct transfer transfer = {{to, to_pitch}, {from, from_pitch}, {width, height, 1}};
    return HIP_CALL(then_wait(submit_copy(transfer, kind, NULL)));
}
HIP_ALIAS(hipMemcpy2D_spt, hipMemcpy2D);

static enum hip_error copy_3d(const struct hip_copy_3d *copy, const void *stream)
{
    struct transfer transfer;
    enum hip_error status = transfer_from_3d(&transfer, copy);
    return status == HIP_OK ? submit(transfer, stream) : status;
}

HIP_API(hipMemcpy3DAsync, const struct hip_copy_3d *copy, const void *stream)
{
    return HIP_CALL(copy_3d(copy, stream));
}
HIP_ALIAS(hipMemcpy3DAsync_spt, hipMemcpy3DAsync);

HIP_API(hipMemcpy3D, const struct hip_copy_3d *copy)
{
    return HIP_CALL(then_wait(copy_3d(copy, NULL)));
}
HIP_ALIAS(hipMemcpy3D_spt, hipMemcpy3D);

/* One end of a hip_Memcpy2D. */
struct hip_copy_end {
    size_t x, y;
    int memory_type;
    const char *host, *device, *array;
    size_t pitch;
};

struct hip_copy_2d {
    struct hip_copy_end from, to;
    size_t width, height;
};

static struct place place_of(const struct hip_copy_end *end, size_t width)
{
    int host_type = sim_hip_major >= 6;
    size_t pitch = end->pitch ? end->pitch : width;
    uintptr_t start = (uintptr_t)(end->memory_type == host_type ? end->host : end->device);
    return (struct place){sim_memory_pointer(start + end->y * pitch + end->x), pitch};
}

static enum hip_error copy_2d(const struct hip_copy_2d *copy, const void *stream)
{
    if (!copy)
        return HIP_INVALID_VALUE;
    return submit((struct transfer){place_of(&copy->to, copy->width),
                                    place_of(&copy->from, copy->width),
                                    {copy->width, copy->height, 1}},
                  stream);
}

HIP_API(hipMemcpyParam2DAsync, const struct hip_copy_2d *copy, const void *stream)
{
    return HIP_CALL(copy_2d(copy, stream));
}

HIP_API(hipMemcpyParam2D, const struct hip_copy_2d *copy)
{
    return HIP_CALL(then_wait(copy_2d(copy, NULL)));
}
HIP_ALIAS(hipDrvMemcpy2DUnaligned, hipMemcpyParam2D);

static enum hip_error copy_symbol(const void *symbol, size_t offset, bool to_symbol,
                                  const void *other, size_t bytes, const void *stream)
{
    void *address;
    enum hip_error status = transfer_symbol_address(symbol, offset, bytes, &address);
    if (status != HIP_OK)
        return status;
    return submit(to_symbol ? transfer_copy(address, other, bytes)
                            : transfer_copy((void *)other, address, bytes),
                  stream);
}

HIP_API(hipMemcpyToSymbolAsync, const void *symbol, const void *from, size_t bytes, size_t offset,
        unsigned kind, const void *stream)
{
    (void)kind;
    return HIP_CALL(copy_symbol(symbol, offset, true, from, bytes, stream));
}
HIP_ALIAS(hipMemcpyToSymbolAsync_spt, hipMemcpyToSymbolAsync);

HIP_API(hipMemcpyToSymbol, const void *symbol, const void *from, size_t bytes, size_t offset)
{
    return HIP_CALL(then_wait(copy_symbol(symbol, offset, true, from, bytes, NULL)));
}
HIP_ALIAS(hipMemcpyToSymbol_spt, hipMemcpyToSymbol);

HIP_API(hipMemcpyFromSymbolAsync, void *to, const void *symbol, size_t bytes, size_t offset,
        unsigned kind, const void *stream)
{
    (void)kind;
    return HIP_CALL(copy_symbol(symbol, offset, false, to, bytes, stream));
}
HIP_ALIAS(hipMemcpyFromSymbolAsync_spt, hipMemcpyFromSymbolAsync);

HIP_API(hipMemcpyFromSymbol, void *to, const void *symbol, size_t bytes, size_t offset)
{
    return HIP_CALL(then_wait(copy_symbol(symbol, offset, false, to, bytes, NULL)));
}
HIP_ALIAS(hipMemcpyFromSymbol_spt, hipMemcpyFromSymbol);

#define FILL_CALLS(name, type)                                                                \
    HIP_API(name##Async, void *to, int value, size_t count, const void *stream)               \
    {                                                                                         \
        return HIP_CALL(submit(transfer_fill(to, (type)value, sizeof(type), count), stream)); \
    }                                                                                         \
    HIP_API(name, void *to, int value, size_t count)                                          \
    {                                                                                         \
        return HIP_CALL(submit(transfer_fill(to, (type)value, sizeof(type), count), NULL));   \
    }

FILL_CALLS(hipMemset, uint8_t)
FILL_CALLS(hipMemsetD8, uint8_t)
FILL_CALLS(hipMemsetD16, uint16_t)
FILL_CALLS(hipMemsetD32, uint32_t)
HIP_ALIAS(hipMemset_spt, hipMemset);

HIP_API(hipMemsetAsync_spt, void *to, int value, size_t bytes, const void *stream)
{
    return hipMemsetAsync(to, value, bytes, stream_or_per_thread(stream));
}

HIP_API(hipMemset3DAsync, struct hip_pitched_pointer to, int value, struct hip_size3 extent,
        const void *stream)
{
    struct transfer transfer = {
        {to.pointer, to.pitch, to.pitch * to.height}, {0}, extent, (uint8_t)value, 1};
    return HIP_CALL(submit(transfer, stream));
}
HIP_ALIAS(hipMemset3DAsync_spt, hipMemset3DAsync);

HIP_API(hipMemset3D, struct hip_pitched_pointer to, int value, struct hip_size3 extent)
{
    return hipMemset3DAsync(to, value, extent, NULL);
}
HIP_ALIAS(hipMemset3D_spt, hipMemset3D);

HIP_API(hipMemset2DAsync, void *to, size_t pitch, int value, size_t width, size_t height,
        const void *stream)
{
    struct transfer transfer = {{to, pitch}, {0}, {width, height, 1}, (uint8_t)value, 1};
    return HIP_CALL(submit(transfer, stream));
}
HIP_ALIAS(hipMemset2DAsync_spt, hipMemset2DAsync);

HIP_API(hipMemset2D, void *to, size_t pitch, int value, size_t width, size_t height)
{
    return hipMemset2DAsync(to, pitch, value, width, height, NULL);
}
HIP_ALIAS(hipMemset2D_spt, hipMemset2D);

HIP_API(hipStreamWriteValue32, const void *stream, void *to, uint32_t value)
{
    return HIP_CALL(submit(transfer_fill(to, value, sizeof value, 1), stream));
}

HIP_API(hipStreamWriteValue64, const void *stream, uint32_t *to, uint64_t value)
{
    enum hip_error status = hipStreamWriteValue32(stream, to, (uint32_t)value);
    return status == HIP_OK ? hipStreamWriteValue32(stream, to + 1, (uint32_t)(value >> 32))
                            : status;
}
