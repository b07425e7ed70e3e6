/* Any text is either refused with a message, or has a canonical form that is a fixed point. */
#include "tests/fuzz/fuzz.h"

#include "compiler/ir/ir.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xmemdup(data, size);
    struct error err = {0};
    struct ir *ir = ir_parse(text, &err);
    free(text);
    if (!ir && err.kind != ERROR_INPUT)
        abort();
    struct buf forms[2] = {{0}, {0}};
    for (int i = 0; i < 2 && ir; i++) {
        ir_format(ir, &forms[i]);
        ir_free(ir);
        ir = ir_parse(forms[i].data, &err);
        if (!ir || strcmp(forms[i].data, forms[0].data) != 0)
            BUG("%s\n%s\n%s", err.message, forms[0].data, forms[i].data);
    }
    ir_free(ir);
    buf_release(&forms[0]);
    buf_release(&forms[1]);
    return 0;
}
