/* Whatever a recorded program leaves in its file, the shapes read from it are consistent. */
#include "tests/fuzz/fuzz.h"

#include "eval/record/capture.h"

#include <stdlib.h>

static void check_kernel(const struct captured_kernel *kernel)
{
    uint64_t launches = 0;
    for (size_t i = 0; i < kernel->shape_count; i++) {
        const struct captured_shape *shape = &kernel->shapes[i];
        launches += shape->launches;
        for (size_t j = 0; j < shape->geometry.argument_count; j++)
            if (shape->arguments[j].data.len > shape->arguments[j].available)
                abort();
    }
    if (launches > kernel->launches || !(kernel->seconds >= 0))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct capture capture = {0};
    /* Twice, as two ranks of one job. */
    capture_add(&capture, (const char *)data, size);
    capture_add(&capture, (const char *)data, size);
    for (size_t i = 0; i < capture.count; i++)
        check_kernel(&capture.kernels[i]);
    capture_release(&capture);
    return 0;
}
