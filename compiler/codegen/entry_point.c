/* Writes the C functions of an output, and their header. */
#include "compiler/codegen/entry_point.h"

#include "base/asset.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define HEADER_ASSET "compiler/codegen/assets/entry_point.h.in"

char *entry_point_name(const struct kernel *kernel, const char *output)
{
    bool is_file = !text_starts_with(output, "/dev/");
    const char *stem = is_file ? path_base(output) : kernel->name;
    size_t length = strlen(stem) - (is_file ? strlen(path_extension(output)) : 0);
    struct buf name = {0};
    if (!length || isdigit((unsigned char)*stem))
        buf_puts(&name, "kernel_");
    for (size_t i = 0; i < length; i++)
        buf_putc(&name,
                 (char)(isascii(stem[i]) && text_is_identifier_char(stem[i]) ? stem[i] : '_'));
    if (text_equal(name.data, "gaia"))
        buf_puts(&name, "_kernel");
    return buf_detach(&name);
}

/* C has no name for the 16-bit floats. */
static const char *c_type(const struct parameter *parameter)
{
    enum element type = parameter->fields[0].element;
    if (type == ELEMENT_F16 || type == ELEMENT_BF16)
        return parameter->is_pointer ? "void" : "float";
    return element_spelling(type);
}

/* Both files list the parameters. */
static void expand(const struct contract *contract, const char *stem, const char *asset,
                   struct buf *out)
{
    SCOPED(buf)
    parameters = {0}, arguments = {0}, scalars = {0}, addresses = {0}, values = {0}, count = {0},
    clauses = {0};
    for (size_t i = 0; i < contract->signature->count; i++) {
        const struct parameter *parameter = &contract->signature->parameters[i];
        const char *name = parameter->name;
        buf_printf(&parameters, "%s%s %s%s, ", parameter->is_const ? "const " : "",
                   c_type(parameter), parameter->is_pointer ? "*" : "", name);
        buf_printf(&arguments, parameter->is_pointer ? "gaia_pointer{%s}, " : "%s, ", name);
        if (parameter->is_pointer)
            buf_printf(&addresses, " | (uintptr_t)%s", name);
        else
            buf_printf(&scalars, "%s%s %s", scalars.len ? ", " : "", c_type(parameter), name);
    }
    for (size_t i = 0; i < contract->variable_count; i++) {
        if (i < CONTRACT_GEOMETRY_COUNT)
            buf_printf(&values, "%d, ", i != CONTRACT_SHARED);
        else if (contract->variables[i].kind == VARIABLE_SCALAR)
            buf_printf(&values, "%s, ", contract->variables[i].name);
    }
    buf_printf(&count, "%zu", contract->signature->count + contract->variable_count);
    contract_format(contract, &clauses);
    asset_expand(out, asset, "NAME", stem, "CONTRACT", buf_str(&clauses), "SIZE_COUNT", count.data,
                 "VALUES", values.data, "SCALARS", scalars.len ? scalars.data : "void",
                 "PARAMETERS", parameters.data, "ARGUMENTS", arguments.data, "ADDRESSES",
                 buf_str(&addresses), NULL);
}

static bool is_foreign(const char *path)
{
    const size_t longest = 1 << 20;
    const char *own = asset_text(HEADER_ASSET);
    SCOPED(buf) text = {0};
    return file_exists(path) && (file_read(path, longest, &text, NULL) < 0 ||
                                 strncmp(buf_str(&text), own, strcspn(own, "\n")) != 0);
}

int entry_point_add(const struct contract *contract, const char *name, const char *output,
                    struct buf *source, struct error *err)
{
    const char *extension = path_extension(output);
    expand(contract, name, "compiler/codegen/assets/entry_point.hip", source);
    if (text_starts_with(output, "/dev/") || text_equal(extension, ".h"))
        return 0;
    SCOPED(buf) path = {0}, text = {0};
    buf_printf(&path, "%.*s.h", (int)(strlen(output) - strlen(extension)), output);
    if (is_foreign(path.data)) {
        log_warning(
            "'%s' is not Gaia's, so the header was not written; choose another name for the output",
            path.data);
        return 0;
    }
    expand(contract, name, HEADER_ASSET, &text);
    return file_write(path.data, text.data, text.len, err);
}
