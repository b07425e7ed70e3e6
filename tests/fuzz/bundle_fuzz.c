/* Bundles and the code objects in them: whatever parses must be safe to load. */
#include "tests/fuzz/fuzz.h"

#include "kernel/code_object/bundle.h"
#include "kernel/code_object/code_object.h"

#include <stdlib.h>

#define MAX_LOADED_BYTES (1 << 20)

static void load(const struct bundle_entry *entry)
{
    struct code_object object;
    if (code_object_parse(&object, entry->data, entry->size, NULL) < 0)
        return;
    for (size_t i = 0; i < object.kernel_count; i++)
        if (object.kernels[i].entry_offset >= object.image_size)
            abort();
    if (object.image_size <= MAX_LOADED_BYTES) {
        uint8_t *image = xcalloc(object.image_size, 1);
        code_object_load(&object, image, 0);
        free(image);
    }
    code_object_release(&object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bundle bundle;
    if (bundle_parse(&bundle, data, size, NULL) < 0)
        return 0;
    if (bundle.image_size == 0 || bundle.image_size > size)
        abort();
    for (size_t i = 0; i < bundle.count; i++)
        load(&bundle.entries[i]);
    bundle_release(&bundle);
    return 0;
}
