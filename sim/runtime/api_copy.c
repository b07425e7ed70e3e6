/* HIP's entry points that copy and fill. */
#include "sim/runtime/stream.h"

#define KIND_DEFAULT 4
#define KIND_WITHOUT_COMPUTE_UNITS 1024

/* The kind must be one, though the addresses decide. */
static struct work of_kind(unsigned kind, struct work copy)
{
    bool is_known = kind <= KIND_DEFAULT || kind == KIND_WITHOUT_COMPUTE_UNITS;
    return is_known ? copy : WORK_REFUSED(HIP_INVALID_DIRECTION);
}

/* What a call without a stream does. The host waits for a copy, but not for a fill. */
static enum hip_error do_now(const void *stream, struct work work)
{
    enum hip_error status = stream_submit(stream, work);
    return status == HIP_OK && work.kind == WORK_COPY ? stream_synchronise(stream) : status;
}

/* A transfer has four entry points: NAME and NAMEAsync, each with its _spt form. */
#define TRANSFER(name, work, ...)                        \
    HIP_API(name, do_now(NULL, work), __VA_ARGS__)       \
    HIP_API(name##_spt, do_now(NULL, work), __VA_ARGS__) \
    HIP_STREAM_API(name##Async, stream_submit(stream, work), __VA_ARGS__, const void *stream)

TRANSFER(hipMemcpy, of_kind(kind, work_copy_1d(to, from, bytes)), void *to, const void *from,
         size_t bytes, unsigned kind);
TRANSFER(hipMemcpyDtoD, work_copy_1d(to, from, bytes), void *to, const void *from, size_t bytes);
TRANSFER(hipMemcpyDtoH, work_copy_1d(to, from, bytes), void *to, const void *from, size_t bytes);
TRANSFER(hipMemcpyHtoD, work_copy_1d(to, from, bytes), void *to, const void *from, size_t bytes);
TRANSFER(hipMemcpyPeer,
         to_device || from_device ? WORK_REFUSED(HIP_INVALID_DEVICE)
                                  : work_copy_1d(to, from, bytes),
         void *to, int to_device, const void *from, int from_device, size_t bytes);
TRANSFER(hipMemcpy2D,
         of_kind(kind, work_copy((struct place){to, to_pitch}, (struct place){from, from_pitch},
                                 (struct hip_size3){width, height, 1})),
         void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
         size_t height, unsigned kind);
TRANSFER(hipMemcpy3D, work_copy_3d(copy), const struct hip_copy_3d *copy);
TRANSFER(hipMemcpyToSymbol, work_copy_symbol(NULL, from, symbol, offset, bytes), const void *symbol,
         const void *from, size_t bytes, size_t offset, UNUSED unsigned kind);
TRANSFER(hipMemcpyFromSymbol, work_copy_symbol(to, NULL, symbol, offset, bytes), void *to,
         const void *symbol, size_t bytes, size_t offset, UNUSED unsigned kind);

static enum hip_error wait_then_submit(const void *stream, struct work work)
{
    enum hip_error status = stream_synchronise(stream);
    return status == HIP_OK ? stream_submit(stream, work) : status;
}

HIP_API(hipMemcpyWithStream, wait_then_submit(stream, of_kind(kind, work_copy_1d(to, from, bytes))),
        void *to, const void *from, size_t bytes, unsigned kind, const void *stream);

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

static struct work copy_2d(const struct hip_copy_2d *copy)
{
    if (!copy)
        return WORK_REFUSED(HIP_INVALID_VALUE);
    return work_copy(place_of(&copy->to, copy->width), place_of(&copy->from, copy->width),
                     (struct hip_size3){copy->width, copy->height, 1});
}

TRANSFER(hipMemcpyParam2D, copy_2d(copy), const struct hip_copy_2d *copy);
HIP_ALIAS(hipDrvMemcpy2DUnaligned, hipMemcpyParam2D);

static struct work fill(void *to, uint32_t value, unsigned value_bytes, size_t count)
{
    return work_fill((struct place){to}, value, value_bytes, (struct hip_size3){count, 1, 1});
}

TRANSFER(hipMemset, fill(to, (uint8_t)value, 1, count), void *to, int value, size_t count);
TRANSFER(hipMemsetD8, fill(to, (uint8_t)value, 1, count), void *to, int value, size_t count);
TRANSFER(hipMemsetD16, fill(to, (uint16_t)value, 2, count), void *to, int value, size_t count);
TRANSFER(hipMemsetD32, fill(to, (uint32_t)value, 4, count), void *to, int value, size_t count);
TRANSFER(hipMemset2D,
         work_fill((struct place){to, pitch}, (uint8_t)value, 1,
                   (struct hip_size3){width, height, 1}),
         void *to, size_t pitch, int value, size_t width, size_t height);
TRANSFER(hipMemset3D, work_fill(place_in(to, (struct hip_size3){0}), (uint8_t)value, 1, extent),
         struct hip_pitched_pointer to, int value, struct hip_size3 extent);

static enum hip_error write_wide(const void *stream, uint32_t *to, uint64_t value)
{
    enum hip_error status = stream_submit(stream, fill(to, (uint32_t)value, 4, 1));
    return status == HIP_OK ? stream_submit(stream, fill(to + 1, (uint32_t)(value >> 32), 4, 1))
                            : status;
}

HIP_API(hipStreamWriteValue32, stream_submit(stream, fill(to, value, 4, 1)), const void *stream,
        void *to, uint32_t value);
HIP_API(hipStreamWriteValue64, write_wide(stream, to, value), const void *stream, uint32_t *to,
        uint64_t value);
