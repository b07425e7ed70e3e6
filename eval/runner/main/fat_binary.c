/*
 * HIP 5.7 to 6.3 open the file that /proc/self/maps names for a fat binary, and fail if there is
 * none. A candidate is loaded from memory, so its fat binary is handed over as a copy that no file
 * backs, which every version reads in place.
 */
#include "base/alloc.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>

struct wrapper {
    uint32_t magic, version;
    const char *bundle;
    const void *unused;
};

/* A bundle does not say where it ends, so the rest of its segment goes with it. */
static int copy_bundle(struct dl_phdr_info *library, size_t size, void *context)
{
    struct wrapper *wrapper = context;
    (void)size;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t offset = (uintptr_t)wrapper->bundle - library->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz) {
            wrapper->bundle = xmemdup(wrapper->bundle, segment->p_memsz - offset);
            return 1;
        }
    }
    return 0;
}

/* The copy lasts as long as the process. */
void **__hipRegisterFatBinary(const struct wrapper *wrapper)
{
    struct wrapper *copy = xmemdup(wrapper, sizeof(*wrapper));
    dl_iterate_phdr(copy_bundle, copy);
    return ((__typeof__(&__hipRegisterFatBinary))dlsym(RTLD_NEXT, __func__))(copy);
}
