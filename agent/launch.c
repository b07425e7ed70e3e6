/* Source text around gaia_launch(). */
#include "agent/launch.h"

#include "agent/backend/backend.h"
#include "base/asset.h"
#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

/* Blocks along x for grid(any), where the contract leaves the choice open. */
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

/* Declares the seven numbers of the geometry. False if one of them is not the scalars' to give. */
static bool format_geometry(const struct contract *contract, struct buf *out)
{
    for (size_t i = 0; i < contract->variable_count; i++) {
        int index = contract->order[i];
        const struct variable *variable = &contract->variables[index];
        if (variable->kind == VARIABLE_LET)
            return false;
        if (variable->kind != VARIABLE_GEOMETRY)
            continue;
        const struct expr *value = variable->domain == DOMAIN_VALUES  ? variable->values[0]
                                   : variable->domain == DOMAIN_RANGE ? variable->low
                                                                      : NULL;
        if (value && !contract_is_visible(contract, value))
            return false;
        buf_printf(out, "        const long long v%d = ", index);
        if (value)
            contract_emit(value, out);
        else
            buf_printf(out, "%d", index == CONTRACT_GRID_X ? ANY_GRID : index != CONTRACT_SHARED);
        buf_printf(out, "; // %s\n", variable->name);
    }
    return true;
}

void launch_format_original(const struct tune_request *request, struct buf *out)
{
    const struct kernel *kernel = request->kernel;
    const struct contract *contract = request->contract;
    struct buf geometry = {0}, signature = {0}, variables = {0}, values = {0}, arguments = {0};
    if (kernel->unsupported || !format_geometry(contract, &geometry)) {
        buf_puts(out, kernel->source);
        buf_release(&geometry);
        return;
    }
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[i];
        if (variable->kind != VARIABLE_SCALAR)
            continue;
        buf_printf(&variables, "%s%s v%zu", values.len ? ", " : "",
                   element_is_float(variable->element) ? "double" : "long long", i);
        buf_printf(&values, "%s%s", values.len ? ", " : "", variable->name);
    }
    struct strvec names = {0};
    add_parameter_names(kernel, &names);
    strvec_join(&names, ", ", &arguments);
    launch_format_signature(request, &signature);
    char *stream = launch_stream_name(kernel, contract);
    asset_expand(out, "agent/assets/original.hip", "SOURCE", kernel->source, "SIGNATURE",
                 signature.data, "VARIABLES", buf_str(&variables), "GEOMETRY", geometry.data,
                 "VALUES", buf_str(&values), "KERNEL", kernel->name, "STREAM", stream, "ARGUMENTS",
                 buf_str(&arguments), NULL);
    free(stream);
    strvec_release(&names);
    struct buf *texts[] = {&geometry, &signature, &variables, &values, &arguments};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        buf_release(texts[i]);
}
