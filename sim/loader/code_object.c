#include "sim/loader/code_object.h"
#include "sim/engine/decoded.h"

#include <stdlib.h>

struct sim_module *sim_module_load(const void *elf, size_t size, struct error *err)
{
    struct code_object object;
    if (code_object_parse(&object, elf, size, err) < 0)
        return NULL;
    struct sim_allocation *image = sim_memory_allocate(SIM_MEMORY_IMAGE, object.image_size, false);
    if (!image) {
        code_object_release(&object);
        (void)error_set(err, ERROR_SYSTEM, "no memory to load the code object");
        return NULL;
    }
    code_object_load(&object, image->host, image->base);

    return xmemdup(&(struct sim_module){object, image}, sizeof(struct sim_module));
}

void sim_module_unload(struct sim_module *module)
{
    if (!module)
        return;
    decoded_free(module->decoded);
    sim_memory_free(module->image);
    code_object_release(&module->object);
    free(module);
}
