/* A stream of server-sent events gives the same events whole and a byte at a time. */
#include "agent/model/sse.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

static void keep(void *context, const char *name, const char *data)
{
    buf_printf(context, "[%s|%s]", name, data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf whole = {0}, split = {0};
    struct sse first = {keep, &whole}, second = {keep, &split};
    sse_feed(&first, (const char *)data, size);
    for (size_t i = 0; i < size; i++)
        sse_feed(&second, (const char *)data + i, 1);
    sse_finish(&first);
    sse_finish(&second);
    if (!text_equal(whole.data, split.data))
        BUG("'%s' whole, but '%s' split", buf_str(&whole), buf_str(&split));
    buf_release(&whole);
    buf_release(&split);
    return 0;
}
