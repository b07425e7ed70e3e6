/* Source text around gaia_launch(). */
#include "agent/launch.h"

#include "base/asset.h"
#include "base/text.h"
#include "compiler/rewrite/facts.h"
#include "kernel/call.h"

#include <stdlib.h>
#include <string.h>

/* Blocks for grid(any), where the contract leaves the choice open. */
#define ANY_GRID 1024

const char *launch_stream(const struct kernel *kernel)
{
    return signature_find(&kernel->signature, "stream") >= 0 ? "gaia_stream" : "stream";
}

char *launch_arguments(const struct kernel *kernel, const struct contract *contract)
{
    struct buf names = {0};
    for (size_t i = 0; i < kernel->signature.count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", kernel->signature.parameters[i].name);
    for (size_t i = 0; contract && i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_LET)
            buf_printf(&names, ", %s", contract->variables[i].name);
    return buf_detach(&names);
}

void launch_define(const struct kernel *kernel, const struct contract *contract, const char *callee,
                   const char *geometry, struct buf *out)
{
    SCOPED(strvec) list = {0};
    SCOPED(buf) arguments = {0};
    call_arguments(&kernel->signature, callee, 0, NULL, &list);
    strvec_join(&list, ", ", &arguments);
    buf_printf(out, "\n%s", call_helpers(&kernel->signature));
    kernel_format_launch(kernel, contract, out);
    asset_expand(out, "agent/assets/launch.hip", "GEOMETRY", geometry ? geometry : "", "KERNEL",
                 callee, "SIZES", geometry ? "gaia_grid, gaia_block, gaia_shared" : "1, 1, 0",
                 "STREAM", launch_stream(kernel), "ARGUMENTS", buf_str(&arguments), NULL);
}

bool launch_format_original(const struct kernel *kernel, const struct contract *contract,
                            struct buf *out)
{
    SCOPED(launch_facts) facts = {0};
    buf_puts(out, kernel->source);
    /* Its own copy of a device variable would not be the program's. */
    bool can_launch = !kernel->unsupported && !signature_has_variables(&kernel->signature) &&
                      launch_facts_init(&facts, contract);
    if (can_launch && facts.has_any_grid)
        buf_printf(out, "\n#define GAIA_BLOCKS %d\n", ANY_GRID);
    /* A parameter may have the kernel's own name. */
    SCOPED_TEXT *callee = xasprintf("::%s", kernel->name);
    if (can_launch)
        launch_define(kernel, contract, callee, facts.geometry.data, out);
    return can_launch;
}

void launch_set_empty_baseline(struct kernel *kernel)
{
    SCOPED(buf) signature = {0}, empty = {0};
    kernel_format_launch(kernel, NULL, &signature);
    asset_expand(&empty, "agent/assets/empty_launch.hip", "INCLUDE",
                 strstr(signature.data, "hip_bfloat16") ? "#include <hip/hip_bfloat16.h>" : "",
                 "SIGNATURE", signature.data, "STREAM", launch_stream(kernel), NULL);
    kernel->baseline = buf_detach(&empty);
    kernel->baseline_label = xstrdup("an empty launch");
    kernel->baseline_is_empty = true;
}

char *launch_fallback(const struct kernel *kernel)
{
    return kernel->fallback ? kernel->fallback : kernel->baseline;
}
