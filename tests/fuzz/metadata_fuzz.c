/* The MessagePack note of a code object: every accepted argument lies inside its segment. */
#include "tests/fuzz/fuzz.h"

#include "kernel/code_object/code_object.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct code_object object = {0};
    bool accepted = code_metadata_parse(&object, data, size, NULL) == 0;
    for (size_t i = 0; accepted && i < object.kernel_count; i++) {
        const struct code_kernel *kernel = &object.kernels[i];
        for (size_t j = 0; j < kernel->arg_count; j++)
            if ((uint64_t)kernel->args[j].offset + kernel->args[j].size > kernel->kernarg_bytes)
                abort();
    }
    code_object_release(&object);
    return 0;
}
