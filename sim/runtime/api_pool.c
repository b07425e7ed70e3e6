/*
 * HIP's entry points for stream-ordered memory. A pool holds nothing back: it only counts what is
 * taken from it, so that a use after hipFreeAsync() is seen.
 */
#include "sim/runtime/allocator.h"
#include "sim/runtime/handle.h"
#include "sim/runtime/stream.h"

/* hipMemPoolAttr */
enum {
    POOL_FIRST_REUSE_POLICY = 1,
    POOL_RELEASE_THRESHOLD = 4,
    POOL_RESERVED_NOW,
    POOL_RESERVED_MOST,
    POOL_USED_NOW,
    POOL_USED_MOST,
};

#define ACCESS_READ_WRITE 3

/* A hipMemPool_t. It is never freed, since its allocations may outlive it. */
struct pool {
    bool destroyed;
    bool reuse_forbidden[POOL_RELEASE_THRESHOLD];
    uint64_t release_threshold, used, most_used;
};

struct hip_pool_properties {
    int allocation_type, handle_types, location_type, device;
};

static struct pool default_pool;
static struct pool *current_pool = &default_pool;

static bool is_pool(const struct pool *pool)
{
    return pool == &default_pool || (handle_is(HANDLE_POOL, pool) && !pool->destroyed);
}

static enum hip_error allocate(void **out, size_t size, struct pool *pool, const void *stream)
{
    if (!is_pool(pool))
        return HIP_INVALID_VALUE;
    if (!stream_find(stream))
        return HIP_INVALID_HANDLE;
    enum hip_error status = allocator_take(out, SIM_MEMORY_DEVICE, size, 0);
    if (status != HIP_OK || size == 0)
        return status;
    allocator_find(*out)->tally = &pool->used;
    pool->used += size;
    pool->most_used = MAX(pool->most_used, pool->used);
    return HIP_OK;
}

HIP_API(hipMallocAsync, allocate(pointer, size, current_pool, stream), void **pointer, size_t size,
        const void *stream);
HIP_API(hipMallocFromPoolAsync, allocate(pointer, size, pool, stream), void **pointer, size_t size,
        struct pool *pool, const void *stream);

static enum hip_error release(const void *pointer, const void *handle)
{
    const struct stream *stream = stream_find(handle);
    if (!stream)
        return HIP_INVALID_HANDLE;
    /* A graph's memory keeps its address from one launch of the graph to the next. */
    return stream->capture ? allocator_check_release(pointer) : allocator_release(pointer);
}

HIP_API(hipFreeAsync, release(pointer, stream), const void *pointer, const void *stream);
HIP_API(hipDeviceGetDefaultMemPool, device == 0 ? HIP_PUT(pool, &default_pool) : HIP_INVALID_DEVICE,
        struct pool **pool, int device);
HIP_API(hipDeviceGetMemPool, device == 0 ? HIP_PUT(pool, current_pool) : HIP_INVALID_DEVICE,
        struct pool **pool, int device);
HIP_API(hipDeviceSetMemPool,
        device == 0 && is_pool(pool) ? (current_pool = pool, HIP_OK) : HIP_INVALID_VALUE,
        int device, struct pool *pool);
HIP_API(hipMemPoolCreate,
        properties && properties->device == 0
            ? HIP_PUT(pool, handle_new(HANDLE_POOL, sizeof **pool))
            : HIP_INVALID_VALUE,
        struct pool **pool, const struct hip_pool_properties *properties);

static enum hip_error destroy(struct pool *pool)
{
    if (!is_pool(pool) || pool == &default_pool)
        return HIP_INVALID_VALUE;
    pool->destroyed = true;
    if (current_pool == pool)
        current_pool = &default_pool;
    return HIP_OK;
}

HIP_API(hipMemPoolDestroy, destroy(pool), struct pool *pool);
HIP_API(hipMemPoolTrimTo, is_pool(pool) ? HIP_OK : HIP_INVALID_VALUE, const struct pool *pool);
HIP_ALIAS(hipMemPoolSetAccess, hipMemPoolTrimTo);
HIP_API(hipMemPoolGetAccess, is_pool(pool) ? HIP_PUT(flags, ACCESS_READ_WRITE) : HIP_INVALID_VALUE,
        int *flags, const struct pool *pool);

static enum hip_error set_attribute(struct pool *pool, unsigned which, const void *value)
{
    if (!is_pool(pool) || !value || which < POOL_FIRST_REUSE_POLICY)
        return HIP_INVALID_VALUE;
    if (which < POOL_RELEASE_THRESHOLD)
        pool->reuse_forbidden[which] = !*(const int *)value;
    else if (which == POOL_RELEASE_THRESHOLD)
        pool->release_threshold = *(const uint64_t *)value;
    else if (which == POOL_RESERVED_MOST || which == POOL_USED_MOST)
        pool->most_used = pool->used;
    else
        return HIP_INVALID_VALUE;
    return HIP_OK;
}

HIP_API(hipMemPoolSetAttribute, set_attribute(pool, which, value), struct pool *pool,
        unsigned which, const void *value);

static enum hip_error get_attribute(const struct pool *pool, unsigned which, void *value)
{
    if (!is_pool(pool) || which < POOL_FIRST_REUSE_POLICY || which > POOL_USED_MOST)
        return HIP_INVALID_VALUE;
    if (which < POOL_RELEASE_THRESHOLD)
        return HIP_PUT((int *)value, !pool->reuse_forbidden[which]);
    if (which == POOL_RELEASE_THRESHOLD)
        return HIP_PUT((uint64_t *)value, pool->release_threshold);
    bool now = which == POOL_RESERVED_NOW || which == POOL_USED_NOW;
    return HIP_PUT((uint64_t *)value, now ? pool->used : pool->most_used);
}

HIP_API(hipMemPoolGetAttribute, get_attribute(pool, which, value), const struct pool *pool,
        unsigned which, void *value);
