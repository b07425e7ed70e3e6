/* A kernel chooses every byte of its printf messages. */
#include "tests/fuzz/fuzz.h"

#include "sim/runtime/device_printf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf text = {0};
    device_printf_format(&text, data, size);
    buf_release(&text);
    return 0;
}
