/* The little that can be done with a kernel without its compiler. */
#include "kernel/kernel.h"

#include "base/text.h"
#include "kernel/analysis/syntax.h"
#include "kernel/code_object/code_object.h"

#include <stdlib.h>

int kernel_set_code(struct kernel *kernel, const void *elf, size_t size, struct error *err)
{
    SCOPED(code_object) object = {0};
    if (code_object_parse(&object, elf, size, err) < 0)
        return -1;
    const struct code_kernel *found = code_object_kernel(&object, kernel->symbol);
    if (!found)
        return error_set(err, ERROR_SYSTEM, "the compiler made no code for it");
    kernel->code_fingerprint = code_object_fingerprint(&object, found);
    buf_set_len(&kernel->code, 0);
    buf_add(&kernel->code, elf, size);
    return 0;
}

void kernel_format_launch(const struct kernel *kernel, const struct contract *contract,
                          struct buf *out)
{
    buf_puts(out, "hipError_t gaia_launch(");
    for (size_t i = 0; i < kernel->signature.count; i++) {
        const struct parameter *parameter = &kernel->signature.parameters[i];
        buf_printf(out, "%s%s%s, ", parameter->spelling,
                   text_ends_with(parameter->spelling, "*") ? "" : " ", parameter->name);
    }
    for (size_t i = 0; contract && i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_LET)
            buf_printf(out, "long %s, ", contract->variables[i].name);
    bool taken = signature_find(&kernel->signature, "stream") >= 0;
    buf_printf(out, "hipStream_t %s)", taken ? "gaia_stream" : "stream");
}

const char *kernel_untestable_deed(const struct kernel *kernel)
{
    if (argument_map_has_tables(&kernel->signature.map))
        return "follows a table of pointers";
    if (signature_find_bulk(&kernel->signature))
        return "takes more numbers than a contract holds";
    return kernel->ir_stops  ? "may fail an assert"
           : kernel->ir_text ? NULL
           : kernel->prints  ? "may call printf"
           : kernel->asserts ? "may fail an assert"
                             : NULL;
}

static void syntax_free(struct kernel_syntax *syntax)
{
    char *strings[] = {syntax->before, syntax->template_head, syntax->parameters, syntax->body,
                       syntax->after,  syntax->scope,         syntax->arguments};
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        free(strings[i]);
    strvec_release(&syntax->listing_argv);
    json_decref(syntax->variables);
    json_decref(syntax->function);
    json_decref(syntax->callees);
    json_decref(syntax->pieces);
    json_decref(syntax->lines);
    free(syntax);
}

void kernel_release(struct kernel *kernel)
{
    if (kernel->release_body)
        kernel->release_body(kernel->body);
    if (kernel->syntax)
        syntax_free(kernel->syntax);
    signature_release(&kernel->signature);
    buf_release(&kernel->code);
    char *strings[] = {kernel->name,           kernel->key_text,      kernel->source,
                       kernel->unsupported,    kernel->symbol,        kernel->file,
                       kernel->unit_file,      kernel->baseline,      kernel->fallback,
                       kernel->baseline_label, kernel->instantiation, kernel->ir_text,
                       kernel->why_opaque};
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        free(strings[i]);
    *kernel = (struct kernel){0};
}
