/* What ROCm's library exports without involving the device: look-up by name, and small helpers. */
#include "base/text.h"
#include "sim/isa/number.h"
#include "sim/runtime/runtime.h"

#include <dlfcn.h>

#define FIRST_VERSION_WITH_NEW_PROPERTIES 600

/* hipDriverProcAddressQueryResult */
enum {
    SYMBOL_FOUND,
    SYMBOL_NOT_FOUND
};

static void *own_symbol(const char *name)
{
    Dl_info self;
    void *library =
        dladdr(&runtime, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return NULL;
    void *symbol = dlsym(library, name);
    dlclose(library);
    return symbol;
}

static enum hip_error find_function(const char *name, void **function, int version, int *result)
{
    if (!name || !function)
        return HIP_INVALID_VALUE;
    if (version >= FIRST_VERSION_WITH_NEW_PROPERTIES && text_equal(name, "hipGetDeviceProperties"))
        name = "hipGetDevicePropertiesR0600";
    *function = text_starts_with(name, "hip") ? own_symbol(name) : NULL;
    HIP_OFFER(result, *function ? SYMBOL_FOUND : SYMBOL_NOT_FOUND);
    return *function ? HIP_OK : HIP_INVALID_VALUE;
}

HIP_API(hipGetProcAddress, find_function(name, function, version, result), const char *name,
        void **function, int version, UNUSED uint64_t flags, int *result);

struct hip_channel_format {
    int x, y, z, w, kind;
};

/* Every texture variable calls this before main(), whether or not the program goes on to use it. */
HIP_FUNCTION(struct hip_channel_format, hipCreateChannelDesc, int x, int y, int z, int w, int kind)
{
    return (struct hip_channel_format){x, y, z, w, kind};
}

/* Host code that clang 14 and earlier compiled converts halves through these. */
HIP_FUNCTION(uint16_t, __gnu_f2h_ieee, float value)
{
    return (uint16_t)f16_bits(value);
}

HIP_FUNCTION(float, __gnu_h2f_ieee, uint16_t bits)
{
    return f16_from_bits(bits);
}
