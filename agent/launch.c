/* Source text around gaia_launch(). */
#include "agent/launch.h"

#include "agent/backend/backend.h"
#include "base/asset.h"
#include "compiler/rewrite/facts.h"
#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

/* Blocks for grid(any), where the contract leaves the choice open. */
#define ANY_GRID 1024

void launch_format_signature(const struct tune_request *request, struct buf *out)
{
    struct buf hip = {0};
    kernel_format_launch(request->kernel, request->contract, &hip);
    backend_for(request->gpu)->spell(hip.data, out);
    buf_release(&hip);
}

static void add_parameter_names(const struct kernel *kernel, struct strvec *names)
{
    for (size_t i = 0; i < kernel->signature.count; i++)
        strvec_push(names, kernel->signature.parameters[i].name);
}

/* The stream is the last word of the signature, and has another name if a parameter has taken it. */
char *launch_stream_name(const struct kernel *kernel, const struct contract *contract)
{
    struct buf signature = {0};
    kernel_format_launch(kernel, contract, &signature);
    const char *word = strrchr(signature.data, ' ') + 1;
    char *name = xmemdup(word, strcspn(word, ")"));
    buf_release(&signature);
    return name;
}

void launch_format_arguments(const struct kernel *kernel, const struct contract *contract,
                             struct buf *out)
{
    struct strvec names = {0};
    add_parameter_names(kernel, &names);
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_LET)
            strvec_push(&names, contract->variables[i].name);
    strvec_take(&names, launch_stream_name(kernel, contract));
    strvec_join(&names, ", ", out);
    strvec_release(&names);
}

static void add_launcher(const struct tune_request *request, const struct launch_facts *facts,
                         struct buf *out)
{
    struct buf signature = {0}, arguments = {0};
    struct strvec names = {0};
    add_parameter_names(request->kernel, &names);
    strvec_join(&names, ", ", &arguments);
    launch_format_signature(request, &signature);
    char *stream = launch_stream_name(request->kernel, request->contract);
    if (facts->has_any_grid)
        buf_printf(out, "\n#define GAIA_BLOCKS %d\n", ANY_GRID);
    asset_expand(out, "agent/assets/original.hip", "SIGNATURE", signature.data, "GEOMETRY",
                 facts->geometry.data, "KERNEL", request->kernel->name, "STREAM", stream,
                 "ARGUMENTS", buf_str(&arguments), NULL);
    free(stream);
    strvec_release(&names);
    buf_release(&signature);
    buf_release(&arguments);
}

bool launch_format_original(const struct tune_request *request, struct buf *out)
{
    struct launch_facts facts = {0};
    buf_puts(out, request->kernel->source);
    bool can_launch = !request->kernel->unsupported && launch_facts_init(&facts, request->contract);
    if (can_launch)
        add_launcher(request, &facts, out);
    launch_facts_release(&facts);
    return can_launch;
}
