#include "agent/sample.h"

#include <string.h>

static struct hash name_of(const char *symbol)
{
    return hash_bytes(symbol, strlen(symbol));
}

void sample_store(struct cache *cache, const struct captured_kernel *kernel)
{
    const struct captured_shape *heaviest = NULL;
    for (const struct captured_shape *shape = kernel->shapes;
         shape < kernel->shapes + kernel->shape_count; shape++)
        if (captured_has_data(shape) &&
            (!heaviest || captured_weight(shape) > captured_weight(heaviest)))
            heaviest = shape;
    if (!heaviest)
        return;
    SCOPED(buf) packed = {0};
    captured_shape_pack(heaviest, &packed);
    cache_blob_put(cache, CACHE_SAMPLES, name_of(kernel->symbol), packed.data, packed.len);
}

bool sample_load(struct cache *cache, const char *symbol, struct captured_shape *launch)
{
    SCOPED(buf) packed = {0};
    return cache_blob_get(cache, CACHE_SAMPLES, name_of(symbol), &packed) &&
           captured_shape_unpack(launch, buf_str(&packed), packed.len);
}
