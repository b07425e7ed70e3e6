/* Hands a kernel's lifted form to the code generator, the prompts and the roofline. */
#include "base/log.h"
#include "compiler/ir/reference.h"
#include "compiler/lift/lift.h"

#include <stdlib.h>

static void find_work(const struct kernel *kernel, const struct contract *contract,
                      const struct shape *shape, struct kernel_work *work)
{
    ir_reference_work(kernel->body, contract, shape, work);
}

static void release(void *body)
{
    ir_free(body);
}

static bool has_extent_from_data(const struct ir *ir)
{
    bool found = false;
    for (size_t i = 0; i < ir->statement_count; i++) {
        struct ir_list nodes = ir_statement_nodes(&ir->statements[i]);
        for (size_t j = 0; j < nodes.count; j++)
            found |= nodes.items[j]->op == IR_REDUCE && nodes.items[j]->args[0]->args[1]->loads;
        free(nodes.items);
    }
    return found;
}

void lift_attach(struct kernel *kernel, const struct contract *contract, const struct gpu *gpu)
{
    if (!kernel->symbol || kernel->unsupported || kernel->ir_text || !contract)
        return;
    struct error why;
    char *text = lift_kernel(kernel, contract, gpu->wave_size, &why);
    struct ir *ir = text ? ir_parse(text, &why) : NULL;
    if (!ir) {
        log_debug("%s", why.message);
        free(text);
        return;
    }
    kernel->ir_text = text;
    kernel->body = ir;
    kernel->release_body = release;
    kernel->work = has_extent_from_data(ir) ? NULL : find_work;
}
